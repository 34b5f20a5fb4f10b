// What the page knows.

/** @import {Dashboard, Resource, Status, Subnet} from "./types.js" */

export const store = {
  /** Whether a server is behind the page; a report has none. */
  live: false,
  /** Whether there is a document yet. Until then, nothing that reads `dashboard` is drawn. */
  loaded: false,
  dashboard: /** @type {Dashboard} */ ({}),
  /** @type {Map<string, Resource>} */
  networks: new Map(),
  /** @type {Map<string, Subnet>} */
  subnets: new Map(),
  /** @type {Map<string, string | null>} By id. */
  accountNames: new Map(),

  /** @type {Status | null} The last that the server gave. */
  status: null,
  /** @type {string | null} The server's revision of `dashboard`. */
  revision: null,
  /** Whether the last question for the status got no answer. */
  disconnected: false,
  /** @type {string | null} Why the server's newest document could not be fetched. */
  fetchError: null,
  /** @type {{why: string, until: number} | null} Why the last "Read now" was not taken, while that is news. */
  readError: null,
  /** How far the server's clock is ahead of the browser's, in milliseconds. */
  clockOffset: 0,

  /** While the page is printed, every list shows all its rows. */
  printing: false,
};

/** @param {Dashboard} dashboard */
export function receive(dashboard) {
  store.dashboard = dashboard;
  store.networks = new Map(dashboard.networks.map((network) => [network.id, network]));
  store.subnets = new Map(dashboard.subnets.map((subnet) => [subnet.id, subnet]));
  store.accountNames = new Map(dashboard.targets.map((target) => [target.account, target.account_name]));
  store.loaded = true;
}

/** @param {string} id */
export function findResource(id) {
  return store.subnets.get(id) ?? store.networks.get(id);
}

/** @param {string | null | undefined} provider */
export function findCloud(provider) {
  return store.dashboard.clouds.find((cloud) => cloud.provider === provider);
}

/**
 * How the URL names a map.
 * @param {{kind: string, id: string}} map
 */
export function mapKey({ kind, id }) {
  return `${kind}:${id}`;
}

/** @param {string} key */
export function findMap(key) {
  return store.dashboard.maps.find((map) => mapKey(map) === key);
}

/**
 * Remembers a function's result for as long as its argument lives, which is until the next document.
 * @template {object} T
 * @template R
 * @param {(item: T) => R} compute
 * @returns {(item: T) => R}
 */
export function memoized(compute) {
  const results = new WeakMap();
  return (item) => {
    if (!results.has(item)) results.set(item, compute(item));
    return results.get(item);
  };
}
