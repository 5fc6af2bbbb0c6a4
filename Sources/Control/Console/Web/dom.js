// Strings only ever become text nodes, so nothing that a client sent is read as markup.

export function element(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svgElement(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.replace(/^on/, ""), value);
    // The policy forbids the attribute, but not the object.
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

/** Keeps the nodes that are equal, with their listeners, so that focus and selection outlast a refresh. */
export function setChildren(node, ...children) {
  reconcile(node, fill(node.cloneNode(false), {}, children));
}

function reconcile(node, draft) {
  if (node.childNodes.length !== draft.childNodes.length) return node.replaceChildren(...draft.childNodes);
  [...draft.childNodes].forEach((wanted, index) => {
    const present = node.childNodes[index];
    if (present.isEqualNode(wanted)) return;
    if (present.cloneNode(false).isEqualNode(wanted.cloneNode(false))) reconcile(present, wanted);
    else present.replaceWith(wanted);
  });
}

/** An alert is read out again whenever its text is set. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
