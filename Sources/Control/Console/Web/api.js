const TOKEN_KEY = "sallyport-admin-token";
const SESSION_PREFIX = "sallyport_session_";
const PATIENCE_MS = 8000;

/** What the gateway's last answer said that the token may do: full, helpdesk or read-only. */
export let access = "read-only";

class APIError extends Error {
  constructor(message, status = null) {
    super(message);
    this.status = status;
    this.isUnreachable = status === null;
  }
}

export function isForWantOfRegistry(error) {
  return error.status === 404 && error.message.includes("registry");
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

/** Forgets the token. If it is that of a sign-in, this also ends its session at the gateway. */
export function forgetToken() {
  const token = sessionStorage.getItem(TOKEN_KEY);
  sessionStorage.removeItem(TOKEN_KEY);
  if (token?.startsWith(SESSION_PREFIX)) send("DELETE", "sign-in", { token }).catch(() => {});
}

/** Returns where a sign-in through the provider begins and ends, as `url` and `console`, if there is one. */
export async function providerAddresses() {
  return JSON.parse((await send("GET", "sign-in")).body);
}

export async function openSession(code, verifier) {
  const { body } = await send("POST", "sign-in", { content: { code, verifier } });
  sessionStorage.setItem(TOKEN_KEY, JSON.parse(body).token);
}

export async function keepTokenIfAccepted(token) {
  await call("GET", "transactions?limit=1", { token });
  sessionStorage.setItem(TOKEN_KEY, token);
}

export async function get(path, signal, parameters = {}) {
  return JSON.parse(await call("GET", `${path}?${new URLSearchParams(parameters)}`, { signal }));
}

/** Returns null for what the gateway does not keep, as when it has no registry. */
export async function getIfKept(path, signal, parameters) {
  try {
    return await get(path, signal, parameters);
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

export async function post(segments, content) {
  return JSON.parse(await call("POST", segments.map(encodeURIComponent).join("/"), { content }));
}

/** Follows a paged list to its end. `member` is the one that holds the entries. */
export async function getAll(path, member, signal, parameters = {}) {
  const entries = [];
  for (let after = ""; after != null; ) {
    const page = await get(path, signal, { ...parameters, after, limit: 1000 });
    entries.push(...page[member]);
    after = page.next;
  }
  return entries;
}

export async function call(method, path, { signal, content, token = sessionStorage.getItem(TOKEN_KEY) } = {}) {
  const { response, body } = await send(method, `api/v1/${path}`, { signal, content, token });
  access = response.headers.get("Sallyport-Access") ?? "full";
  return body;
}

async function send(method, path, { signal, content, token } = {}) {
  // A field takes bytes, and fetch throws on a character beyond them.
  const headers = token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : {};
  const signals = [AbortSignal.timeout(PATIENCE_MS), signal].filter(Boolean);
  const request = { method, headers, body: JSON.stringify(content), signal: AbortSignal.any(signals) };
  if (content) headers["Content-Type"] = "application/json";
  let response, body;
  try {
    response = await fetch(path, request);
    body = await response.text();
  } catch {
    throw new APIError("The gateway cannot be reached.");
  }
  if (response.status === 403) throw new APIError(`${body.trim()} Nothing was changed.`, response.status);
  if (!response.ok) throw new APIError(body.trim() || `The gateway answered ${response.status}.`, response.status);
  return { response, body };
}
