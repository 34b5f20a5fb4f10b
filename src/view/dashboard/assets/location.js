// What the reader has chosen to see. It is kept in the URL's fragment, which a report has too and no server is sent.

import { providerCalled } from "./format.js";

/** @import {Placed} from "./types.js" */

/**
 * An empty text is the default.
 * @typedef {object} View
 * @property {string} cloud the one provider to show
 * @property {string} q the search
 * @property {string} sort a column of the subnets, after a `-` for descending order
 * @property {string} resource the id of the network or subnet whose details are open
 * @property {string} map the open map, as `pool:NAME`, `network:ID` or `reservation:claims.NAME`
 * @property {string} size the prefix length that is looked for in that map
 * @property {string} import the id of the resource whose import form is open
 */

/** @type {Partial<View>} */
export const NO_DIALOG = { resource: "", map: "", size: "", import: "" };

/** @type {View} */
export const view = { cloud: "", q: "", sort: "", resource: "", map: "", size: "", import: "" };

const KEYS = /** @type {(keyof View)[]} */ (Object.keys(view));
const ID_KEYS = /** @type {const} */ (["resource", "map", "import"]);

/** @type {(before: View) => void} */
let notify = () => {};

/** @param {(before: View) => void} onChange */
export function followLocation(onChange) {
  readLocation();
  notify = onChange;
  addEventListener("popstate", readLocation);
}

function readLocation() {
  const before = { ...view };
  const parameters = new URLSearchParams(location.hash.slice(1));
  for (const key of KEYS) view[key] = parameters.get(key) ?? "";
  view.cloud = providerCalled(view.cloud);
  for (const key of ID_KEYS) view[key] = canonicalId(view[key]);
  notify(before);
}

/**
 * Azure's portal has its ids in mixed case, and Google's tools give them as URLs.
 * @param {string} id
 */
function canonicalId(id) {
  const lowered = id.replace(/\/subscriptions\/.*/i, (path) => path.toLowerCase().replace(/\/$/, ""));
  return lowered.replace(/https:\/\/[\w.]*googleapis\.com\/.*?(?=projects\/)/, "");
}

/**
 * @param {Partial<View>} changes
 * @param {{replace?: boolean}} [options] `replace` leaves no step for Back, as befits one more letter of a search
 */
export function navigate(changes, { replace = false } = {}) {
  const before = { ...view };
  Object.assign(view, changes);
  if (KEYS.every((key) => view[key] === before[key])) return;
  notify(before);

  const parameters = new URLSearchParams(KEYS.filter((key) => view[key]).map((key) => [key, view[key]]));
  const url = new URL(location.href);
  // A fragment may hold these as they are, and ids and ranges are full of them.
  url.hash = String(parameters).replaceAll("%2F", "/").replaceAll("%3A", ":");
  if (replace) history.replaceState(null, "", url);
  else history.pushState(null, "", url);
}

/** @param {Partial<View>} dialog */
export function openDialog(dialog) {
  navigate({ ...NO_DIALOG, ...dialog });
}

/**
 * Whether the cloud filter lets this through. What belongs to no cloud, such as a pool, concerns them all.
 * @param {{provider: string | null} | Placed} item
 */
export function isInCloud(item) {
  if (!view.cloud) return true;
  if ("providers" in item) return item.providers.length === 0 || item.providers.includes(view.cloud);
  return item.provider === null || item.provider === view.cloud;
}
