// The top of the page: whose estate this is, the search box, the cloud switch, and what could not be read.

import { button, byId, fill, inputById, withAttributes } from "./dom.js";
import { cloudWords, dotted } from "./format.js";
import { navigate, view } from "./location.js";
import { store } from "./store.js";
import { isAllRead, notice } from "./widgets.js";

/** What the page lacks without each part of the document. */
const LOSSES = new Map([
  ["ledger", "Reservations, leases, maps and the findings about them"],
  ["plan", "Plan"],
  ["findings", "Findings"],
]);

export function startSearchBox() {
  const search = inputById("search");
  search.addEventListener("input", () => {
    // One step of Back leaves a search, however many keys it took.
    navigate({ q: search.value }, { replace: view.q !== "" && search.value !== "" });
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    search.focus();
    search.select();
  });
}

export function renderMasthead() {
  const { scope, sandbox } = store.dashboard;
  document.title = dotted(scope, "subnetctl");
  fill(byId("scope"), scope);
  byId("sandbox").hidden = !sandbox;
  byId("search").hidden = false;
  if (inputById("search").value !== view.q) inputById("search").value = view.q;
  renderCloudSwitch();
  renderNotices();
}

function renderCloudSwitch() {
  // A link may name a cloud that the scope has lost, and the reader has to see why the page is empty.
  const providers = new Set(["", ...store.dashboard.clouds.map(({ provider }) => provider), view.cloud]);
  byId("clouds").hidden = providers.size < 3 && !view.cloud;
  fill(byId("clouds"), ...[...providers].map(cloudButton));
}

/** @param {string} cloud */
function cloudButton(cloud) {
  const element = button(`cloud-${cloud || "all"}`, () => navigate({ cloud }), cloud ? cloudWords(cloud).name : "All");
  return withAttributes(element, { "aria-pressed": cloud === view.cloud });
}

function renderNotices() {
  // A plan that lacks its ledger gives the ledger's reason; say it once.
  const failures = Object.entries(store.dashboard.unavailable);
  const reasons = [...new Set(failures.map(([, reason]) => reason))].map((reason) => {
    const losses = failures.filter(([, other]) => other === reason).map(([part]) => LOSSES.get(part));
    return notice("warning", `Unavailable: ${losses.join("; ").toLowerCase()}.`, reason);
  });
  fill(
    byId("notices"),
    !isAllRead() && notice("warning", "Not every target could be read.", "Any rows known of them are marked stale."),
    ...reasons,
  );
}
