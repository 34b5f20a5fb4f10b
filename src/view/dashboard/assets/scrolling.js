// Where the reader is on the page.

import { byId } from "./dom.js";
import { recall, remember } from "./storage.js";

const PLACE_KEY = "subnetctl.place";

/** Whatever is scrolled to stops below the alerts, which stick to the top. */
export function keepClearOfAlerts() {
  const alerts = byId("alerts");
  const measure = () => document.documentElement.style.setProperty("--alerts", `${alerts.offsetHeight}px`);
  new ResizeObserver(measure).observe(alerts);
}

/** For after the first drawing. A browser tries this itself, but while the live page is still empty. */
export function returnToPlace() {
  const table = byId("subnet-table");
  const [visit] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const [page, rows, url] = recall("sessionStorage", PLACE_KEY)?.split(" ") ?? [];
  if (visit?.type !== "navigate" && url === location.href) {
    scrollTo(0, Number(page));
    table.scrollTop = Number(rows);
  }
  const save = () => remember("sessionStorage", PLACE_KEY, `${scrollY} ${table.scrollTop} ${location.href}`);
  addEventListener("pagehide", save);
}
