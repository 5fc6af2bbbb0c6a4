"""Real clients, run against a gateway."""

from harness.processes import run


def curl(gateway, *arguments, certificate="alice"):
    pki = gateway.lab.pki
    proxy = ["--proxy", f"https://{gateway.address}", "--proxy-cacert", pki.certificate("gateway-ca")]
    if certificate:
        proxy += ["--proxy-cert", pki.certificate(certificate), "--proxy-key", pki.key(certificate)]
    trust = ["--cacert", pki.certificate("intranet-ca")]
    return run("curl", "--disable", "--silent", "--show-error", *proxy, *trust, *arguments)


def nghttp(gateway, origin, path, *arguments):
    """Runs nghttp. It has no proxy option, so it dials the gateway and names the origin in the pseudo-headers."""
    pki = gateway.lab.pki
    credentials = ["--cert", pki.certificate("alice"), "--key", pki.key("alice")]
    target = ["--header", f":scheme: {origin.scheme}", "--header", f":authority: {origin.authority}"]
    return run("nghttp", *credentials, *target, *arguments, f"https://{gateway.address}{path}")


def s_client(gateway, *arguments, stdin=""):
    pki = gateway.lab.pki
    trust = ["-CAfile", pki.certificate("gateway-ca"), "-verify_return_error"]
    return run("openssl", "s_client", "-connect", gateway.address, *trust, *arguments, stdin=stdin)
