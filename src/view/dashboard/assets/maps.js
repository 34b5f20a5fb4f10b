// The address space panel: a list of maps, each of which opens to its blocks.

import { button, el, withAttributes } from "./dom.js";
import { findEntry } from "./entries.js";
import { cloudWords, displayName, dotted, formatAccount } from "./format.js";
import { isInCloud, openDialog } from "./location.js";
import { mapBars, poolWords } from "./map-bars.js";
import { PagedList } from "./paged-list.js";
import { searchable } from "./search.js";
import { mapKey, store } from "./store.js";
import { badge, emptyText } from "./widgets.js";

/** @import {AddressMap} from "./types.js" */

const list = new PagedList("maps", {
  pageSize: 10,
  row: mapRow,
  describe: (map) => {
    const cidrs = map.cidrs.length > 0 ? map.cidrs : map.blocks.map(({ cidr }) => cidr);
    const owner = store.networks.get(map.id)?.owner;
    return searchable(cidrs, [map.kind, map.id, map.name, formatAccount(map), map.region, owner]);
  },
});

export function renderMaps() {
  const maps = store.dashboard.maps.filter((map) => isInCloud(map) && isListed(map));
  list.show(maps, emptyText("No pools or networks.", "ledger"));
}

/**
 * A built reservation shows in its network's map, and leases would crowd out the networks. A search finds both.
 * @param {AddressMap} map
 */
function isListed(map) {
  const entry = findEntry(mapKey(map));
  return entry?.origin !== "lease" && !store.networks.get(entry?.built ?? "")?.cidrs.length;
}

/** @param {AddressMap} map */
function mapRow(map) {
  const key = mapKey(map);
  const account = store.accountNames.get(map.account ?? "") ?? cloudWords(map.provider).name;
  const label = el(
    map.pool?.depth ? "span.label.child" : "span.label",
    el(
      "span.title",
      el("b", displayName(map)),
      store.networks.get(map.id)?.managed === false && badge("neutral", "unmanaged"),
      map.kind === "reservation" && badge("neutral", "reserved"),
      map.doubt && badge("warning", "uncertain"),
    ),
    el("small.clipped", map.pool ? poolWords(map) : dotted(account, map.region)),
  );
  label.style.paddingInlineStart = `${map.pool?.depth ?? 0}rem`;
  const row = button(`map:${key}`, () => openDialog({ map: key }), label, el("span.bars", ...mapBars(map)));
  return el("li", withAttributes(row, { class: "map", title: map.doubt ?? formatAccount(map) }));
}
