// One syntax for every search. A row must hold one of the addresses and ranges, if there are any, and all other words.

import { parsePasted, parseSpan, spansOverlap } from "./addresses.js";
import { present } from "./dom.js";

/** @import {Span} from "./addresses.js" */
/** @typedef {{spans: Span[], words: string[]}} Query */
/** @typedef {{spans: Span[], text: string}} Searchable */

/** Spaces, and what surrounds an address in JSON, a log or a sentence. Brackets stay only around IPv6. */
const SEPARATORS = /[\s"'`“”‘’,;=()<>{}]+|\[(?![\da-f]*:)|(?<!\[[\da-f:]+)\]/;

/** The start of a Google resource's URL, which its id lacks. */
const SELF_LINK = /^.*googleapis\.com\/.*?(?=projects\/)/;

/**
 * @param {string} text
 * @returns {Query}
 */
export function parseQuery(text) {
  const terms = present(text.toLowerCase().split(SEPARATORS));
  const spans = present(terms.map(parsePasted));
  // One address needs no narrowing, so what surrounds it is the rest of a pasted line.
  if (spans.some(({ size }) => size === 1n)) return { spans, words: [] };
  return { spans, words: terms.filter((term) => !parsePasted(term)).map((word) => word.replace(SELF_LINK, "")) };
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
