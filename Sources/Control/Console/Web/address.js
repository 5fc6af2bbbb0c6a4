// The page and its filters live in the fragment, as in #transactions?user=bob, so that a view can be linked to.

export function address(name, parameters = {}) {
  const query = String(new URLSearchParams(parameters));
  return `#${name}${query && "?"}${query}`;
}

export function currentAddress() {
  const [, name, query] = location.hash.match(/^#?([^?]*)(.*)/);
  return { name, parameters: new URLSearchParams(query) };
}

export function rememberParameters(parameters) {
  history.replaceState(null, "", address(currentAddress().name, parameters));
}
