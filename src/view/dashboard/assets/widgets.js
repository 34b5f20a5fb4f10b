// Small parts that several panels share.

import { button, el, withAttributes } from "./dom.js";
import { nameOf } from "./format.js";
import { isInCloud, openDialog } from "./location.js";
import { findResource, store } from "./store.js";

/** @import {Child} from "./dom.js" */
/** @import {Part, Resource, Tags, Tone} from "./types.js" */

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function badge(tone, text) {
  return el(`span.badge.${tone}`, text);
}

/**
 * @param {Tone} tone
 * @param {string} headline
 * @param {...Child} details
 */
export function notice(tone, headline, ...details) {
  return el(`div.notice.${tone}`, el("b", headline), " ", ...details);
}

/**
 * @param {string} id
 * @param {() => void} onClick
 * @param {string} text
 */
export function link(id, onClick, text) {
  return withAttributes(button(id, onClick, text), { class: "link" });
}

/**
 * A resource's name, which opens its details if the inventory has it.
 * @param {string} context makes the button's id unique on the page
 * @param {string} id
 */
export function resourceLink(context, id) {
  if (!findResource(id)) return el("span", id);
  const element = link(`${context}:${id}`, () => openDialog({ resource: id }), nameOf(id));
  return withAttributes(element, { title: id.endsWith(nameOf(id)) ? id : `${nameOf(id)} (${id})` });
}

/** @param {Resource} resource */
export function ownerLabel({ owner, owner_by_rule: byRule, unowned }) {
  if (unowned) return badge("warning", "no owner");
  if (owner === null) return el("span.muted", "unknown");
  return byRule ? `${owner} (by rule)` : owner;
}

/** @param {string[]} texts */
export function chips(texts) {
  return texts.length > 0 && el("p.chips", ...texts.map((text) => el("code", text)));
}

/** @param {Tags} tags */
export function tagChips(tags) {
  return chips(Object.entries(tags).map(([key, value]) => `${key} = ${value}`));
}

/** Whether every target of the chosen cloud was read. */
export function isAllRead() {
  return store.dashboard.targets.every((target) => target.status === "ok" || !isInCloud(target));
}

/**
 * What an empty panel says. Without what it rests on, it must not sound like good news.
 * @param {string} message
 * @param {Part} [part]
 */
export function emptyText(message, part) {
  const reason = part && store.dashboard.unavailable[part];
  if (reason) return `Unavailable: ${reason}`;
  return isAllRead() ? message : `${message} Not every target could be read.`;
}

/** Gives whatever is cut off with an ellipsis its whole text as a tooltip, when the pointer comes to it. */
export function startTooltips() {
  document.addEventListener("pointerover", ({ target }) => {
    const element = target instanceof Element && target.closest("[role=gridcell], .clipped");
    if (!(element instanceof HTMLElement)) return;
    if (element.scrollWidth > element.clientWidth) element.title = element.textContent ?? "";
    else element.removeAttribute("title");
  });
}
