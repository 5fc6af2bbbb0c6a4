"""The client library's data, streaming and upload tasks."""

from harness.devices import registry_gateway
from harness.driver import Driver


def test_a_session_works_on_a_device_and_on_a_credential(lab):
    gateway, driver = registry_gateway(lab), Driver(lab)
    for through in gateway, driver.activate(gateway):
        session = driver.session(through, responders=[{"scheme": "app"}])
        call = session.start("data", url="app://notes/1")
        request, reply = driver.question("respond")
        reply({"body": request["url"].encode()})
        assert call.result()["body"] == b"app://notes/1"
