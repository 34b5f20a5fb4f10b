// Resources that nobody answers for, and what the scope file is about to do about them.

import { el } from "./dom.js";
import { cloudWords, dotted, formatAccount, humanize } from "./format.js";
import { importButton, importObstacle } from "./import-form.js";
import { isInCloud } from "./location.js";
import { PagedList } from "./paged-list.js";
import { searchable } from "./search.js";
import { store } from "./store.js";
import { badge, emptyText, resourceLink, tagChips } from "./widgets.js";

/** @import {Resource, Tone} from "./types.js" */

/** @type {Map<string, [Tone, string]>} */
const DECISION_BADGES = new Map([
  ["apply", ["ok", "will be tagged"]],
  ["dry_run", ["info", "dry run"]],
  ["skipped", ["neutral", "skipped"]],
  ["deferred", ["neutral", "deferred"]],
  ["no_owner", ["warning", "no owner"]],
]);

/** @type {Record<string, [Tone, string]>} */
const IMPORT_BADGES = {
  pending: ["ok", "import pending"],
  blocked: ["error", "import blocked"],
  unknown: ["neutral", "import not planned yet"],
};

const list = new PagedList("unowned", {
  pageSize: 5,
  row: unownedRow,
  describe: (it) => searchable(it.cidrs, [it.id, it.name, formatAccount(it), it.region, it.creator, verdict(it)[1]]),
});

export function renderUnowned() {
  list.show(unownedResources(), emptyText("Nothing is known to lack an owner."));
}

export function unownedResources() {
  const { networks, subnets } = store.dashboard;
  return networks.concat(subnets).filter((resource) => resource.unowned && isInCloud(resource));
}

/**
 * @param {Resource} resource
 * @returns {[Tone, string]}
 */
function verdict({ import_state: state, decision }) {
  if (state) return IMPORT_BADGES[state];
  const result = decision?.result ?? "no_owner";
  return DECISION_BADGES.get(result) ?? ["neutral", humanize(result)];
}

/** @param {Resource} resource */
function unownedRow(resource) {
  const { id, cidrs, stale, decision } = resource;
  const obstacle = importObstacle(resource);
  const noun = store.networks.has(id) ? cloudWords(resource.provider).network : "subnet";
  const creator = decision?.creator ?? resource.creator;
  return el(
    "li.entry",
    badge(...verdict(resource)),
    el(
      "div",
      el("p.title", resourceLink("unowned", id), el("code", cidrs.join(", ")), stale && badge("warning", "stale")),
      el("small", `${noun} in ${dotted(formatAccount(resource), resource.region)}`),
      resource.managed_by && el("small", `Managed by ${resource.managed_by}`),
      (decision ?? creator) && el("p", dotted(creator ? `Created by ${creator}` : "Creator unknown", decision?.rule)),
      obstacle && el("small", obstacle),
      tagChips(decision?.tags ?? {}),
    ),
    decision?.result !== "apply" && importButton("unowned", resource),
  );
}
