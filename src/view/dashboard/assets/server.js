// Following the server, behind a bearer token if it wants one.
//
// The page asks for the small status all the time, and for the document when the status names a new revision. A
// stream would hold a connection for each tab, and a browser gives a host only six.

import { byId, inputById } from "./dom.js";
import { recall, remember } from "./storage.js";
import { receive, store } from "./store.js";

/** @import {Status} from "./types.js" */

const POLL_MS = 1_500;
const STATUS_TIMEOUT_MS = 4_000;
const DOCUMENT_TIMEOUT_MS = 120_000;
const READ_ERROR_MS = 8_000;
const TOKEN_KEY = "subnetctl.token";

class Refusal extends Error {}

let bearerToken = recall("sessionStorage", TOKEN_KEY);
let isFetchingDocument = false;

/** Ends the pause before the next question for the status. */
let wake = () => {};

/**
 * @param {object} listeners
 * @param {() => void} listeners.onStatus
 * @param {() => void} listeners.onDocument
 */
export async function followServer({ onStatus, onDocument }) {
  byId("read-now").addEventListener("click", () => void readNow());
  document.addEventListener("visibilitychange", () => {
    if (document.hidden) return;
    // A browser slows or freezes a hidden tab, so the last status may be old.
    store.status = null;
    onStatus();
    wake();
  });

  for (;;) {
    await fetchStatus(onStatus);
    const revision = store.status?.revision;
    const isWanted = !store.disconnected && !isFetchingDocument && !(document.hidden && store.loaded);
    if (revision && revision !== store.revision && isWanted) {
      // Not awaited: a server can hang in the middle of a long download too.
      void fetchDocument(revision).then((isNew) => (isNew ? onDocument() : onStatus()));
    }
    // In a task of its own, so that a fault in drawing does not end the loop.
    queueMicrotask(onStatus);
    await new Promise((resume) => {
      wake = () => resume(null);
      setTimeout(resume, POLL_MS);
    });
  }
}

/**
 * @param {string} path
 * @param {number} timeout
 * @param {string} [method]
 */
function request(path, timeout, method = "GET") {
  return fetch(`api/${path}`, {
    method,
    cache: "no-cache",
    headers: bearerToken ? { Authorization: `Bearer ${bearerToken}` } : {},
    signal: AbortSignal.timeout(timeout),
  });
}

/** @param {() => void} onStatus */
async function fetchStatus(onStatus) {
  try {
    let response = await request("status", STATUS_TIMEOUT_MS);
    while (response.status === 401) {
      // Nothing more is heard from the server until somebody gives a token.
      store.status = null;
      queueMicrotask(onStatus);
      await askForToken();
      response = await request("status", STATUS_TIMEOUT_MS);
    }
    requireOk(response);
    /** @type {Status} */
    const status = await response.json();
    store.status = status;
    store.clockOffset = Date.parse(status.now) - Date.now();
    if (store.disconnected || Date.now() > (store.readError?.until ?? 0)) store.readError = null;
    store.disconnected = false;
  } catch {
    store.disconnected = true;
  }
}

/**
 * Gives whether it came. It may be newer than `revision`, which then only costs another fetch.
 * @param {string} revision
 */
async function fetchDocument(revision) {
  isFetchingDocument = true;
  try {
    const response = await request("dashboard", DOCUMENT_TIMEOUT_MS);
    requireOk(response);
    receive(await response.json());
    store.revision = revision;
    store.fetchError = null;
    return true;
  } catch (error) {
    store.fetchError = inWords(error);
    return false;
  } finally {
    isFetchingDocument = false;
  }
}

async function readNow() {
  try {
    const response = await request("read", STATUS_TIMEOUT_MS, "POST");
    // With 429, somebody else has just asked, and the status says for how long that holds.
    if (response.status !== 429) requireOk(response);
    store.readError = null;
  } catch (error) {
    store.readError = { why: inWords(error), until: Date.now() + READ_ERROR_MS };
  }
  wake();
}

/** @param {Response} response */
function requireOk({ ok, status }) {
  if (!ok) throw new Refusal(`It answered with HTTP ${status}.`);
}

/** @param {unknown} error */
function inWords(error) {
  return error instanceof Refusal ? error.message : "No whole answer came.";
}

async function askForToken() {
  const [form, input] = [byId("token-form"), inputById("token")];
  byId("token-refused").hidden = bearerToken === null;
  form.hidden = false;
  /** @type {HTMLDialogElement} */ (byId("dialog")).close();
  input.focus();

  await new Promise((submitted) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      submitted(event);
    };
  });
  bearerToken = input.value.trim();
  remember("sessionStorage", TOKEN_KEY, bearerToken);
  input.value = "";
  form.hidden = true;
}
