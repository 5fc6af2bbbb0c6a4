// The outcomes that people call about: a few words for a list, and what the helpdesk can do.

const ADMINISTRATOR = "Pass the reference on to the gateway's administrators.";
const OWNER = "This is not the person's fault. Tell those who run the server.";
const NETWORK = "This is not the person's fault. Tell those who run the server or its network.";
const APP = "The app is at fault. Check its proxy settings, and update it.";

const REFUSALS = {
  not_allowed: ["Not allowed by the rules", "If the person needs it, an administrator must add a group or a rule."],
  unauthenticated: ["No valid credentials", "Many apps try once without any. If nothing works, issue a new key."],
  user_disabled: ["The user is disabled", "The person has left, or an administrator has disabled them."],
  not_entitled: ["The app may not connect", "The person must sign in again, update the app, or be given the app."],
  device_blocked: ["The device is blocked", "If it has been found, an administrator can unblock it."],
  device_locked: ["The device is locked", "An administrator can issue an unlock key."],
  device_wiped: ["The device was wiped", "A wipe is final. The app needs a new access key."],
  revoked: ["Access ended while connected", "A rule, a group or the device changed, or somebody closed the tunnel."],
  plaintext_refused: ["The server needs https://", "Ask the person to use https:// in the address."],
  address_prohibited: ["The server's address is forbidden", ADMINISTRATOR],
  rate_limited: ["Too many requests", "An app may be stuck in a loop. Ask the person to restart it."],
  head_too_large: ["The request is too large", "Ask the person to clear the site's cookies."],
  request_timeout: ["The request arrived too slowly", "Check the person's network."],
  bad_request: ["A malformed request", APP],
  method_not_allowed: ["A forbidden method", APP],
  misdirected: ["Sent on the wrong connection", "A browser tries again by itself. Any other app is at fault."],
  sni_mismatch: ["The app asked for another server", APP],
  kerberos_refused: ["Kerberos refused the sign-on", ADMINISTRATOR],
  registry_unavailable: ["The gateway's database was down", ADMINISTRATOR],
};

const FAILURES = {
  dns_error: ["The name was not found", "Check the spelling of the address. If it is right, tell those who run DNS."],
  dns_timeout: ["DNS did not answer", ADMINISTRATOR],
  connection_refused: ["The server is down", OWNER],
  connection_timeout: ["The server can't be reached", NETWORK],
  connection_limit_reached: ["Too many connections to the server", OWNER],
  destination_ip_unroutable: ["No route to the server", NETWORK],
  parent_refused: ["The next proxy refused", ADMINISTRATOR],
  tls_certificate_error: ["The server's certificate is not trusted", OWNER],
  tls_protocol_blocked: ["The TLS version is too old", "The server must be updated, or in a tunnel perhaps the app."],
  tls_cipher_blocked: ["The server's cipher is too weak", OWNER],
  tls_protocol_error: ["TLS with the server failed", OWNER],
  connection_terminated: ["The server hung up", OWNER],
  http_protocol_error: ["The server's answer is malformed", OWNER],
  http_response_timeout: ["The server did not answer in time", OWNER],
  http_response_incomplete: ["The server's answer broke off", OWNER],
  sign_on_failed: ["The sign-on at the server failed", ADMINISTRATOR],
  kerberos_unavailable: ["Kerberos did not answer", ADMINISTRATOR],
  overloaded: ["The gateway was overloaded", ADMINISTRATOR],
};

export function isRefusal(outcome) {
  return Object.hasOwn(REFUSALS, outcome);
}

export function isFailure(outcome) {
  return Object.hasOwn(FAILURES, outcome);
}

/** Whether a device broke off the TLS handshake of a terminated tunnel, as it does when it distrusts the certificate. */
export function isRejectedCertificate({ outcome, isTerminated, cause }) {
  return outcome === "client_closed" && Boolean(isTerminated && cause);
}

export function wordingOfTask(task) {
  if (!isRejectedCertificate(task)) return wordingOf(task.outcome);
  return {
    summary: "The device broke off the TLS handshake",
    advice: "It probably does not trust the gateway's termination CA. Install that CA on it, or its profile again.",
  };
}

/** Returns the `summary` of an outcome, and for a refusal or a failure also the `advice`. */
export function wordingOf(outcome) {
  const [summary, advice] = REFUSALS[outcome] ?? FAILURES[outcome] ?? [outcome];
  return { summary, advice };
}
