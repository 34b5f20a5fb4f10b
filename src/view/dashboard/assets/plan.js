// What the next `subnetctl apply` would do, and what it could not.

import { el, present } from "./dom.js";
import { dotted, formatAccount, humanize, nameOf } from "./format.js";
import { isInCloud } from "./location.js";
import { PagedList } from "./paged-list.js";
import { searchable } from "./search.js";
import { store } from "./store.js";
import { badge, chips, emptyText } from "./widgets.js";

/** @import {Action, Notice, Tone} from "./types.js" */
/** @typedef {Notice & {tone: Tone, label: string}} Remark */

/** @type {Map<string, [Tone, string]>} */
const ACTION_BADGES = new Map([
  ["create_subnet", ["ok", "+ create"]],
  ["reserve", ["ok", "+ reserve"]],
  ["record", ["neutral", "+ record"]],
  ["attach_route_table", ["info", "~ attach"]],
  ["tag", ["info", "~ tag"]],
  ["release", ["warning", "− release"]],
]);

/** @type {PagedList<Action | Remark>} */
const list = new PagedList("plan", {
  pageSize: 5,
  row: (item) => ("kind" in item ? actionRow(item) : remarkRow(item)),
  describe: (item) => {
    if (!("kind" in item)) return searchable([], [item.label, item.subject, item.reason, item.message]);
    const { cidr, kind, subject, name, network_id: network, tags } = item;
    const values = Object.values(tags).map(({ after }) => after);
    const words = [kind, subject, name, network && nameOf(network), formatAccount(item), ...values];
    return searchable(present([cidr]), words);
  },
});

export function renderPlan() {
  const { actions, blocked, warnings } = store.dashboard.plan;
  /** @type {(notices: Notice[], tone: Tone, label: string) => Remark[]} */
  const marked = (notices, tone, label) => notices.map((notice) => ({ ...notice, tone, label }));
  const items = [...marked(blocked, "error", "blocked"), ...actions, ...marked(warnings, "warning", "warning")];
  list.show(items.filter(isInCloud), emptyText("Nothing to do.", "plan"));
}

/** @param {Action} action */
function actionRow(action) {
  const [tone, verb] = ACTION_BADGES.get(action.kind) ?? ["neutral", humanize(action.kind)];
  const name = action.name ?? (action.resource_id ? nameOf(action.resource_id) : action.subject);
  const network = action.network_id && `in ${nameOf(action.network_id)}`;
  const changes = Object.entries(action.tags).map(
    ([key, { before, after }]) => `${key} = ${before === null ? "" : `${before} → `}${after ?? ""}`,
  );
  return el(
    "li.entry",
    badge(tone, verb),
    el(
      "div",
      el("p.title", el("b", name), action.cidr && el("code", action.cidr)),
      el("small", dotted(action.subject, network, formatAccount(action), action.zone ?? action.region)),
      chips(changes),
    ),
  );
}

/** @param {Remark} remark */
function remarkRow({ tone, label, subject, reason, message }) {
  return el(
    "li.entry",
    badge(tone, label),
    el("div", el("p.title", el("b", subject), el("code.muted", reason)), el("p", message)),
  );
}
