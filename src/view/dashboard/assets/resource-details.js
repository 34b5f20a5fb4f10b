// All that is known of one network or subnet, in the dialog.

import { byId, el, fill } from "./dom.js";
import { findEntry, provenance } from "./entries.js";
import { accountLabel, cloudWords, displayName, dotted, formatCount } from "./format.js";
import { importButton, importObstacle } from "./import-form.js";
import { openDialog, view } from "./location.js";
import { findResource, mapKey, store } from "./store.js";
import { meter, trend } from "./usage.js";
import { chips, link, notice, ownerLabel, resourceLink, tagChips } from "./widgets.js";

/** @import {Child} from "./dom.js" */
/** @import {Subnet, Usage} from "./types.js" */
/** @typedef {[term: string, value: Child]} Fact */

/** Gives the dialog's title, or null if there is no such resource. */
export function renderResourceDetails() {
  const resource = findResource(view.resource);
  if (!resource) return null;
  const subnet = store.subnets.get(resource.id);
  const words = cloudWords(resource.provider);
  const map = mapKey({ kind: "network", id: subnet?.network_id ?? resource.id });
  const [entry, obstacle] = [findEntry(resource.id), resource.unowned && importObstacle(resource)];
  /** @type {Fact[]} */
  const facts = [
    ["Id", el("code", resource.id)],
    [`${words.name} ${words.account}`, accountLabel(resource.account)],
    ["Location", subnet?.zone ?? resource.region],
    ["Ranges", chips(resource.cidrs)],
    ...(subnet ? subnetFacts(subnet) : []),
    ["Owner", ownerLabel(resource)],
    ["Owner set by", resource.owner_set_by && el("code", resource.owner_set_by)],
    ["Managed", yesOrNo(resource.managed)],
    ["Managed by", resource.managed_by],
    ["Claim", entry && dotted(entry.subject, provenance(entry))],
    ["Created by", resource.creator],
    ["Tags", resource.tags ? tagChips(resource.tags) || "none" : "unknown"],
  ];
  fill(
    byId("resource-details"),
    resource.stale && notice("warning", "Stale.", "Its target could not be read; this is what was last known."),
    el("dl", ...facts.flatMap(([term, value]) => (value ? [el("dt", term), el("dd", value)] : []))),
    obstacle && el("p.muted", obstacle),
    el(
      "footer",
      link(`details-map:${map}`, () => openDialog({ map }), "Map of the network"),
      importButton("details", resource),
    ),
  );
  return displayName(resource);
}

/**
 * @param {Subnet} subnet
 * @returns {Fact[]}
 */
function subnetFacts(subnet) {
  return [
    [cloudWords(subnet.provider).network, resourceLink("details", subnet.network_id)],
    ...subnet.usage.map(usageFact),
    ["Trend", trend(subnet)],
    ["Public", yesOrNo(subnet.public)],
    ["Route table", subnet.route_table && el("code", subnet.route_table)],
    ["Missing tags", chips(subnet.missing_tags ?? [])],
  ];
}

/**
 * @param {Usage} usage
 * @returns {Fact}
 */
function usageFact(usage) {
  const { name, cidr, available, total } = usage;
  const free = available !== null && el("small", `${formatCount(available)} of ${formatCount(total)} free in ${cidr}`);
  return [name ? `Used of ${name}` : "Used", el("div", meter(usage), free)];
}

/** @param {boolean | null} answer */
function yesOrNo(answer) {
  if (answer === null) return "unknown";
  return answer ? "yes" : "no";
}
