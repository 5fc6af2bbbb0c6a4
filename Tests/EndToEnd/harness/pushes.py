"""Steps that the scenarios about server push repeat."""

from h2.settings import SettingCodes

from harness.scripted_steps import assert_answered, next_request

STYLE = b"body { color: teal }"


def client_without_push(gateway, protocol, **options):
    client = gateway.client(protocol, **options)
    if protocol == "h2":
        client.connection.change_setting(SettingCodes.ENABLE_PUSH, 0)
    return client


def promise(origin, served, path="/style.css", headers=(), **pseudo_headers):
    head = {"method": "GET", "scheme": origin.scheme, "authority": origin.authority, "path": path} | pseudo_headers
    return served.connection.promise(served, [*((f":{name}", value) for name, value in head.items()), *headers])


def load_page_with_promise(client, origin, page_headers=(), **promised):
    """Loads a page whose server promises a push. Returns the push's stream, which is still empty."""
    page = client.send("GET", origin.url("/page"), page_headers)
    served = next_request(origin)
    pushed = promise(origin, served, **promised)
    assert_answered(page, served)
    return pushed


def store_style(client, origin, page_headers=(), response_headers=(), **promised):
    load_page_with_promise(client, origin, page_headers, **promised).respond(200, response_headers, STYLE)
    origin.connection.ping()


def assert_goes_to_server(client, origin, headers=(), method="GET", path="/style.css"):
    exchange = client.send(method, origin.url(path), headers)
    assert_answered(exchange, next_request(origin), b"from the server")


def assert_cancelled(pushed):
    pushed.connection.wait_for(lambda: pushed.reset_code is not None, "the push to be cancelled")


def expect_pushes(gateway, received, relayed=0, used=0, wasted=0):
    for fate, count in {"received": received, "relayed": relayed, "used": used, "wasted": wasted}.items():
        gateway.admin.expect_metric(f"sallyport_pushes_{fate}_total", count)
