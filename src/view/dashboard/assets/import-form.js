// The form, in the dialog, that writes an [[imports]] block for one resource.

import { button, byId, el, fill, inputById, withAttributes } from "./dom.js";
import { cloudWords, displayName, dotted, formatAccount } from "./format.js";
import { openDialog, view } from "./location.js";
import { SnippetForm, tomlString } from "./snippets.js";
import { findResource, store } from "./store.js";

/** @import {Cloud, Resource} from "./types.js" */

/** Browsers grow slow with more suggestions than this. */
const SUGGESTED_OWNERS = 500;

/** What a value can be created as, where values are created before they are used. */
const PLAIN_VALUE = /^[a-z\d]([\w.-]*[a-z\d])?$/i;

const form = new SnippetForm("import", renderImportForm);

/**
 * Absent where an import could only be blocked, or is in the scope file already.
 * @param {string} context makes the button's id unique on the page
 * @param {Resource} resource
 */
export function importButton(context, resource) {
  if (obstacle(resource)) return null;
  const { id } = resource;
  const element = button(`${context}-import:${id}`, () => openDialog({ import: id }), "Import");
  return withAttributes(element, { "aria-label": `Import ${displayName(resource)}` });
}

export function resetImportForm() {
  form.form.reset();
}

/** Gives the dialog's title, or null if there is no such resource. */
export function renderImportForm() {
  const resource = findResource(view.import);
  const cloud = store.dashboard.clouds.find(({ provider }) => provider === resource?.provider);
  if (!resource || !cloud) return null;
  fill(byId("import-place"), dotted(resource.cidrs.join(", "), formatAccount(resource), resource.region));
  fill(byId("known-owners"), ...cloud.owners.slice(0, SUGGESTED_OWNERS).map((owner) => el("option", owner)));
  inputById("import-env").disabled = resource.fixed?.includes("env") ?? false;
  inputById("import-env").placeholder = resource.env ?? "";

  const [owner, env, requester] = ["owner", "env", "requested-by"].map((id) => inputById(`import-${id}`).value.trim());
  const entries = Object.entries({ resource: resource.id, owner, env, requested_by: requester });
  const lines = entries.filter(([, value]) => value).map(([key, value]) => `${key} = ${tomlString(value)}`);
  const blocked = obstacle(resource);
  if (blocked) form.show([], blocked);
  else if (!owner) form.show([], "Name the owner.");
  else form.show(["[[imports]]", ...lines], refusal(cloud, resource, owner, env), advice(cloud, resource, owner));
  return `Import ${displayName(resource)}`;
}

/**
 * Why no import can give it an owner.
 * @param {Resource} resource
 */
function obstacle({ owner_set_by: setter, tags, fixed, provider }) {
  if (setter) return `The scope file sets its owner already, in ${setter}.`;
  if (tags === null) return "Its tags could not be read.";
  return fixed?.includes("owner") ? `On ${cloudWords(provider).name}, its owner is changed only by hand.` : null;
}

/**
 * Why the cloud would not take these values, by the limits that the document gives.
 * @param {Cloud} cloud
 * @param {Resource} resource
 * @param {string} owner
 * @param {string} env
 */
function refusal(cloud, { entry_room: room }, owner, env) {
  const { name } = cloudWords(cloud.provider);
  for (const value of [owner, env].filter(Boolean)) {
    if (/\p{Cc}/u.test(value)) return "A value cannot hold a tab or another control character.";
    if ([...value].length > cloud.max_value_length) {
      return `${name} refuses a value of more than ${cloud.max_value_length} characters.`;
    }
    if (cloud.predefines_values && !PLAIN_VALUE.test(value) && !cloud.owners.includes(value)) {
      return `${name} refuses “${value}”: a value is letters and digits, with - _ or . inside.`;
    }
  }
  // In the network's tag, each of these takes three characters.
  const length = [...`${owner}${env}`.replace(/[%;=]/g, "%00")].length;
  if (room !== undefined && length > room) {
    return `${name} keeps all of this subnet’s tags in one value, which has room for ${room} more characters.`;
  }
  return null;
}

/**
 * @param {Cloud} cloud
 * @param {Resource} resource
 * @param {string} owner
 */
function advice(cloud, resource, owner) {
  if (cloud.predefines_values && !cloud.owners.includes(owner)) {
    return "Nothing has this tag value yet. If it has to be created first, subnetctl plan prints the command.";
  }
  if (resource.owner && resource.owner !== owner) return `This takes it from ${resource.owner}.`;
  return undefined;
}
