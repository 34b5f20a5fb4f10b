// The one dialog. The URL says what it shows, and each new document draws that again.

import { byId, fill } from "./dom.js";
import { renderImportForm, resetImportForm } from "./import-form.js";
import { NO_DIALOG, navigate, view } from "./location.js";
import { renderMapDetails, resetMapDetails } from "./map-details.js";
import { renderResourceDetails } from "./resource-details.js";
import { emptyText } from "./widgets.js";

/** @import {View} from "./location.js" */

/** @type {{key: keyof View, id: string, render: () => string | null, reset?: () => void}[]} */
const PANES = [
  { key: "import", id: "import-form", render: renderImportForm, reset: resetImportForm },
  { key: "resource", id: "resource-details", render: renderResourceDetails },
  { key: "map", id: "map-details", render: renderMapDetails, reset: resetMapDetails },
];

const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));

/** What is open, so that a refresh keeps what was typed and another subject does not. */
let shown = "";
let openerId = "";
let wasClicked = false;

export function startDialog() {
  const close = () => navigate(NO_DIALOG);
  byId("dialog-close").addEventListener("click", close);
  dialog.addEventListener("cancel", close);
  // A browser may close it without asking, and so does the question for the token.
  dialog.addEventListener("close", () => {
    if (shown !== "" && !dialog.open) close();
  });
  for (const type of /** @type {const} */ (["mousedown", "click"])) {
    dialog.addEventListener(type, ignoreRestOfOpeningClick, { capture: true });
  }
  dialog.addEventListener("mousedown", ({ clientX: x, clientY: y, target }) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    if (target === dialog && (x < left || x > right || y < top || y > bottom)) close();
  });
}

/**
 * The second half of a double click lands on the dialog that the first half has opened.
 * @param {MouseEvent} event
 */
function ignoreRestOfOpeningClick(event) {
  wasClicked ||= event.detail === 1;
  if (wasClicked || event.detail === 0) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

export function renderDialog() {
  const pane = PANES.find(({ key }) => view[key]);
  if (!pane) {
    closeDialog();
    return;
  }
  const subject = `${pane.key}=${view[pane.key]}`;
  const isNew = subject !== shown;
  shown = subject;
  if (isNew) pane.reset?.();

  const title = pane.render();
  fill(byId("dialog-title"), title ?? "Not found");
  for (const { id } of PANES) byId(id).hidden = title === null || id !== pane.id;
  fill(byId("dialog-missing"), emptyText(`There is no ${view[pane.key]}.`, pane.key === "map" ? "ledger" : undefined));
  byId("dialog-missing").hidden = title !== null;

  if (!dialog.open) {
    openerId = document.activeElement?.id ?? "";
    wasClicked = false;
    dialog.showModal();
  }
  if (isNew) {
    byId("dialog-body").scrollTop = 0;
    byId(pane.key === "import" && title ? "import-owner" : "dialog-close").focus();
  }
}

function closeDialog() {
  if (shown === "") return;
  shown = "";
  dialog.close();
  // The browser would return the focus by itself, but a refresh may have replaced the opener.
  document.getElementById(openerId)?.focus({ preventScroll: true });
}
