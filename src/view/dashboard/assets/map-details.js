// One map in the dialog: the first free block of a size, the claim for it, and all its blocks.

import { renderClaimForm, resetClaimForm } from "./claim-form.js";
import { byId, el, fill } from "./dom.js";
import { findEntry, provenance } from "./entries.js";
import { displayName, dotted, formatAccount } from "./format.js";
import { openDialog, view } from "./location.js";
import { blockLook, mapBars, poolWords } from "./map-bars.js";
import { PagedList } from "./paged-list.js";
import { searchable } from "./search.js";
import { findMap, mapKey, store } from "./store.js";
import { link, notice, resourceLink } from "./widgets.js";

/** @import {AddressMap, Block} from "./types.js" */
/** @typedef {Block & {look: string}} ShownBlock */

const blockList = new PagedList("blocks", {
  pageSize: 25,
  row: blockRow,
  describe: ({ cidr, state, label, owner }) => searchable([cidr], [state, label, owner]),
});

export function resetMapDetails() {
  resetClaimForm();
  blockList.reset();
}

/** Gives the dialog's title, or null if there is no such map. */
export function renderMapDetails() {
  const map = findMap(view.map);
  if (!map) return null;
  fill(
    byId("map-summary"),
    el("p.muted", ...subtitle(map)),
    map.doubt && notice("warning", "What is not known to be taken may be.", `${map.doubt}.`),
    el("div.bars", ...mapBars(map)),
    map.cidrs.length === 0 && el("p.title", ...sourcesOfRoom(map)),
  );
  renderClaimForm(map);
  const blocks = map.blocks.map((block) => ({ ...block, look: blockLook(map, block) }));
  blockList.show(blocks, "No ranges.");
  return displayName(map);
}

/** @param {AddressMap} map */
function subtitle(map) {
  if (map.kind === "pool") return [poolWords(map)];
  const [place, entry] = [dotted(formatAccount(map), map.region), findEntry(mapKey(map))];
  return entry ? [dotted("Reservation", place, provenance(entry))] : [resourceLink("map", map.id), ` in ${place}`];
}

/**
 * The maps that have the free blocks of a network without a range.
 * @param {AddressMap} map
 */
function sourcesOfRoom({ id, offers }) {
  const reserved = store.dashboard.entries.filter(({ built }) => built === id).map(({ map }) => map);
  const pools = offers.map(({ keys }) => `pool:${keys.pool}`);
  const sources = [...new Set([...reserved, ...pools])].flatMap((key) => findMap(key ?? "") ?? []);
  if (sources.length === 0) return ["It has no range of its own, so a claim names a block to search, in “within”."];
  const links = sources.map((source) => {
    const map = mapKey(source);
    return link(`source:${map}`, () => openDialog({ map }), `the ${source.kind} ${displayName(source)}`);
  });
  return ["It has no range of its own. There is room in", ...links];
}

/** @param {ShownBlock} block */
function blockRow({ look, cidr, state, label, owner }) {
  return el(
    "li.block",
    el(`i.swatch.${look}`),
    el("code", cidr),
    el("span.muted", look === "unknown" ? look : state),
    el("span", dotted(label, owner)),
  );
}
