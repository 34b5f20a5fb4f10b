// Any list can run to thousands of items, so each shows a page at a time, and can be searched once it has two.

import { button, byId, el, fill, withAttributes } from "./dom.js";
import { formatCount } from "./format.js";
import { isEmpty, matches, parseQuery } from "./search.js";
import { memoized, store } from "./store.js";

/** @import {Searchable} from "./search.js" */

/** @template {object} T */
export class PagedList {
  /** @type {T[]} */
  #items = [];
  #emptyText = "";
  #page = 0;
  #search = document.createElement("input");
  #body = el("div");

  /**
   * @param {string} name the list goes into the element whose id is `NAME-list`
   * @param {object} options
   * @param {number} options.pageSize
   * @param {(item: T, index: number) => HTMLElement} options.row
   * @param {(item: T) => Searchable} options.describe
   */
  constructor(name, { pageSize, row, describe }) {
    this.name = name;
    this.pageSize = pageSize;
    this.row = row;
    this.describe = memoized(describe);
    withAttributes(this.#search, {
      id: `${name}-filter`,
      class: "filter",
      type: "search",
      placeholder: "Filter this list",
      "aria-label": `Filter the ${name}`,
      autocomplete: "off",
      spellcheck: false,
    });
    this.#search.addEventListener("input", () => this.#turnTo(0));
    byId(`${name}-list`).append(this.#search, this.#body);
  }

  /**
   * Shows new items, staying on the reader's page if there still is one.
   * @param {T[]} items
   * @param {string} emptyText
   */
  show(items, emptyText) {
    this.#items = items;
    this.#emptyText = emptyText;
    this.#turnTo(this.#page);
  }

  /** Forgets the reader's page and filter, for items that have nothing to do with the last ones. */
  reset() {
    this.#search.value = "";
    this.#page = 0;
  }

  /** @param {number} page */
  #turnTo(page) {
    const query = parseQuery(this.#search.value);
    const found = isEmpty(query) ? this.#items : this.#items.filter((item) => matches(query, this.describe(item)));
    const total = found.length;
    this.#page = Math.max(0, Math.min(page, Math.ceil(total / this.pageSize) - 1));
    const start = store.printing ? 0 : this.#page * this.pageSize;
    const end = store.printing ? total : Math.min(start + this.pageSize, total);

    const rows = el("ul.rows");
    found.slice(start, end).forEach((item, i) => rows.append(this.row(item, start + i)));
    this.#search.hidden = this.#items.length <= this.pageSize && this.#search.value === "";
    fill(
      this.#body,
      total > 0 ? rows : el("p.empty", this.#items.length > 0 ? "Nothing in this list matches." : this.#emptyText),
      total > end - start &&
        el(
          "footer.pager",
          el("span", `${formatCount(start + 1)}–${formatCount(end)} of ${formatCount(total)}`),
          this.#stepButton("Previous", -1, start === 0),
          this.#stepButton("Next", 1, end === total),
        ),
    );
  }

  /**
   * @param {string} label
   * @param {number} step
   * @param {boolean} atEnd
   */
  #stepButton(label, step, atEnd) {
    const element = button(`${this.name}-${label.toLowerCase()}`, () => this.#turnTo(this.#page + step), label);
    // A button that is really disabled would drop the keyboard's focus on the last page.
    return withAttributes(element, { "aria-disabled": atEnd });
  }
}
