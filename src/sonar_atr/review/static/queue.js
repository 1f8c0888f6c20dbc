// The list of contacts, best first. Only the rows in sight are in the page.

import { $, element } from "./dom.js";

const ROW_PX = 28;

export class Queue {
  rows = [];
  byId = new Map();
  listed = [];
  selected = null;

  constructor(onPick) {
    $("queue").onscroll = () => this.#draw();
    new ResizeObserver(() => this.#draw()).observe($("queue"));
    $("queue").onpointerdown = ({ target }) => {
      const row = target.closest("[data-id]");
      if (row) onPick(+row.dataset.id);
    };
    $("filter").onchange = () => {
      const selected = this.selected;
      this.selected = null;
      this.#list();
      onPick(this.listed.some((row) => row.id === selected) ? selected : this.listed[0]?.id ?? null);
    };
  }

  load(rows) {
    this.rows = rows;
    this.byId = new Map(rows.map((row) => [row.id, row]));
    this.#list();
  }

  /** Change or add a contact's row, or remove it if `row` is null. */
  update(id, row) {
    const others = this.rows.filter((other) => other.id !== id);
    this.load(row ? [...others, row].sort((a, b) => b.score - a.score || a.id - b.id) : others);
  }

  select(id) {
    this.selected = id;
    this.#list();
    const top = this.#index() * ROW_PX;
    const view = $("queue");
    const lowest = top + 4 * ROW_PX - view.clientHeight;
    if (top >= 0) view.scrollTop = Math.min(Math.max(view.scrollTop, lowest), top - 2 * ROW_PX);
  }

  /** The id so many rows from the selected one, stopping at the ends. */
  step(rows) {
    return this.listed[Math.min(Math.max(this.#index() + rows, 0), this.listed.length - 1)]?.id;
  }

  /** The ids that follow a decision: the next unreviewed ones, or in a list of reviewed ones the next. */
  upcoming(count) {
    const at = this.#index();
    const rest = [...this.listed.slice(at + 1), ...this.listed.slice(0, Math.max(at, 0))];
    const wanted = $("filter").value || "unreviewed";
    return rest.filter((row) => row.status === wanted).slice(0, count).map((row) => row.id);
  }

  #index() {
    return this.listed.findIndex((row) => row.id === this.selected);
  }

  #list() {
    const wanted = $("filter").value;
    this.listed = this.rows.filter((row) => !wanted || row.status === wanted || row.id === this.selected);
    $("queue-rows").style.height = `${this.listed.length * ROW_PX}px`;
    const counts = { unreviewed: 0, confirmed: 0, rejected: 0 };
    for (const row of this.rows) counts[row.status]++;
    Object.assign($("reviewed"), { max: this.rows.length || 1, value: counts.confirmed + counts.rejected });
    $("counts").textContent =
      `${counts.unreviewed} to review · ${counts.confirmed} confirmed · ${counts.rejected} rejected`;
    this.#draw();
  }

  #draw() {
    const first = Math.max(0, Math.floor($("queue").scrollTop / ROW_PX) - 4);
    const shown = this.listed.slice(first, first + Math.ceil($("queue").clientHeight / ROW_PX) + 8);
    $("queue-rows").replaceChildren(...shown.map((row, i) => {
      const line = element(
        "div",
        { className: row.status, role: "option", ariaSelected: row.id === this.selected },
        element("span", { className: "muted" }, row.id),
        element("span", {}, row.label),
        element("span", { className: "muted" }, row.score.toFixed(2)),
      );
      line.dataset.id = row.id;
      line.style.top = `${(first + i) * ROW_PX}px`;
      return line;
    }));
  }
}
