// The ranges that jobs hold for a while, with the first to end first.

import { byId, el } from "./dom.js";
import { dotted, formatDate, formatTaken } from "./format.js";
import { isInCloud } from "./location.js";
import { PagedList } from "./paged-list.js";
import { searchable } from "./search.js";
import { store } from "./store.js";
import { badge, resourceLink } from "./widgets.js";

/** @import {Lease} from "./types.js" */

const list = new PagedList("leases", {
  pageSize: 5,
  row: leaseRow,
  describe: ({ cidrs, name, holder, owner }) => searchable(cidrs, [`${name}/${holder}`, owner]),
});

export function renderLeases() {
  const { leases } = store.dashboard;
  byId("leases").hidden = leases.length === 0;
  list.show(leases.filter(isInCloud), "No leases in this cloud.");
}

/**
 * @param {Lease} lease
 * @param {number} index
 */
function leaseRow({ name, holder, owner, cidrs, expires_at: end, expired, built, taken }, index) {
  return el(
    "li.entry",
    expired ? badge("warning", "over") : badge("ok", "held"),
    el(
      "div",
      el("p.title", el("b", `${name}/${holder}`), el("code", cidrs.join(", "))),
      el("small", dotted(`${expired ? "ended" : "ends"} ${formatDate(end)}`, owner)),
      taken && el("small", formatTaken({ taken })),
      built && el("p", "Built: ", resourceLink(`lease-${index}`, built)),
    ),
  );
}
