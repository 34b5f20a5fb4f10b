// Figures, times and places as people read them.

import { present } from "./dom.js";
import { findResource, store } from "./store.js";

/** @import {Place, Taken} from "./types.js" */

export const UNKNOWN = "—";

const CLOUDS = new Map([
  ["aws", { name: "AWS", account: "account", network: "VPC" }],
  ["gcp", { name: "Google Cloud", account: "project", network: "VPC network" }],
  ["azure", { name: "Azure", account: "subscription", network: "virtual network" }],
]);

const NUMBERS = new Intl.NumberFormat("en");

/** @param {number | null} value */
export function formatCount(value) {
  return value === null ? UNKNOWN : NUMBERS.format(value);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Only what is empty reads 0%, and only what is full 100%.
 * @param {number | null} share
 */
export function formatPercent(share) {
  if (share === null) return UNKNOWN;
  if (share > 0 && share < 0.01) return "<1%";
  return `${Math.floor(share * 100)}%`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds < 60) return `${Math.max(1, Math.round(seconds))} s`;
  if (seconds < 3600) return `${Math.round(seconds / 60)} min`;
  if (seconds < 2 * 86400) return plural(Math.floor(seconds / 3600), "hour");
  return plural(Math.round(seconds / 86400), "day");
}

/**
 * By the server's clock, and negative for the past.
 * @param {string} timestamp
 */
export function secondsUntil(timestamp) {
  return (Date.parse(timestamp) - Date.now() - store.clockOffset) / 1000;
}

/** @param {string} timestamp */
export function formatDate(timestamp) {
  return new Date(timestamp).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

/**
 * An age on the live page; a date in a report or on paper, which may be read at any time.
 * @param {string} timestamp
 */
export function formatTime(timestamp) {
  if (!store.live || store.printing) return formatDate(timestamp);
  const age = -secondsUntil(timestamp);
  return age < 60 ? "just now" : `${formatDuration(age)} ago`;
}

/**
 * Who took a range and when, if the ledger knows.
 * @param {{taken: Taken | null}} holder
 */
export function formatTaken({ taken }) {
  if (!taken) return "";
  const { at, actor, principal, requested_by: requester, commit, run } = taken;
  const who = present([actor && `by ${actor}`, principal && `as ${principal}`]);
  const when = ["taken", ...who, `on ${formatDate(at)}`].join(" ");
  const source = dotted(commit && `commit ${commit.slice(0, 12)}`, run && `run ${run}`);
  return dotted(when, requester && `requested by ${requester}`, source);
}

/**
 * The provider that a person means by "Azure" or "Google".
 * @param {string} text
 */
export function providerCalled(text) {
  const word = text.trim().toLowerCase();
  const isMeant = (/** @type {string} */ name) => `${name.toLowerCase()} `.startsWith(`${word} `);
  return [...CLOUDS].find(([, { name }]) => isMeant(name))?.[0] ?? word;
}

/**
 * A cloud's name, and its own words for an account and a network.
 * @param {string | null} provider
 */
export function cloudWords(provider) {
  return CLOUDS.get(provider ?? "") ?? { name: provider ?? "", account: "account", network: "network" };
}

/**
 * Such as "AWS account shop (111111111111)".
 * @param {Place} place
 */
export function formatAccount({ provider, account }) {
  const words = cloudWords(provider);
  return provider && account ? `${words.name} ${words.account} ${accountLabel(account)}` : words.name;
}

/** @param {string} id */
export function accountName(id) {
  return store.accountNames.get(id) ?? id;
}

/** @param {string} id */
export function accountLabel(id) {
  return accountName(id) === id ? id : `${accountName(id)} (${id})`;
}

/**
 * Google's and Azure's ids are long paths, whose last part is the name.
 * @param {{id: string, name?: string | null}} resource
 */
export function displayName({ id, name }) {
  return name || id.slice(id.lastIndexOf("/") + 1);
}

/** @param {string} id */
export function nameOf(id) {
  return displayName(findResource(id) ?? { id });
}

/**
 * A code such as `no_space`, as words.
 * @param {string} code
 */
export function humanize(code) {
  return code.replaceAll("_", " ");
}

/** @param {...(string | false | null | undefined)} parts */
export function dotted(...parts) {
  return present(parts).join(" · ");
}
