"""The record that the client library keeps of each task."""

import pytest

from harness.assertions import last_attempt, parse_time
from harness.client_steps import App, ClosingOrigin, entries
from harness.driver import raises_client_error
from harness.origins import GREETING, ClosedPort, Nginx

CONNECTING = [
    "domainLookupStartDate",
    "domainLookupEndDate",
    "connectStartDate",
    "secureConnectionStartDate",
    "secureConnectionEndDate",
    "connectEndDate",
]
EXCHANGING = ["requestStartDate", "requestEndDate", "responseStartDate", "responseEndDate"]


def test_a_record_has_the_gateways_form_and_its_dates_in_order(lab):
    server = Nginx(lab, "https", http2=True)
    app = App(lab, server)
    task = app.session.make("task", url=server.url("/?secret"))
    record = task.data()["metrics"]
    second = last_attempt(app.session.data(url=server.url())["metrics"])
    first = last_attempt(record)
    gateways = app.gateway.final_records()[0]

    assert (record.keys(), first.keys()) == (gateways.keys(), last_attempt(gateways).keys())
    dates = [first[name] for name in ["fetchStartDate", *CONNECTING, *EXCHANGING]]
    assert dates == sorted(dates)
    assert [second[name] for name in CONNECTING] == [None] * 6
    assert (first["isReusedConnection"], second["isReusedConnection"]) == (False, True)
    expected = {
        "request": {"method": "GET", "url": server.url()},
        "networkProtocolName": "h2",
        "isProxyConnection": True,
        "negotiatedTLSProtocolVersion": "TLSv1.3",
        "remotePort": app.gateway.port,
        "countOfResponseBodyBytesAfterDecoding": len(GREETING),
    }
    assert {name: first[name] for name in expected} == expected
    assert min(first["countOfRequestHeaderBytesSent"], first["countOfResponseHeaderBytesReceived"]) > 0

    (typed,) = task.typedMetrics()["entries"]
    for name in typed.keys() & first.keys():
        is_date = name.endswith("Date")
        assert typed[name] == (pytest.approx(parse_time(first[name]).timestamp(), abs=1e-5) if is_date else first[name])


def test_a_redirect_a_challenge_and_a_revalidation_each_have_an_entry(lab):
    origin = ClosingOrigin(lab)
    app = App(lab, origin, on_device=True)
    origin.round_trip(app.session, "/kept", response_headers=[("etag", '"1"')], body=b"kept")

    call = app.session.start("data", url=origin.url("/start").replace("//", "//erin:secret@"))
    origin.answer(401, [("www-authenticate", 'Basic realm="r"')])
    origin.answer(302, [("location", origin.url("/kept"))])
    origin.answer(304)
    result = call.result()

    network = "networkLoad"
    cache = "localCache"
    assert entries(result, "resourceFetchType") == [(401, network), (302, network), (200, cache), (304, network)]
    record = result["metrics"]
    assert (result["body"], record["redirectCount"], record["user"]) == (b"kept", 1, "erin")
    assert "secret" not in repr(record)


def test_a_task_that_fails_has_a_record_too(lab):
    nobody = ClosedPort(lab)
    app = App(lab, nobody, metricsHandler=True)

    for url, outcome, status in (
        (nobody.url(), "connection_refused", 502),
        (f"https://{nobody.authority}/", "connection_refused", 502),
        ("http://closed.test/", "plaintext_refused", None),
    ):
        with raises_client_error(outcome) as caught:
            app.session.data(url=url)
        record = app.driver.event("metrics")
        assert (record["outcome"], record["cause"]) == (outcome, caught.value.description)
        assert entries({"metrics": record}) == [(status,)]
    assert not app.driver.has_event("metrics")


def test_a_forwarded_request_has_the_gateways_own_timings(lab):
    origin = ClosingOrigin(lab)
    app = App(lab, origin)
    task = app.session.make("task", url=origin.url())
    call = task.start("data")
    origin.answer(headers=[("sallyport-timing", "tls;dur=999"), ("sallyport-id", "forged")])
    call.result()

    (entry,) = task.typedMetrics()["entries"]
    record = app.gateway.record()
    attempt = last_attempt(record)
    wait = (parse_time(attempt["responseStartDate"]) - parse_time(attempt["requestEndDate"])).total_seconds()
    assert (entry["gatewayID"], entry["gatewayTimings"].keys()) == (record["id"], {"dns", "connect", "request", "wait"})
    assert entry["gatewayTimings"]["wait"] == pytest.approx(wait, abs=1e-5)
    assert "sallyport-timing" not in origin.round_trip(app.session)[0].headers
