// The subnets closest to running out.

import { el } from "./dom.js";
import { dotted, formatCount } from "./format.js";
import { isInCloud } from "./location.js";
import { PagedList } from "./paged-list.js";
import { store } from "./store.js";
import { describeSubnet } from "./subnet-table.js";
import { fullestRange, isNearlyFull, meter, trend } from "./usage.js";
import { badge, emptyText, resourceLink } from "./widgets.js";

/** @import {Subnet} from "./types.js" */

const list = new PagedList("fullest", { pageSize: 5, row: fullestRow, describe: describeSubnet });

export function renderFullest() {
  const known = store.dashboard.subnets
    .filter(isInCloud)
    .map((subnet) => ({ subnet, share: fullestRange(subnet).utilization ?? -1 }))
    .filter(({ share }) => share >= 0);
  const subnets = known.sort((a, b) => b.share - a.share).map(({ subnet }) => subnet);
  // On paper, the table of subnets has all the others already.
  const shown = subnets.filter((subnet, index) => !store.printing || index < list.pageSize || isNearlyFull(subnet));
  list.show(shown, emptyText("No subnet’s usage is known."));
}

/** @param {Subnet} subnet */
function fullestRow(subnet) {
  const range = fullestRange(subnet);
  return el(
    "li.usage",
    el(
      "div.label",
      el("p.title", resourceLink("fullest", subnet.id), subnet.stale && badge("warning", "stale")),
      el("small.clipped", dotted(range.cidr, subnet.owner)),
    ),
    range.name ? el("small", `range ${range.name}`) : trend(subnet),
    el("div", meter(range), el("small", `${formatCount(range.available)} free`)),
  );
}
