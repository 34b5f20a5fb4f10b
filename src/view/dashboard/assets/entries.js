// The ledger's entries: what holds each range, and who took it.

import { byId, el } from "./dom.js";
import { dotted, formatAccount, formatDate, formatTaken } from "./format.js";
import { isInCloud, openDialog } from "./location.js";
import { PagedList } from "./paged-list.js";
import { searchable } from "./search.js";
import { memoized, store } from "./store.js";
import { badge, link, resourceLink } from "./widgets.js";

/** @import {Dashboard, Entry, Tone} from "./types.js" */

/** @type {Record<Entry["origin"], [Tone, string]>} */
const ORIGINS = { scope_file: ["neutral", "scope file"], terraform: ["info", "Terraform"], lease: ["ok", "lease"] };

const list = new PagedList("entries", {
  pageSize: 5,
  row: entryRow,
  describe: (it) => searchable(it.cidrs, [it.id, it.subject, it.name, stateOf(it)[1], details(it), formatTaken(it)]),
});

const index = memoized((/** @type {Dashboard} */ { entries }) => {
  /** @type {Map<string | null, Entry>} */
  const byKey = new Map();
  // What is held comes first, and is to win over what is in quarantine.
  for (const entry of [...entries].reverse()) {
    for (const key of [entry.built, entry.map, ...entry.cidrs.map((it) => `${entry.id} ${it}`)]) byKey.set(key, entry);
  }
  return byKey;
});

/** @param {string} key the id of what is built on it, its map, or its claim's id and a range after a space */
export function findEntry(key) {
  return index(store.dashboard).get(key);
}

/**
 * Such as "held by Terraform · taken by ci on 3 May".
 * @param {Entry} entry
 */
export function provenance(entry) {
  return dotted(entry.origin === "terraform" && "held by Terraform", formatTaken(entry));
}

export function renderEntries() {
  // The leases that are held have a panel of their own.
  const entries = store.dashboard.entries.filter((it) => it.origin !== "lease" || it.quarantined_until);
  byId("entries").hidden = entries.length === 0;
  list.show(entries.filter(isInCloud), "No entries in this cloud.");
}

/**
 * @param {Entry} entry
 * @returns {[Tone, string]}
 */
function stateOf({ origin, quarantined_until: until }) {
  return until ? ["warning", "quarantine"] : ORIGINS[origin];
}

/** @param {Entry} entry */
function details(entry) {
  const { subject, scope, owner, region, quarantined_until: until } = entry;
  const claim = scope ? `${subject} of ${scope}` : subject;
  return dotted(claim, owner, formatAccount(entry), region, until && `until ${formatDate(until)}`);
}

/**
 * @param {Entry} entry
 * @param {number} position
 */
function entryRow(entry, position) {
  const { name, map, cidrs, built, taken } = entry;
  const title = map ? link(`entry-${position}:${map}`, () => openDialog({ map }), name) : el("b", name);
  return el(
    "li.entry",
    badge(...stateOf(entry)),
    el(
      "div",
      el("p.title", title, el("code", cidrs.join(", "))),
      el("small", details(entry)),
      taken && el("small", formatTaken(entry)),
      built && el("p", "Built: ", resourceLink(`entry-${position}`, built)),
    ),
  );
}
