// Starts the page from the document inside it, as in a report, or else from the server.

import { renderAnswers, resetAnswers } from "./answers.js";
import { renderDialog, startDialog } from "./dialog.js";
import { byId } from "./dom.js";
import { renderEntries } from "./entries.js";
import { renderFindings } from "./findings.js";
import { renderFreshness } from "./freshness.js";
import { renderFullest } from "./fullest.js";
import { renderLeases } from "./leases.js";
import { followLocation, view } from "./location.js";
import { renderMaps } from "./maps.js";
import { renderMasthead, startSearchBox } from "./masthead.js";
import { renderPlan } from "./plan.js";
import { keepClearOfAlerts, returnToPlace } from "./scrolling.js";
import { followServer } from "./server.js";
import { receive, store } from "./store.js";
import { renderSubnetTable, rewindSubnetTable } from "./subnet-table.js";
import { renderTargets } from "./targets.js";
import { startTheme } from "./theme.js";
import { goToPanel, renderTiles } from "./tiles.js";
import { renderUnowned } from "./unowned.js";
import { startTooltips } from "./widgets.js";

/** @import {View} from "./location.js" */

function render() {
  if (!store.loaded) return;
  const isFirst = byId("dashboard").hidden;
  byId("dashboard").hidden = false;
  renderAges();
  renderMasthead();
  renderPanels();
  renderSearch();
  if (isFirst) returnToPlace();
  renderDialog();
}

/** The parts that change with the clock and the connection, even when the document does not. */
function renderAges() {
  renderFreshness();
  if (store.loaded) renderTargets();
}

function renderPanels() {
  renderTiles();
  renderMaps();
  renderFullest();
  renderFindings();
  renderPlan();
  renderTargets();
  renderUnowned();
  renderEntries();
  renderLeases();
}

function renderSearch() {
  renderAnswers();
  renderSubnetTable();
}

/**
 * Draws only what the change touches, since a large estate takes a while to filter and sort.
 * @param {View} before
 */
function onNavigation(before) {
  if (!store.loaded) return;
  renderMasthead();
  if (view.cloud !== before.cloud) renderPanels();
  if (view.q !== before.q) resetAnswers();
  if (view.cloud !== before.cloud || view.q !== before.q || view.sort !== before.sort) {
    rewindSubnetTable();
    renderSearch();
  }
  renderDialog();
}

/** @param {boolean} printing */
function setPrinting(printing) {
  store.printing = printing;
  render();
}

function main() {
  startTheme();
  startSearchBox();
  startDialog();
  startTooltips();
  keepClearOfAlerts();
  followLocation(onNavigation);
  byId("skip").addEventListener("click", () => goToPanel("subnets"));
  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));

  const embedded = JSON.parse(byId("data").textContent ?? "null");
  if (embedded) {
    receive(embedded);
    render();
  } else {
    store.live = true;
    renderFreshness();
    void followServer({ onStatus: renderAges, onDocument: render });
  }
}

main();
