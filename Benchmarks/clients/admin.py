"""Status pages and the admin API, on loopback."""

from contextlib import closing
from http.client import HTTPConnection

from results import BenchmarkError
from rig.process import LOOPBACK, PATIENCE


def read_page(port: int, path: str) -> str:
    return _call(port, "GET", path, {})


def give_order(port: int, token: str, device: str, order: str) -> None:
    _call(port, "POST", f"/api/v1/devices/{device}/{order}", {"Authorization": f"Bearer {token}"})


def _call(port: int, method: str, path: str, fields: dict[str, str]) -> str:
    with closing(HTTPConnection(LOOPBACK, port, PATIENCE)) as connection:
        connection.request(method, path, headers=fields)
        response = connection.getresponse()
        if response.status != 200:
            raise BenchmarkError(f"{path} answered {response.status}")
        return response.read().decode()
