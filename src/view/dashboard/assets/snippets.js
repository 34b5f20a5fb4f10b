// Blocks for the scope file. The page sends nothing: a block is copied, and arrives by pull request.

import { byId, fill } from "./dom.js";

/**
 * A JSON string is a TOML one, except that TOML allows neither a bare DEL nor half a surrogate pair.
 * @param {string} text
 */
export function tomlString(text) {
  return JSON.stringify(text.replace(/\p{Surrogate}/gu, "\ufffd")).replaceAll("\x7f", "\\u007f");
}

/** A form of index.html that writes a block, with the ids `NAME-form`, `-block`, `-status` and `-copy`. */
export class SnippetForm {
  /** @type {string | null} */
  #fault = null;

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
      if (this.#fault === null) void this.#copy();
    });
  }

  /**
   * @param {string[]} lines
   * @param {string | null} fault why the block cannot be used as it is
   * @param {string} [advice] what to know before it is pasted
   */
  show(lines, fault, advice = "Paste it into the scope file.") {
    this.#fault = fault;
    this.block.hidden = lines.length === 0;
    fill(this.block, lines.map((line) => `${line}\n`).join(""));
    fill(this.status, fault ?? advice);
    this.status.className = fault === null ? "muted" : "error";
    this.copyButton.ariaDisabled = String(fault !== null);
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
