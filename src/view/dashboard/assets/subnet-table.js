// Every subnet, sorted and searched.

import { button, byId, el, fill, withAttributes } from "./dom.js";
import { UNKNOWN, accountLabel, accountName, cloudWords, displayName, formatCount, nameOf } from "./format.js";
import { isInCloud, navigate, openDialog, view } from "./location.js";
import { isEmpty, matches, parseQuery, searchable } from "./search.js";
import { memoized, store } from "./store.js";
import { fullestRange, meter } from "./usage.js";
import { VirtualGrid } from "./virtual-grid.js";
import { badge, emptyText, ownerLabel } from "./widgets.js";

/** @import {Child} from "./dom.js" */
/** @import {Query} from "./search.js" */
/** @import {Subnet, Usage} from "./types.js" */

/**
 * @typedef {{subnet: Subnet, range: Usage}} Row a subnet, and the one of its ranges that its figures are of
 * @typedef {string | number | bigint | null} SortKey
 * @typedef {{id: string, title: string, key: (row: Row) => SortKey, cell: (row: Row) => Child[]}} Column
 */

export const describeSubnet = memoized((/** @type {Subnet} */ subnet) => {
  const { id, name, owner, env, tier, provider, account, region, zone, network_id: network } = subnet;
  const place = [provider, accountLabel(account), region, zone, network, nameOf(network)];
  return searchable(subnet.cidrs, [id, name, owner, env, tier, subnet.managed_by, ...place]);
});

/** @type {Column[]} */
const COLUMNS = [
  {
    id: "name",
    title: "Name",
    key: ({ subnet }) => displayName(subnet),
    cell: ({ subnet }) => [subnet.stale && badge("warning", "stale"), el("b", displayName(subnet))],
  },
  {
    id: "range",
    title: "Range",
    key: ({ subnet, range }) => describeSubnet(subnet).spans[positionOf(subnet, range)]?.start ?? null,
    cell: ({ subnet: { cidrs }, range }) => [
      el("code", range.cidr ?? cidrs[0] ?? UNKNOWN),
      cidrs.length > 1 && el("span.muted", ` ${range.name ?? `+${cidrs.length - 1}`}`),
    ],
  },
  {
    id: "network",
    title: "Network",
    key: ({ subnet }) => nameOf(subnet.network_id),
    cell: ({ subnet }) => [nameOf(subnet.network_id)],
  },
  {
    id: "account",
    title: "Account",
    key: ({ subnet }) => `${subnet.provider} ${accountName(subnet.account)}`,
    cell: ({ subnet }) => [cloudWords(subnet.provider).name, el("span.muted", ` ${accountName(subnet.account)}`)],
  },
  {
    id: "location",
    title: "Location",
    key: ({ subnet }) => subnet.zone ?? subnet.region,
    cell: ({ subnet }) => [subnet.zone ?? subnet.region],
  },
  { id: "owner", title: "Owner", key: ({ subnet }) => subnet.owner, cell: ({ subnet }) => [ownerLabel(subnet)] },
  { id: "env", title: "Env", key: ({ subnet }) => subnet.env, cell: ({ subnet }) => [subnet.env] },
  {
    id: "free",
    title: "Free",
    key: ({ range }) => range.available,
    cell: ({ range }) => [formatCount(range.available)],
  },
  { id: "used", title: "Used", key: ({ range }) => range.utilization, cell: ({ range }) => [meter(range)] },
];

const NATURAL_ORDER = new Intl.Collator("en", { numeric: true });

const grid = new VirtualGrid({
  grid: byId("subnet-table"),
  head: byId("subnet-head"),
  body: byId("subnet-rows"),
  columns: COLUMNS,
  open: (/** @type {Row} */ { subnet }) => openDialog({ resource: subnet.id }),
});

export function rewindSubnetTable() {
  grid.rewind();
}

/**
 * Of all clouds.
 * @param {Query} query
 */
export function matchingSubnets(query) {
  const { subnets } = store.dashboard;
  return isEmpty(query) ? subnets : subnets.filter((subnet) => matches(query, describeSubnet(subnet)));
}

export function renderSubnetTable() {
  const query = parseQuery(view.q);
  const { column, direction } = sorting();
  const keyed = matchingSubnets(query)
    .filter(isInCloud)
    .map((subnet) => ({ subnet, range: rangeToShow(subnet, query) }))
    .map((row) => ({ ...row, key: column.key(row) }));
  const rows = keyed.sort((a, b) => compareKeys(a.key, b.key, direction));
  const total = store.dashboard.subnets.filter(isInCloud).length;

  fill(byId("subnet-head"), ...COLUMNS.map(columnHeader));
  grid.show(rows, store.printing);
  fill(byId("subnet-count"), `${formatCount(rows.length)} of ${formatCount(total)}`);
  fill(byId("subnet-empty"), emptyText(total > 0 ? "No subnet matches." : "No subnets."));
  byId("subnet-empty").hidden = rows.length > 0;
}

/**
 * The fullest of the ranges that were searched for, or of all.
 * @param {Subnet} subnet
 * @param {Query} query
 * @returns {Usage}
 */
function rangeToShow(subnet, { spans }) {
  if (spans.length === 0) return fullestRange(subnet);
  const searched = subnet.cidrs.filter((cidr) => matches({ spans, words: [] }, searchable([cidr], [])));
  const usage = subnet.usage.filter(({ cidr }) => cidr !== null && searched.includes(cidr));
  // A cloud gives no figures for some ranges, and those of another would mislead.
  const unknown = { cidr: searched[0], total: null, available: null, utilization: null };
  return usage.length > 0 ? fullestRange({ ...subnet, usage }) : unknown;
}

/**
 * @param {Subnet} subnet
 * @param {Usage} range
 */
function positionOf({ cidrs }, { cidr }) {
  return cidr === null ? 0 : cidrs.indexOf(cidr);
}

function sorting() {
  const column = COLUMNS.find(({ id }) => id === view.sort.replace(/^-/, "")) ?? COLUMNS[1];
  return { column, direction: view.sort.startsWith("-") ? -1 : 1 };
}

/**
 * Unknown values come last in either direction.
 * @param {SortKey} a
 * @param {SortKey} b
 * @param {number} direction
 */
function compareKeys(a, b, direction) {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  if (typeof a === "string" && typeof b === "string") return direction * NATURAL_ORDER.compare(a, b);
  return direction * (Number(a > b) - Number(a < b));
}

/** @param {Column} column */
function columnHeader(column) {
  const order = () => {
    const sorted = sorting();
    if (sorted.column !== column) return "none";
    return sorted.direction > 0 ? "ascending" : "descending";
  };
  const sort = () => navigate({ sort: order() === "ascending" ? `-${column.id}` : column.id });
  const title = column.id === "account" ? cloudWords(view.cloud).account : column.title;
  const header = el(`div.col-${column.id}`, button(`sort-${column.id}`, sort, title));
  return withAttributes(header, { role: "columnheader", "aria-sort": order() });
}
