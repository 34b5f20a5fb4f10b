// The health of each target, failures first.

import { el } from "./dom.js";
import { dotted, formatAccount, formatTime } from "./format.js";
import { isInCloud } from "./location.js";
import { PagedList } from "./paged-list.js";
import { searchable } from "./search.js";
import { store } from "./store.js";
import { badge } from "./widgets.js";

/** @import {Target, Tone} from "./types.js" */

const list = new PagedList("targets", {
  pageSize: 6,
  row: targetRow,
  describe: (target) => searchable([], [formatAccount(target), target.region, target.status, target.error]),
});

export function renderTargets() {
  const targets = store.dashboard.targets.filter(isInCloud);
  targets.sort((a, b) => Number(a.status === "ok") - Number(b.status === "ok"));
  list.show(targets, "No targets.");
}

/**
 * @param {string} status
 * @returns {Tone}
 */
export function statusTone(status) {
  if (status === "ok") return "ok";
  return status === "throttled" ? "warning" : "error";
}

/** @param {Target} target */
function targetRow(target) {
  const tone = statusTone(target.status);
  return el(
    "li.entry",
    el(
      "div",
      el("p", formatAccount(target)),
      el("small", dotted(target.region, target.synced_at ? `read ${formatTime(target.synced_at)}` : "never read")),
      target.error && el(`p.reason.${tone}`, target.error),
    ),
    badge(tone, target.status),
  );
}
