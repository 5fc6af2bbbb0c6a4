const TOKEN_KEY = "sallyport-admin-token";
const PATIENCE_MS = 8000;

class APIError extends Error {
  constructor(sentence, status = null) {
    super(sentence);
    this.status = status;
    this.isUnreachable = status === null;
  }
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN_KEY) !== null;
}

export function forgetToken() {
  sessionStorage.removeItem(TOKEN_KEY);
}

export async function keepTokenIfAccepted(token) {
  await call("GET", "transactions?limit=1", { token });
  sessionStorage.setItem(TOKEN_KEY, token);
}

export async function get(path, signal, parameters = {}) {
  return JSON.parse(await call("GET", `${path}?${new URLSearchParams(parameters)}`, { signal }));
}

export async function call(method, path, { signal, token = sessionStorage.getItem(TOKEN_KEY) } = {}) {
  // A field takes bytes, and fetch throws on a character beyond them.
  const headers = { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
  const signals = [AbortSignal.timeout(PATIENCE_MS), signal].filter(Boolean);
  let response, body;
  try {
    response = await fetch(`api/v1/${path}`, { method, headers, signal: AbortSignal.any(signals) });
    body = await response.text();
  } catch {
    throw new APIError("The gateway cannot be reached.");
  }
  if (!response.ok) throw new APIError(body.trim() || `The gateway answered ${response.status}.`, response.status);
  return body;
}
