// A grid that holds elements only for the rows in view, so that its cost does not grow with its length.
// A row that scrolls out is filled again for one that scrolls in, and the rows between them are not touched.

import { el, present, withAttributes } from "./dom.js";

/** @import {Child} from "./dom.js" */

/** Rows drawn beyond each edge, to cover a fast scroll until the next frame. */
const OVERSCAN = 6;

/** @template T */
export class VirtualGrid {
  /** @type {T[]} */
  #items = [];
  /** @type {HTMLElement[]} In order, for the items from `#first` on. */
  #rows = [];
  #first = 0;
  /** The row that the keyboard is on. The focus stays on the grid, because rows come and go. */
  #cursor = 0;
  /** Measured when a size changes, since measuring while scrolling forces a layout. */
  #rowHeight = 0;
  #height = 0;
  #rowsInView = 0;
  #showsAll = false;

  /**
   * @param {object} parts
   * @param {HTMLElement} parts.grid scrolls
   * @param {HTMLElement} parts.head is as tall as a row
   * @param {HTMLElement} parts.body
   * @param {{id: string, cell: (item: T) => Child[]}[]} parts.columns
   * @param {(item: T) => void} parts.open
   */
  constructor(parts) {
    this.parts = parts;
    parts.grid.addEventListener("scroll", () => {
      this.#keepCursorInView();
      this.#draw();
    });
    parts.grid.addEventListener("keydown", (event) => this.#onKey(event));
    const onResize = () => {
      if (!this.#showsAll) this.#layOut();
    };
    new ResizeObserver(onResize).observe(parts.head);
    addEventListener("resize", onResize);
  }

  /**
   * @param {T[]} items
   * @param {boolean} all whether to draw every row, as for paper
   */
  show(items, all) {
    this.#items = items;
    this.#showsAll = all;
    this.#cursor = this.#clamp(this.#cursor);
    this.parts.grid.ariaRowCount = String(items.length + 1);
    this.#layOut();
  }

  rewind() {
    this.#cursor = 0;
    this.parts.grid.scrollTop = 0;
  }

  /** @param {number} index */
  #clamp(index) {
    return Math.max(0, Math.min(index, this.#items.length - 1));
  }

  /** The keyboard goes on from where the wheel has led. */
  #keepCursorInView() {
    if (this.#rowHeight === 0) return;
    const top = Math.round(this.parts.grid.scrollTop / this.#rowHeight);
    const bottom = Math.round((this.parts.grid.scrollTop + this.#height) / this.#rowHeight) - 2;
    this.#cursor = this.#clamp(Math.max(top, Math.min(this.#cursor, bottom)));
  }

  #layOut() {
    const { grid, head, body } = this.parts;
    this.#rowHeight = head.getBoundingClientRect().height;
    if (this.#rowHeight === 0) return;
    body.style.height = `${this.#items.length * this.#rowHeight}px`;
    this.#height = grid.clientHeight;
    this.#rowsInView = Math.floor(this.#height / this.#rowHeight) - 1;
    this.#draw(true);
  }

  /** @param {boolean} [refill] whether the rows that stay in view are out of date too */
  #draw(refill = false) {
    if (this.#rowHeight === 0) return;
    const [first, end] = this.#wantedRange();
    const isKept = (/** @type {number} */ index) => !refill && index >= first && index < end;
    const spare = this.#rows.filter((_, i) => !isKept(this.#first + i));
    const firstKept = this.#rows.find((_, i) => isKept(this.#first + i)) ?? null;

    const rows = [];
    for (let index = first; index < end; index++) {
      let row = refill ? undefined : this.#rows[index - this.#first];
      if (!row) {
        row = spare.pop() ?? this.#newRow();
        this.#fillRow(row, index);
        // The document keeps the order of the screen, for readers and for selecting text.
        this.parts.body.insertBefore(row, index < this.#first ? firstKept : null);
      }
      rows.push(row);
    }
    for (const row of spare) row.remove();
    [this.#rows, this.#first] = [rows, first];
    this.#markCursor();
  }

  #wantedRange() {
    const total = this.#items.length;
    if (this.#showsAll) return [0, total];
    const count = Math.min(total, this.#rowsInView + 2 * OVERSCAN);
    const top = Math.floor(this.parts.grid.scrollTop / this.#rowHeight) - OVERSCAN + 1;
    const first = Math.max(0, Math.min(top, total - count));
    return [first, first + count];
  }

  #newRow() {
    const cells = this.parts.columns.map(({ id }) => withAttributes(el(`div.col-${id}`), { role: "gridcell" }));
    const row = withAttributes(el("div", ...cells), { role: "row" });
    row.addEventListener("click", () => {
      // Dragging over a range to copy it ends in a click too.
      if (getSelection()?.type === "Range") return;
      this.#moveTo(Number(row.dataset.index));
      this.parts.open(this.#items[this.#cursor]);
    });
    return row;
  }

  /**
   * @param {HTMLElement} row
   * @param {number} index
   */
  #fillRow(row, index) {
    row.id = `${this.parts.body.id}-${index}`;
    row.dataset.index = String(index);
    row.ariaRowIndex = String(index + 2);
    row.style.top = `${index * this.#rowHeight}px`;
    this.parts.columns.forEach(({ cell }, i) => {
      row.children[i].replaceChildren(...present(cell(this.#items[index])));
    });
  }

  #markCursor() {
    const current = this.#rows[this.#cursor - this.#first];
    for (const row of this.#rows) {
      if (row.ariaSelected !== String(row === current)) row.ariaSelected = String(row === current);
    }
    this.parts.grid.setAttribute("aria-activedescendant", current?.id ?? "");
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.target !== this.parts.grid || this.#items.length === 0) return;
    /** @type {Record<string, number>} */
    const steps = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -this.#rowsInView,
      PageDown: this.#rowsInView,
      Home: -Infinity,
      End: Infinity,
    };
    if (event.key === "Enter") this.parts.open(this.#items[this.#cursor]);
    else if (event.key in steps) this.#moveTo(this.#cursor + steps[event.key]);
    else return;
    event.preventDefault();
  }

  /** @param {number} index */
  #moveTo(index) {
    const { grid } = this.parts;
    this.#cursor = this.#clamp(index);
    const atTop = this.#cursor * this.#rowHeight;
    const atBottom = atTop + 2 * this.#rowHeight - grid.clientHeight;
    grid.scrollTop = Math.min(atTop, Math.max(atBottom, grid.scrollTop));
    this.#draw();
  }
}
