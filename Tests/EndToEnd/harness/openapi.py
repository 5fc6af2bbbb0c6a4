"""docs/openapi.yaml, and a client that validates each call against it."""

import json
from datetime import datetime
from urllib.parse import quote, urlencode

import yaml
from jsonschema import Draft202012Validator, FormatChecker

from harness.configuration import ADMIN_TOKEN
from harness.processes import REPOSITORY

DOCUMENT = yaml.safe_load((REPOSITORY / "docs/openapi.yaml").read_text())
OPERATIONS = {
    f"{method.upper()} {path[1:]}": {
        **operation,
        "parameters": item.get("parameters", []) + operation.get("parameters", []),
    }
    for path, item in DOCUMENT["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}
FORMATS = FormatChecker(formats=())


@FORMATS.checks("date-time", raises=ValueError)
def _is_time(value):
    return not isinstance(value, str) or datetime.fromisoformat(value).tzinfo is not None


def validate(value, schema):
    Draft202012Validator({**schema, "components": DOCUMENT["components"]}, format_checker=FORMATS).validate(value)


class CheckedClient:
    """An admin API client that validates its calls, and collects in `seen` the statuses that it got."""

    def __init__(self):
        self.seen = set()

    def call(self, gateway, name, status=200, body=None, token=ADMIN_TOKEN, **arguments):
        """Makes a call and validates the response. A request that should succeed is validated too."""
        operation = OPERATIONS[name]
        method, path = name.split()
        if status == 200:
            _check_request(operation, arguments, body)
        query = urlencode({key: value for key, value in arguments.items() if f"{{{key}}}" not in path}, doseq=True)
        path = path.format(**{key: quote(str(value), safe="") for key, value in arguments.items()})
        response = gateway.admin.request(method, f"/api/v1/{path}?{query}", token, body)
        assert response.status == status, (name, response)
        self.seen.add((name, status))
        return _checked_answer(operation["responses"][str(status)], response)


def _check_request(operation, arguments, body):
    parameters = {each["name"]: each for each in operation["parameters"]}
    assert {name for name, each in parameters.items() if each.get("required")} <= arguments.keys()
    for name, value in arguments.items():
        validate(value, parameters[name]["schema"])
    assert (body is not None) == ("requestBody" in operation)
    if body is not None:
        validate(body, operation["requestBody"]["content"]["application/json"]["schema"])


def _checked_answer(documented, response):
    if "$ref" in documented:
        documented = DOCUMENT["components"]["responses"][documented["$ref"].rpartition("/")[2]]
    media_type = response.headers["content-type"].partition(";")[0]
    answer = json.loads(response.body) if media_type == "application/json" else response.body.decode()
    validate(answer, documented["content"][media_type]["schema"])
    return answer
