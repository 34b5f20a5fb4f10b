// Building elements. Strings only ever become text nodes, which is what keeps a hostile tag harmless.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * The element of index.html with this id.
 * @param {string} id
 */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} id */
export function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, string | number | boolean>} attributes
 */
export function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/**
 * An element from a selector such as "p.muted.small". Absent children are left out.
 * @param {string} selector
 * @param {...Child} children
 */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number | boolean>} attributes
 */
export function svgEl(tag, attributes) {
  return withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
}

/**
 * The id lets `fill` hand the focus to the button's successor. The button may outlive a refresh, so `onClick` should
 * hold on to ids and not to a document's rows.
 * @param {string} id
 * @param {() => void} onClick
 * @param {...Child} children
 */
export function button(id, onClick, ...children) {
  const element = withAttributes(el("button", ...children), { id, type: "button" });
  element.addEventListener("click", onClick);
  return element;
}

/**
 * Replaces an element's children without disturbing the reader: equal content stays, and so does the focus.
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  const next = el("div", ...children).childNodes;
  const current = parent.childNodes;
  if (next.length === current.length && [...next].every((node, i) => node.isEqualNode(current[i]))) return;

  const focused = parent.contains(document.activeElement) && document.activeElement?.id;
  parent.replaceChildren(...next);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

/**
 * @template T
 * @param {(T | false | null | undefined)[]} values
 */
export function present(values) {
  return /** @type {T[]} */ (values.filter(Boolean));
}
