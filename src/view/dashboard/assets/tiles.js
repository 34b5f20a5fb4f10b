// The headline figures. Each leads to the panel that explains it.

import { button, byId, el, fill, withAttributes } from "./dom.js";
import { visibleOverlaps } from "./findings.js";
import { UNKNOWN, cloudWords, dotted, formatCount, plural } from "./format.js";
import { isInCloud, view } from "./location.js";
import { store } from "./store.js";
import { statusTone } from "./targets.js";
import { unownedResources } from "./unowned.js";
import { fullestRange, isNearlyFull } from "./usage.js";

/** @import {Dashboard, Finding, Resource, Subnet, Target, Tone} from "./types.js" */
/** @typedef {{value: string, note: string, tone: Tone}} Figure */

/** @type {Figure} */
const UNAVAILABLE = { value: UNKNOWN, note: "unavailable", tone: "neutral" };

export function renderTiles() {
  const { networks, plan, targets, unavailable } = store.dashboard;
  const subnets = store.dashboard.subnets.filter(isInCloud);
  fill(
    byId("tiles"),
    tile("subnets", "Subnets", subnetsFigure(subnets, networks.filter(isInCloud))),
    tile("fullest", "Nearly full", nearlyFullFigure(subnets)),
    tile("unowned", "Unowned", unownedFigure(unownedResources())),
    tile("overlaps", "Overlaps", unavailable.findings ? UNAVAILABLE : overlapsFigure(visibleOverlaps())),
    tile("plan", "Pending actions", unavailable.plan ? UNAVAILABLE : planFigure(plan)),
    tile("targets", "Targets read", targetsFigure(targets.filter(isInCloud))),
  );
}

/**
 * @param {string} panel
 * @param {string} label
 * @param {Figure} figure
 */
function tile(panel, label, { value, note, tone }) {
  // A long ratio may wrap after its slash, and so not inside a number.
  const parts = value.split(/(?<=\/)/).flatMap((part) => [part, el("wbr")]);
  const content = [el("span", label), el("strong", ...parts), el("small", note)];
  const element = button(`tile-${panel}`, () => goToPanel(panel), ...content);
  return withAttributes(element, { class: `tile ${tone}` });
}

/**
 * As a link to it would, but the URL's fragment holds the view.
 * @param {string} id
 */
export function goToPanel(id) {
  const panel = withAttributes(byId(id), { tabindex: -1 });
  panel.scrollIntoView();
  panel.focus({ preventScroll: true });
}

/**
 * @param {Subnet[]} subnets
 * @param {Resource[]} networks
 * @returns {Figure}
 */
function subnetsFigure(subnets, networks) {
  const note = `in ${plural(networks.length, cloudWords(view.cloud).network)}`;
  return { value: formatCount(subnets.length), note, tone: "neutral" };
}

/**
 * @param {Subnet[]} subnets
 * @returns {Figure}
 */
function nearlyFullFigure(subnets) {
  const count = subnets.filter(isNearlyFull).length;
  const unknown = subnets.filter((subnet) => fullestRange(subnet).utilization === null).length;
  const threshold = Number((store.dashboard.nearly_full_from * 100).toFixed(2));
  return {
    value: formatCount(unknown > 0 && unknown === subnets.length ? null : count),
    note: dotted(`${threshold}% or more used`, unknown > 0 && `${formatCount(unknown)} unknown`),
    tone: count > 0 ? "warning" : "neutral",
  };
}

/**
 * @param {Resource[]} unowned
 * @returns {Figure}
 */
function unownedFigure(unowned) {
  const networks = unowned.filter(({ id }) => store.networks.has(id)).length;
  return {
    value: formatCount(unowned.length),
    note: `${plural(networks, "network")}, ${plural(unowned.length - networks, "subnet")}`,
    tone: unowned.length > 0 ? "warning" : "neutral",
  };
}

/**
 * @param {Finding[]} overlaps worst first
 * @returns {Figure}
 */
function overlapsFigure(overlaps) {
  const errors = overlaps.filter(({ severity }) => severity === "error").length;
  return {
    value: formatCount(overlaps.length),
    note: `${errors > 0 ? formatCount(errors) : "none"} connected`,
    tone: overlaps.length > 0 ? overlaps[0].severity : "neutral",
  };
}

/**
 * @param {Dashboard["plan"]} plan
 * @returns {Figure}
 */
function planFigure(plan) {
  const blocked = plan.blocked.filter(isInCloud);
  return {
    value: formatCount(plan.actions.filter(isInCloud).length),
    note: `${blocked.length > 0 ? formatCount(blocked.length) : "nothing"} blocked`,
    tone: blocked.length > 0 ? "warning" : "neutral",
  };
}

/**
 * @param {Target[]} targets
 * @returns {Figure}
 */
function targetsFigure(targets) {
  const count = (/** @type {string} */ status) => targets.filter((target) => target.status === status).length;
  const failures = ["unreachable", "throttled"].filter(count);
  return {
    value: `${formatCount(count("ok"))}/${formatCount(targets.length)}`,
    note: failures.map((status) => `${formatCount(count(status))} ${status}`).join(", ") || "none failing",
    tone: statusTone(failures[0] ?? "ok"),
  };
}
