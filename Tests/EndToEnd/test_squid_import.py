"""`import`, beside real Squid on the same requests. Tests/sallyport has the forms that a squid.conf can take."""

import json
import re

from harness.commands import command
from harness.processes import SALLYPORT, run
from harness.squid_import import FILTERED, Comparison, Request, check_generated_policies


def with_suggestion(configuration):
    """Puts the commented suggestion in place of the imported rules, as an operator would."""
    before, _, after = configuration.partition("\n# servers:\n")
    suggestion = re.match(r"(# (  .*|deny:)(\n|$))*", after).group()
    without_rules = re.sub(r"^(servers|deny):.*\n(  .*\n)*", "", before, flags=re.MULTILINE)
    return f"{without_rules}\nservers:\n{re.sub('(?m)^# ', '', suggestion)}{after.removeprefix(suggestion)}"


def test_an_office_policy_lets_the_same_requests_through(lab):
    comparison = Comparison(lab)
    web, tls, _ = comparison.ports
    (comparison.folder / "blocked").write_text("# Reviewed in May\n.www.a.test  # and all below it\n")
    result = comparison.run(f"""
        append_domain .a.test
        acl SSL_ports port {tls}
        acl Safe_ports port {web}
        acl Safe_ports port {tls}
        acl blocked dstdomain "{comparison.folder}/blocked"
        acl sites dstdomain .a.test \\
            # The partner's shop
            b.test
        acl lab dst 127.0.0.2
        acl staff external in_group staff
        acl interns external in_group interns
        acl admins proxy_auth cyd
        http_access deny !Safe_ports
        http_access deny CONNECT !SSL_ports
        http_access allow admins blocked
        http_access deny blocked
        http_access allow staff sites !interns
        http_access allow admins lab
    """)

    assert not result.opened
    # One entry can't open a.test to the staff at any address, and to the admins at only one.
    assert {request.user for request in result.closed_names} <= {"cyd"}
    assert Request("ann", "GET", "other", web) in result.by_gateway
    assert Request("cyd", "CONNECT", "x.www.a.test", tls) in result.by_gateway
    assert Request("cyd", "GET", "c.test", web) in result.by_gateway
    assert Request("ann", "CONNECT", "a.test", web) not in result.by_gateway


def test_what_squid_sent_to_a_parent_still_goes_there(lab):
    comparison = Comparison(lab)
    result = comparison.run(f"""
        acl local dstdomain .a.test
        {comparison.cache_peer} login=squid:s3cret
        always_direct allow local
        never_direct allow all
        http_access allow all
    """)

    assert (result.opened, result.closed_names) == (set(), set())
    assert {"b.test", "a.test", FILTERED} - {request.host for request in result.by_gateway} == {FILTERED}
    assert "s3cret" not in json.dumps(result.report)


def test_a_denied_name_is_not_opened_by_its_address(lab):
    result = Comparison(lab).run("""
        acl blocked dstdomain .a.test c.test
        acl servers dst 127.0.0.0/24
        http_access deny blocked
        http_access allow servers
    """)

    assert (result.opened, result.closed_names) == (set(), set())
    assert "127.0.0.2" not in {request.host for request in result.by_squid}


def test_the_suggestion_opens_what_the_import_does_not_and_the_comparison_sees_it(lab):
    comparison = Comparison(lab)
    policy = "acl office src 10.0.0.0/8\nacl known proxy_auth REQUIRED\nhttp_access allow office known"

    assert comparison.run(policy).by_gateway == set()
    assert comparison.run(policy, edit=with_suggestion).opened


def test_no_generated_policy_opens_more_than_squid(lab):
    check_generated_policies(lab, range(20))


def test_debians_default_file_opens_nothing_and_passes_check_where_init_has_run(lab):
    run(SALLYPORT, "init", lab.folder).check_returncode()
    imported = lab.folder / "imported.yaml"

    result = run(SALLYPORT, "import", "/etc/squid/squid.conf", "--out", imported)

    assert (result.returncode, result.stdout) == (0, "")
    assert re.search(r"squid.conf:\d+: http_access allow localhost: .* left out", result.stderr)
    assert json.loads(command(imported, "check", "--json").stdout)["rules"] == 0
    imported.write_text(with_suggestion(imported.read_text()))
    targets = ["http://any.test/", "any.test:443", "any.test:80", "http://any.test:25/"]
    statuses = [
        command(imported, "explain", each, "--user", "a", "--group", "localhost").returncode for each in targets
    ]
    assert statuses == [0, 0, 1, 1]
