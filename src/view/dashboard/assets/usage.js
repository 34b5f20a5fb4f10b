// How full a subnet's ranges are, and which way they are heading.

import { el, svgEl } from "./dom.js";
import { formatCount, formatDuration, formatPercent } from "./format.js";

/** @import {Sample, Subnet, Usage} from "./types.js" */

const SPARKLINE = { width: 100, height: 30 };

/** A sparkline spans at least this share of its subnet, so that a few addresses do not look like a cliff. */
const SPARKLINE_MIN_SPAN = 0.15;

const TONES = { nearly_full: "warning", full: "error" };

/** @param {Usage} usage */
function toneOf({ fullness }) {
  return fullness ? TONES[fullness] : "info";
}

/** @param {Subnet} subnet */
export function isNearlyFull({ usage }) {
  return usage.some(({ fullness }) => fullness);
}

/**
 * A subnet is out of room as soon as one of its ranges is.
 * @param {Subnet} subnet
 */
export function fullestRange({ usage }) {
  return usage.reduce((fullest, range) => ((range.utilization ?? -1) > (fullest.utilization ?? -1) ? range : fullest));
}

/** @param {Usage} usage */
export function meter(usage) {
  if (usage.utilization === null) return el("span.muted", "unknown");
  const level = el("i");
  level.style.width = `${usage.utilization * 100}%`;
  return el(`span.meter.${toneOf(usage)}`, el("span", level), el("b", formatPercent(usage.utilization)));
}

/**
 * The primary range's addresses in use over time; null where the history is too short to draw.
 * @param {Subnet} subnet
 */
export function trend({ trend: samples, usage: [primary] }) {
  if (!samples || primary.total === null) return null;
  const [[since, availableThen], [until, availableNow]] = [samples[0], samples[samples.length - 1]];
  if (until <= since) return null;

  const growth = availableThen - availableNow;
  const change = growth === 0 ? "±0" : `${growth > 0 ? "+" : "−"}${formatCount(Math.abs(growth))}`;
  return el(
    `div.trend.${toneOf(primary)}`,
    sparkline(samples, until - since, primary.total),
    el("small", `${change} in ${formatDuration(until - since)}`),
  );
}

/**
 * @param {Sample[]} samples
 * @param {number} duration
 * @param {number} total
 */
function sparkline(samples, duration, total) {
  const { width, height } = SPARKLINE;
  const levels = samples.map(([, available]) => available);
  const [least, most] = [Math.min(...levels), Math.max(...levels)];
  const span = Math.max(most - least, total * SPARKLINE_MIN_SPAN, 1);
  // The y axis points down, so plotting what is available draws what is used.
  const points = samples.map(([time, available]) => {
    const x = ((time - samples[0][0]) / duration) * width;
    const y = (0.5 + (available - (least + most) / 2) / span) * height;
    return `${x.toFixed(1)},${y.toFixed(1)}`;
  });
  const chart = svgEl("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": true });
  chart.append(
    svgEl("polygon", { points: `0,${height} ${points.join(" ")} ${width},${height}` }),
    svgEl("polyline", { points: points.join(" ") }),
  );
  return chart;
}
