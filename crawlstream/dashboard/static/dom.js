// Builds and updates elements. Strings only ever become text nodes or attribute values, never markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined && value !== false) setAttribute(element, name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

function setAttribute(element, name, value) {
  if (name === "style")
    element.style.cssText = value; // the page's policy forbids the attribute itself
  else element.setAttribute(name, value);
}

export const el = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Gives `parent` these children by changing the ones that it has, so that focus and selected text survive.
export function show(parent, ...children) {
  const focused = document.activeElement;
  update(parent, [...fill(parent.cloneNode(false), {}, children).childNodes]);
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function update(parent, wanted) {
  const present = new Map();
  for (const node of parent.childNodes) present.set(keyOf(node), [...(present.get(keyOf(node)) ?? []), node]);
  const matches = wanted.map((node) => present.get(keyOf(node))?.shift());
  for (const node of [...present.values()].flat()) node.remove();
  wanted.forEach((node, index) => {
    const kept = matches[index];
    if (kept) copy(node, kept);
    if (parent.childNodes[index] !== (kept ?? node))
      parent.insertBefore(kept ?? node, parent.childNodes[index] ?? null);
  });
}

function copy(from, to) {
  if (from.nodeType === Node.TEXT_NODE) {
    if (to.data !== from.data) to.data = from.data;
    return;
  }
  for (const name of to.getAttributeNames()) if (!from.hasAttribute(name)) to.removeAttribute(name);
  for (const { name, value } of from.attributes) if (to.getAttribute(name) !== value) setAttribute(to, name, value);
  update(to, [...from.childNodes]);
}
