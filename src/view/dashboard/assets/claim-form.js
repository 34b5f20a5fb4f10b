// The form, under a map, that finds the first free block of a size and writes a claim for it.
// Which claims it offers, and what stands in their way, is the planner's word.

import { byId, fill, inputById } from "./dom.js";
import { dotted } from "./format.js";
import { navigate, view } from "./location.js";
import { SnippetForm, tomlEntry, tomlKey, tomlString } from "./snippets.js";
import { findCloud, findMap, store } from "./store.js";
import { newValueAdvice, readTagFields } from "./tag-fields.js";

/** @import {AddressMap, Cloud, Offer} from "./types.js" */

const NAME_HOLDERS = {
  scope_file: "The scope file has a claim of this name.",
  terraform: "Terraform has a claim of this name.",
  ledger: "The ledger knows this name as another claim’s.",
};

const sizes = /** @type {HTMLSelectElement} */ (byId("claim-size"));
const places = /** @type {HTMLSelectElement} */ (byId("claim-place"));

const form = new SnippetForm("claim", () => {
  navigate({ size: sizes.value }, { replace: true });
  const map = findMap(view.map);
  if (map) renderClaimForm(map);
});

/** The name in the last block that could be copied. If the scope file comes to have it, it was pasted. */
let offeredName = "";

export function resetClaimForm() {
  form.form.reset();
  offeredName = "";
}

/** @param {AddressMap} map */
export function renderClaimForm(map) {
  form.form.hidden = map.offers.length === 0;
  if (form.form.hidden) return;
  const offer = chosenOffer(map);
  const length = chosenLength(map, offer);
  const cidr = offer.first_free[length];
  fill(byId("claim-found"), cidr ?? "none");

  const { env, ...keys } = offer.keys;
  if (env || inputById("claim-env").disabled) inputById("claim-env").value = env ?? "";
  inputById("claim-env").disabled = Boolean(env);
  const cloud = findCloud(offer.provider);
  const tags = readTagFields("claim", offer.required_tags, cloud);
  const name = inputById("claim-name").value.trim() || "new";

  if (name === offeredName && holderOf(name) === "scope_file") {
    form.confirm(`claims.${name}`, `claims.${name} is in the scope file now.`);
  } else if (offer.obstacle) {
    form.refuse(`A claim here would be blocked: ${offer.obstacle}.`);
  } else if (cidr === null) {
    form.refuse(`No /${length} is free.`);
  } else {
    const place = Object.entries(keys).map(tomlEntry);
    const lines = [`[claims.${tomlKey(name)}]`, ...place, `cidrs = [${tomlString(cidr)}]`, ...tags.lines];
    const fault = nameFault(name, offer, cloud) ?? tags.refusal;
    offeredName = fault ? "" : name;
    form.offer(lines, fault, [
      map.doubt && "This block may be taken, since not everything is known.",
      tags.warning,
      newValueAdvice(inputById("claim-owner").value.trim(), cloud),
    ]);
  }
}

/** @param {AddressMap} map */
function chosenOffer({ id, offers }) {
  const labels = offers.map(({ keys }) => dotted(...Object.values(keys).filter((value) => value !== id)));
  const chosen = Math.max(0, labels.indexOf(places.value));
  fill(places, ...labels.map((label) => new Option(label, label)));
  places.selectedIndex = chosen;
  byId("claim-place-field").hidden = labels[0] === "";
  return offers[chosen];
}

/**
 * @param {AddressMap} map
 * @param {Offer} offer
 */
function chosenLength({ kind }, offer) {
  const lengths = Object.keys(offer.first_free);
  const usual = (kind === "pool" ? ["16", "20", "56"] : ["24"]).filter((it) => offer.first_free[it]);
  const length = [view.size, ...usual].find((it) => lengths.includes(it)) ?? lengths[lengths.length - 1];
  fill(sizes, ...lengths.map((it) => new Option(`/${it}`, it)));
  sizes.value = length;
  return length;
}

/** @param {string} name */
function holderOf(name) {
  const names = store.dashboard.claim_names;
  return Object.hasOwn(names, name) ? names[name] : null;
}

/**
 * @param {string} name
 * @param {Offer} offer
 * @param {Cloud} [cloud]
 */
function nameFault(name, { taken_names: list }, cloud) {
  const rules = [store.dashboard.claim_name_rule, cloud?.subnet_name_rule];
  const broken = rules.find((rule) => rule && !new RegExp(rule.pattern).test(name));
  if (broken) return `${broken.refusal.replace("{name}", () => name)}.`;
  const holder = holderOf(name);
  if (holder) return `${NAME_HOLDERS[holder]} Choose another.`;
  const fold = (/** @type {string} */ text) => (cloud?.ignores_case ? text.toLowerCase() : text);
  const taken = list === null ? [] : store.dashboard.subnet_names[list];
  return taken.some((other) => fold(other) === fold(name)) ? "A subnet here has this name. Choose another." : null;
}
