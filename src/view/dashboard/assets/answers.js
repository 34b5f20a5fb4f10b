// What `subnetctl lookup` would say to the search: all that holds an address or has a name, the most specific first.

import { spanContains } from "./addresses.js";
import { byId, el, fill, present } from "./dom.js";
import { findEntry, provenance } from "./entries.js";
import { cloudWords, displayName, dotted, formatAccount, formatDate } from "./format.js";
import { isInCloud, navigate, openDialog, view } from "./location.js";
import { PagedList } from "./paged-list.js";
import { scan } from "./scan.js";
import { isEmpty, matches, parseQuery, searchable } from "./search.js";
import { findResource, mapKey, memoized, store } from "./store.js";
import { matchingSubnets } from "./subnet-table.js";
import { meter } from "./usage.js";
import { badge, link, notice, resourceLink } from "./widgets.js";

/** @import {Span} from "./addresses.js" */
/** @import {Query} from "./search.js" */
/** @import {About, Holder} from "./types.js" */

/** @param {Holder} holder */
function about(holder) {
  return /** @type {About} */ (holder.about ?? findResource(holder.id));
}

const describe = memoized((/** @type {Holder} */ holder) => {
  const facts = about(holder);
  const words = [...namesOf(holder), facts.owner, formatAccount(facts), facts.region];
  return searchable(present([holder.cidr]), words);
});

const list = new PagedList("answers", { pageSize: 8, row: answerRow, describe });

export function renderAnswers() {
  const query = parseQuery(view.q);
  byId("dashboard").classList.toggle("searching", !isEmpty(query));
  if (isEmpty(query)) return;

  const holders = query.spans.length > 0 ? holdersOfAddresses(query) : holdersOfWords(query);
  const subnets = matchingSubnets(query);
  const shown = holders.filter((holder) => isInCloud(about(holder)));
  const hidden = [...holders.map(about), ...subnets].filter((it) => !isInCloud(it));
  fill(
    byId("answers-notes"),
    hidden.length > 0 && filterHint(hidden),
    query.spans.length > 0 && holders.length > 0 && unansweredHint(),
    !store.dashboard.holders_complete && notice("warning", "Not everything could be read,", "so there may be more."),
  );
  list.show(shown, nothingText(query, hidden.length > 0));
  // A word that only subnets have is answered by their table.
  byId("answers-list").hidden = shown.length === 0 && subnets.some(isInCloud);
}

export function resetAnswers() {
  list.reset();
}

/** @param {Query} query */
function holdersOfAddresses(query) {
  const found = store.dashboard.holders.filter((holder) => matches(query, describe(holder)));
  // A network without a range holds what its subnets do.
  const networks = new Set(found.filter(({ kind }) => kind === "subnet").map(networkOf));
  return found.concat(store.dashboard.holders.filter(({ id, cidr }) => cidr === null && networks.has(id)));
}

/**
 * What has exactly this name and what that lies in; else whatever has the words, but for subnets.
 * @param {Query} query
 */
function holdersOfWords(query) {
  const { holders } = store.dashboard;
  const found = holders.filter((holder) => matches(query, describe(holder)));
  const name = query.words.join(" ");
  const named = found.filter((it) => namesOf(it).some((own) => own.toLowerCase() === name));
  if (named.length === 0) return found.filter(({ kind }) => kind !== "subnet");

  const networks = new Set(present(named.map(networkOf)));
  const spans = [...new Map(named.map((it) => [it.cidr, describe(it).spans])).values()].flat();
  const isNamed = new Set(named);
  return holders.filter((holder) => {
    const [network, [own]] = [networkOf(holder), describe(holder).spans];
    // Another network that happens to use the same addresses does not hold it.
    if (network && networks.size > 0 && !networks.has(network)) return false;
    if (isNamed.has(holder)) return true;
    return own ? spans.some((span) => spanContains(own, span)) : networks.has(holder.id);
  });
}

/** @param {Holder} holder */
function namesOf(holder) {
  const { name, claims = [] } = about(holder);
  return present([holder.id, name, ...claims]);
}

/** @param {Holder} holder */
function networkOf(holder) {
  return holder.kind === "network" && !holder.about ? holder.id : about(holder).network_id;
}

/** Of several pasted addresses, those that the list says nothing about. */
function unansweredHint() {
  const { found, malformed } = scan(view.q.toLowerCase());
  const isHeld = (/** @type {Span} */ span) =>
    store.dashboard.holders.some((holder) => matches({ spans: [span], words: [] }, describe(holder)));
  const unheld = [...found].filter(([, span]) => !isHeld(span)).map(([shown]) => shown);
  const sentences = present([
    unheld.length > 0 && `Nothing that was read holds ${unheld.join(", ")}.`,
    malformed.length > 0 && `Not an address: ${malformed.join(", ")}.`,
  ]);
  return sentences.length > 0 && notice("info", sentences.join(" "));
}

/** @param {{provider: string | null}[]} hidden */
function filterHint(hidden) {
  const clouds = new Set(hidden.map(({ provider }) => cloudWords(provider).name));
  const showAll = link("show-all-clouds", () => navigate({ cloud: "" }), "Show all clouds");
  return notice("info", `The cloud filter hides matches on ${[...clouds].join(" and ")}.`, showAll);
}

/**
 * @param {Query} query
 * @param {boolean} isHiddenElsewhere
 */
function nothingText({ spans, words }, isHiddenElsewhere) {
  if (isHiddenElsewhere) return `Nothing on ${cloudWords(view.cloud).name} matches.`;
  const malformed = scan(words.join(" ")).malformed[0];
  if (malformed) return `${malformed} is not an address or a range. Write it as 10.20.3.17 or 10.20.0.0/16.`;
  return spans.length > 0 && words.length === 0 ? "Nothing that was read holds this." : "Nothing matches.";
}

/**
 * @param {Holder} holder
 * @param {number} index
 */
function answerRow(holder, index) {
  const facts = about(holder);
  const usage = store.subnets.get(holder.id)?.usage.find(({ cidr }) => cidr !== null && cidr === holder.cidr);
  const entry = entryOf(holder);
  const details = dotted(
    facts.owner && `owner ${facts.owner}${facts.owner_by_rule ? " (by rule)" : ""}`,
    usage?.name && `range ${usage.name}`,
    formatAccount(facts),
    facts.region,
    facts.managed_by && `managed by ${facts.managed_by}`,
    entry && provenance(entry),
    facts.quarantined_until && `in quarantine until ${formatDate(facts.quarantined_until)}`,
  );
  const title = [nameOf(holder, `answer-${index}`), el("code", holder.cidr), facts.stale && badge("warning", "stale")];
  return el(
    "li.entry",
    badge(holder.kind === "subnet" ? "info" : "neutral", holder.kind),
    el("div", el("p.title", ...title), el("small", details)),
    usage && meter(usage),
  );
}

/** @param {Holder} holder */
function entryOf(holder) {
  const isHeld = holder.kind === "reservation" && !about(holder).quarantined_until;
  return isHeld ? findEntry(`${holder.id} ${holder.cidr}`) : undefined;
}

/**
 * @param {Holder} holder
 * @param {string} context
 */
function nameOf(holder, context) {
  const { kind, id, about: facts } = holder;
  if (!facts) return resourceLink(context, id);
  const map = kind === "pool" ? mapKey(holder) : entryOf(holder)?.map;
  if (map) return link(`${context}:${map}`, () => openDialog({ map }), id);
  return el("b", kind === "hub" ? displayName({ id, name: facts.name }) : dotted(id, facts.name !== id && facts.name));
}
