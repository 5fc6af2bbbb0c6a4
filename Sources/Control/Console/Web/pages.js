// A page's module exports its `name` in the address, its `title`, and `open(parameters, refresh)`, which returns
// the page's `nodes` and an async `load(signal)` that brings them up to date. `refresh` has that called at once.
// `open` may also return a `heading` and the poller's `interval`. A page that `isUnlisted` is reached only by links.
export const pages = await Promise.all([
  import("./overview-page.js"),
  import("./users-page.js"),
  import("./devices-page.js"),
  import("./compliance-page.js"),
  import("./keys-page.js"),
  import("./servers-page.js"),
  import("./rules-page.js"),
  import("./transactions-page.js"),
  import("./tunnels-page.js"),
  import("./channels-page.js"),
  import("./logs-page.js"),
  import("./nodes-page.js"),
  import("./audit-page.js"),
  import("./search-page.js"),
  import("./person-page.js"),
  import("./server-page.js"),
]);
