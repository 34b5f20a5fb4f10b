// Drawing one pool or network as bars of used, reserved, planned and free space.

import { parseSpan, spansOverlap } from "./addresses.js";
import { el, withAttributes } from "./dom.js";
import { dotted, formatPercent, plural } from "./format.js";
import { memoized, store } from "./store.js";

/** @import {Child} from "./dom.js" */
/** @import {AddressMap, Block, Dashboard} from "./types.js" */

/** A bar is about this many pixels wide at most, so finer detail cannot be seen. */
const BAR_RESOLUTION = 1000;

/** How many ranges of a network without an address space fit side by side. */
const LOOSE_BLOCKS = 6;

/** By network id, the ranges that are nearly full. */
const crowdedRanges = memoized((/** @type {Dashboard} */ { subnets }) => {
  /** @type {Map<string, Set<string | null>>} */
  const byNetwork = new Map();
  for (const { network_id: network, usage } of subnets) {
    for (const { cidr, fullness } of usage) {
      if (fullness) byNetwork.set(network, (byNetwork.get(network) ?? new Set()).add(cidr));
    }
  }
  return byNetwork;
});

/**
 * What a pool is for, and how much of it is used, its child pools included.
 * @param {AddressMap} map
 */
export function poolWords({ pool, doubt }) {
  const share = pool?.utilization ?? null;
  const used = share !== null && `${doubt ? `≥ ${Math.floor(share * 100)}%` : formatPercent(share)} used`;
  return dotted("Pool", used, pool?.description);
}

/**
 * One bar for each range of the map.
 * @param {AddressMap} map
 */
export function mapBars(map) {
  const taken = map.blocks.filter((block) => block.state !== "free");
  if (map.cidrs.length === 0) return [looseBar(map, taken)];
  return map.cidrs.map((cidr, index) => {
    const free = map.free_shares[index];
    const share = `${map.doubt && free > 0 ? "≤ " : ""}${formatPercent(free)} free`;
    return el("span.bar", el("code", cidr), scaledTrack(map, cidr, taken), el("span.share", share));
  });
}

/**
 * @param {AddressMap} map
 * @param {string} cidr
 * @param {Block[]} taken
 */
function scaledTrack(map, cidr, taken) {
  const whole = parseSpan(cidr);
  const track = el(map.doubt ? "span.track.unknown" : "span.track");
  const drawn = new Set();
  for (const block of taken) {
    const span = parseSpan(block.cidr);
    if (!whole || !span || !spansOverlap(whole, span)) continue;
    const offset = Number(span.start - whole.start) / Number(whole.size);
    const [left, right] = [Math.max(0, offset), Math.min(1, offset + Number(span.size) / Number(whole.size))];

    const look = blockLook(map, block);
    const pixels = [look, Math.floor(left * BAR_RESOLUTION), Math.floor(right * BAR_RESOLUTION)].join();
    if (drawn.has(pixels)) continue;
    drawn.add(pixels);
    const mark = blockMark(block, look, right - left > 0.09 && block.label);
    mark.style.left = `${left * 100}%`;
    mark.style.width = `${(right - left) * 100}%`;
    track.append(mark);
  }
  return track;
}

/**
 * A Google network has no range of its own, so there is no scale and no free space to draw.
 * @param {AddressMap} map
 * @param {Block[]} taken
 */
function looseBar(map, taken) {
  const marks = taken.slice(0, LOOSE_BLOCKS).map((block) => blockMark(block, blockLook(map, block), block.cidr));
  return el(
    "span.bar",
    el("span.muted", "no fixed range"),
    el("span.track.loose", ...marks),
    el("span.share", plural(taken.length, "range")),
  );
}

/**
 * The block's class in the legend.
 * @param {AddressMap} map
 * @param {Block} block
 */
export function blockLook(map, { state, cidr }) {
  if (state === "free" && map.doubt) return "unknown";
  return state === "used" && crowdedRanges(store.dashboard).get(map.id)?.has(cidr) ? "crowded" : state;
}

/**
 * @param {Block} block
 * @param {string} look
 * @param {Child} caption
 */
function blockMark(block, look, caption) {
  const mark = el(`i.${look}`, block.state === "used" && caption && el("span", caption));
  return withAttributes(mark, { title: dotted(block.cidr, block.state, block.label, block.owner) });
}
