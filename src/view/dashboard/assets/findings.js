// What `subnetctl check` found: overlaps in a panel of their own, and the rest. Both have the worst first.

import { el } from "./dom.js";
import { formatCount, nameOf } from "./format.js";
import { isInCloud } from "./location.js";
import { PagedList } from "./paged-list.js";
import { searchable } from "./search.js";
import { findResource, store } from "./store.js";
import { badge, emptyText, resourceLink } from "./widgets.js";

/** @import {Finding} from "./types.js" */

/** An overlap can have thousands of members; this many are named. */
const NAMED_MEMBERS = 6;

const overlapList = listOf("overlaps", 2);
const findingList = listOf("findings", 6);

/**
 * @param {string} name
 * @param {number} pageSize
 * @returns {PagedList<Finding>}
 */
function listOf(name, pageSize) {
  return new PagedList(name, {
    pageSize,
    row: (finding, index) => findingRow(finding, `${name}-${index}`),
    describe: ({ ranges, rule, severity, message, resource_ids: ids }) =>
      searchable(ranges, [rule, severity, message, ...ids, ...ids.map(nameOf)]),
  });
}

export function renderFindings() {
  const others = store.dashboard.findings.filter((finding) => isInCloud(finding) && !isOverlap(finding));
  overlapList.show(visibleOverlaps(), emptyText("No ranges overlap.", "findings"));
  findingList.show(others, emptyText("Nothing else to report.", "findings"));
}

export function visibleOverlaps() {
  return store.dashboard.findings.filter((finding) => isInCloud(finding) && isOverlap(finding));
}

/** @param {Finding} finding */
function isOverlap({ rule }) {
  return rule === "cidr_overlap";
}

/**
 * @param {Finding} finding
 * @param {string} key
 */
function findingRow(finding, key) {
  const { resource_ids: ids, ranges } = finding;
  return el(
    "li.entry",
    badge(finding.severity, finding.severity),
    el(
      "div",
      el(
        "p.title",
        ...ids.slice(0, NAMED_MEMBERS).map((id) => resourceLink(key, id)),
        ids.length > NAMED_MEMBERS && el("span.muted", `and ${formatCount(ids.length - NAMED_MEMBERS)} more`),
        el("code.muted", isOverlap(finding) ? ranges.slice(0, NAMED_MEMBERS).join(", ") : finding.rule),
        isOverlap(finding) && ranges.length > NAMED_MEMBERS && "…",
      ),
      el("p", withoutPaths(finding)),
      finding.remedy && el("small", finding.remedy),
    ),
  );
}

/**
 * The message, with names in place of Google's and Azure's long ids. The links above it lead to the ids.
 * @param {Finding} finding
 */
function withoutPaths({ message }) {
  const paths = /(?:\/subscriptions|projects)\/[^\s,;]*[^\s,;.:]/g;
  return message.replace(paths, (id) => (findResource(id) ? nameOf(id) : id));
}
