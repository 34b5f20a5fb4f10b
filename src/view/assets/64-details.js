// The dialog that tells all that is known of one resource.

const detailsDialog = /** @type {HTMLDialogElement} */ (byId("details"));

function startDetails() {
  byId("details-close").addEventListener("click", () => detailsDialog.close());
  detailsDialog.addEventListener("mousedown", (event) => {
    const { left, right } = detailsDialog.getBoundingClientRect();
    const onBackdrop = event.clientX < left || event.clientX > right;
    if (onBackdrop) detailsDialog.close();
  });
}

/**
 * @param {string} title
 * @param {...Child} content
 */
function openDialog(title, ...content) {
  fill(byId("details-title"), title);
  byId("details-body").replaceChildren(...present(content));
  const openerId = document.activeElement?.id ?? "";
  // The browser would return the focus by itself, but a refresh may replace the opener in the meantime.
  detailsDialog.onclose = () => document.getElementById(openerId)?.focus({ preventScroll: true });
  detailsDialog.showModal();
}

/** @param {string} id */
function showDetails(id) {
  const resource = findResource(id);
  if (!resource) return;
  const subnet = state.subnets.get(id);
  const words = cloudWords(resource.provider);
  const tags = resource.tags && Object.entries(resource.tags).map(([key, value]) => `${key} = ${value}`);
  /** @type {[string, Child][]} */
  const facts = [
    ["Id", el("code", id)],
    [`${words.name} ${words.account}`, resource.account],
    ["Location", subnet?.zone ?? resource.region],
    ["Ranges", chips(resource.cidrs)],
    ...(subnet ? subnetFacts(subnet) : []),
    ["Owner", ownerLabel(resource)],
    ["Managed", yesOrNo(resource.managed)],
    ["Tool", dotted(resource.managed_by?.tool, resource.managed_by?.address, resource.managed_by?.source)],
    ["Tags", tags ? chips(tags) || "none" : "unknown"],
  ];
  openDialog(
    displayName(resource),
    resource.stale && notice("warning", "Stale.", "Its target could not be read; this is what was last known."),
    el("dl", ...facts.flatMap(([term, value]) => (value ? [el("dt", term), el("dd", value)] : []))),
  );
}

/**
 * @param {Subnet} subnet
 * @returns {[string, Child][]}
 */
function subnetFacts(subnet) {
  return [
    [cloudWords(subnet.provider).network, nameOf(subnet.network_id)],
    ["Used", meter(subnet.utilization)],
    ["Free addresses", `${formatCount(subnet.available_ips)} of ${formatCount(subnet.total_ips)}`],
    ["Trend", trend(subnet)],
    ["Public", yesOrNo(subnet.public)],
    ["Route table", subnet.route_table && el("code", subnet.route_table)],
    ["Missing tags", chips(subnet.missing_tags ?? [])],
  ];
}

/** @param {boolean | null} answer */
function yesOrNo(answer) {
  if (answer === null) return "unknown";
  return answer ? "yes" : "no";
}
