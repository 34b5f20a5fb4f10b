// Resources that nobody answers for, and what the auto-import policy makes of them.

/** @typedef {Place & {id: string, kind: string, decision?: Decision}} Unowned */

const unownedList = new PagedList(byId("unowned-list"), 5, unownedRow);

/** @type {Map<string, [Tone, string]>} */
const DECISION_BADGES = new Map([
  ["apply", ["ok", "will be tagged"]],
  ["dry_run", ["info", "dry run"]],
  ["skipped", ["neutral", "skipped"]],
  ["deferred", ["neutral", "deferred"]],
  ["no_owner", ["warning", "no owner"]],
]);

function renderUnowned() {
  unownedList.show(unownedResources(), emptyText("inventory", "Nothing is known to lack an owner."));
}

/**
 * With tags that could not be read, a resource may well have an owner.
 * @param {Resource} resource
 */
function lacksOwner({ owner, tags }) {
  return owner === null && tags !== null;
}

/** @param {Resource} resource */
function ownerLabel(resource) {
  if (resource.owner_source === "rule") return `${resource.owner} (by rule)`;
  return lacksOwner(resource) ? badge("warning", "no owner") : (resource.owner ?? el("span.muted", "unknown"));
}

/**
 * All that the policy looked at, then whatever else lacks an owner: everything, when the policy is off.
 * @returns {Unowned[]}
 */
function unownedResources() {
  const { inventory, plan } = state.documents;
  const decided = inCloud(plan?.decisions).map((decision) => ({ ...decision, id: decision.resource_id, decision }));
  const decidedIds = new Set(decided.map(({ id }) => id));
  /** @type {(kind: string, resources?: Resource[]) => Unowned[]} */
  const undecided = (kind, resources) =>
    inCloud(resources)
      .filter((resource) => lacksOwner(resource) && !decidedIds.has(resource.id))
      .map(({ id, provider, account, region }) => ({ id, kind, provider, account, region }));
  return [...decided, ...undecided("network", inventory?.networks), ...undecided("subnet", inventory?.subnets)];
}

/** @param {Unowned} unowned */
function unownedRow(unowned) {
  const { id, kind, decision } = unowned;
  const result = decision?.result ?? "no_owner";
  const [tone, verdict] = DECISION_BADGES.get(result) ?? ["neutral", humanize(result)];
  const noun = kind === "network" ? cloudWords(unowned.provider).network : kind;
  const principal = decision?.creator ?? state.documents.space?.creators?.[id];
  const creator = principal ? `Created by ${principal}` : "Creator unknown";
  const importButton = button(`import:${id}`, () => beginImport(id), "Import");
  return el(
    "li.entry",
    badge(tone, verdict),
    el(
      "div",
      el("p.title", resourceLink("unowned", id), el("code", findResource(id)?.cidrs.join(", "))),
      el("small", `${noun} in ${dotted(formatAccount(unowned), unowned.region)}`),
      Boolean(decision ?? principal) && el("p", dotted(creator, decision?.rule)),
      chips(Object.entries(decision?.tags ?? {}).map(([key, value]) => `${key} = ${value}`)),
    ),
    withAttributes(importButton, { "aria-label": `Import ${nameOf(id)}` }),
  );
}
