// Blocks for the scope file. The page sends nothing: a block is copied, and arrives by pull request.

import { byId, fill, present } from "./dom.js";
import { store } from "./store.js";

/**
 * A JSON string is a TOML one, except that TOML allows neither a bare DEL nor half a surrogate pair.
 * @param {string} text
 */
export function tomlString(text) {
  return JSON.stringify(text.replace(/\p{Surrogate}/gu, "\ufffd")).replaceAll("\x7f", "\\u007f");
}

/** @param {string} key */
export function tomlKey(key) {
  return /^[\w-]+$/.test(key) ? key : tomlString(key);
}

/** @param {string[]} entry */
export function tomlEntry([key, value]) {
  return `${key} = ${tomlString(value)}`;
}

/** A form of index.html that writes a block, with the ids `NAME-form`, `-block`, `-status` and `-copy`. */
export class SnippetForm {
  #canCopy = false;

  /**
   * @param {string} name
   * @param {() => void} onInput
   */
  constructor(name, onInput) {
    this.form = /** @type {HTMLFormElement} */ (byId(`${name}-form`));
    this.block = byId(`${name}-block`);
    this.status = byId(`${name}-status`);
    this.copyButton = byId(`${name}-copy`);
    this.form.addEventListener("input", onInput);
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.#canCopy) void this.#copy();
    });
  }

  /**
   * @param {string[]} lines
   * @param {string | null | undefined} fault why the block cannot be used as it is
   * @param {(string | false | null | undefined)[]} advice what to know before it is pasted
   */
  offer(lines, fault, advice) {
    const warning = present(advice).join(" ");
    if (fault) this.#show(lines, "error", fault);
    else this.#show(lines, warning ? "warning" : "muted", warning || "Paste it into the scope file.");
  }

  /** @param {string} reason why there is no block */
  refuse(reason) {
    this.#show([], "error", reason);
  }

  /**
   * Says that the scope file has the block, and what the plan makes of it.
   * @param {string} subject
   * @param {string} text
   */
  confirm(subject, text) {
    const { blocked, actions } = store.dashboard.plan;
    const notice = blocked.find((it) => it.subject === subject);
    const isPending = actions.some((it) => it.subject === subject);
    if (notice) this.#show([], "error", `${text} It is blocked: ${notice.message}.`);
    else this.#show([], "ok", isPending ? `${text} It waits for subnetctl apply.` : text);
  }

  /**
   * @param {string[]} lines
   * @param {string} look
   * @param {string} status
   */
  #show(lines, look, status) {
    this.#canCopy = lines.length > 0 && look !== "error";
    this.block.hidden = lines.length === 0;
    fill(this.block, lines.map((line) => `${line}\n`).join(""));
    fill(this.status, status);
    this.status.className = look;
    this.copyButton.ariaDisabled = String(!this.#canCopy);
  }

  async #copy() {
    try {
      await navigator.clipboard.writeText(this.block.textContent ?? "");
      fill(this.status, "Copied. Paste it into the scope file.");
    } catch {
      // A page served over plain HTTP has no clipboard.
      getSelection()?.selectAllChildren(this.block);
      fill(this.status, "Selected. Copy it with Ctrl+C or ⌘C.");
    }
  }
}
