// One syntax for every search. A row must hold one of the addresses and ranges, if there are any, and all other words.

import { parseSpan, spansOverlap } from "./addresses.js";
import { present } from "./dom.js";
import { scan } from "./scan.js";
import { memoized, store } from "./store.js";

/** @import {Span} from "./addresses.js" */
/** @import {Dashboard} from "./types.js" */
/** @typedef {{spans: Span[], words: string[]}} Query */
/** @typedef {{spans: Span[], text: string}} Searchable */

/** Spaces, and what surrounds an address in JSON, a log or a sentence. Brackets stay only around IPv6. */
const SEPARATORS = /[\s"'`“”‘’,;=()<>{}]+|\[(?![\da-f]*:)|(?<!\[[\da-f:]+)\]/;

/** The start of a Google resource's URL, which its id lacks. */
const SELF_LINK = /^.*googleapis\.com\/.*?(?=projects\/)/;

const names = memoized((/** @type {Dashboard} */ { networks, subnets, holders }) => {
  const all = [...networks, ...subnets, ...holders.map(({ id, about }) => ({ id, name: about?.name }))];
  return new Set(all.flatMap(({ id, name }) => [id.toLowerCase(), name?.toLowerCase()]));
});

/**
 * @param {string} text
 * @returns {Query}
 */
export function parseQuery(text) {
  const lower = text.trim().toLowerCase();
  const terms = present(lower.split(SEPARATORS)).map((term) => term.replace(SELF_LINK, ""));
  const { found } = scan(lower);
  // On its own, an IPv6 range may lie in any block, as `::/0` does.
  const spans = found.size > 0 ? [...found.values()] : present([parseSpan(lower)]);
  // A name comes first, since subnets do have names such as `10.0.1.0-private`.
  const isName = found.size > 0 && !parseSpan(lower) && names(store.dashboard).has(lower);
  if (spans.length === 0 || isName) return { spans: [], words: terms };
  // One address needs no narrowing, so what surrounds it is the rest of a pasted line.
  if (spans.some(({ size }) => size === 1n)) return { spans, words: [] };
  return { spans, words: terms.filter((term) => !parseSpan(term) && scan(term).found.size === 0) };
}

/**
 * @param {string[]} cidrs
 * @param {(string | null | undefined)[]} words
 * @returns {Searchable}
 */
export function searchable(cidrs, words) {
  return { spans: present(cidrs.map(parseSpan)), text: [...cidrs, ...words].join(" ").toLowerCase() };
}

/**
 * @param {Query} query
 * @param {Searchable} row
 */
export function matches({ spans, words }, row) {
  const isHeld = (/** @type {Span} */ span) => row.spans.some((own) => spansOverlap(own, span));
  return (spans.length === 0 || spans.some(isHeld)) && words.every((word) => row.text.includes(word));
}

/** @param {Query} query */
export function isEmpty({ spans, words }) {
  return spans.length === 0 && words.length === 0;
}
