"""Status pages on loopback."""

from contextlib import closing
from http.client import HTTPConnection

from results import BenchmarkError
from rig.process import LOOPBACK, PATIENCE


def read_page(port: int, path: str) -> str:
    with closing(HTTPConnection(LOOPBACK, port, PATIENCE)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        if response.status != 200:
            raise BenchmarkError(f"{path} answered {response.status}")
        return response.read().decode()
