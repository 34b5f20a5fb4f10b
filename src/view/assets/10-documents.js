// The numbered files are joined in name order into one script, so they share one scope and this directive.
// This one describes the parts of the JSON documents that the page reads. Null always means unknown.
"use strict";

/**
 * @typedef {{provider: string, account: string, region: string | null}} Place
 * @typedef {{provider: string | null, account: string | null, region: string | null}} MaybePlace
 * @typedef {Record<string, string>} Tags
 * @typedef {{scope: string | null, complete: boolean, sandbox: boolean}} Envelope
 */

/**
 * @typedef {Place & {status: string, error: string | null, synced_at: string | null}} Target
 * @typedef {Place & {
 *   id: string, name: string | null, cidrs: string[], managed: boolean | null,
 *   owner: string | null, env: string | null, tags: Tags | null, stale: boolean,
 *   owner_source: string | null, managed_by: {tool: string, address: string | null, source: string | null} | null,
 * }} Resource
 * @typedef {Resource & {
 *   network_id: string, zone: string | null, cidr: string | null, tier: string | null,
 *   public: boolean | null, route_table: string | null, missing_tags: string[] | null,
 *   total_ips: number | null, available_ips: number | null, utilization: number | null,
 * }} Subnet
 * @typedef {Envelope & {targets: Target[], networks: Resource[], subnets: Subnet[]}} Inventory
 */

/**
 * @typedef {{
 *   rule: string, severity: string, resource_ids: string[], message: string, remedy: string | null, ranges: string[],
 * }} Finding
 * @typedef {Envelope & {findings: Finding[]}} Findings
 */

/**
 * @typedef {MaybePlace & {
 *   kind: string, subject: string, network_id: string | null, resource_id: string | null, name: string | null,
 *   zone: string | null, cidr: string | null, tags: Record<string, {before: string | null, after: string}> | null,
 * }} Action
 * @typedef {{subject: string, reason: string, message: string}} Remark
 * @typedef {Place & {
 *   resource_id: string, kind: string, result: string, rule: string, creator: string | null, tags: Tags,
 * }} Decision
 * @typedef {Envelope & {actions: Action[], blocked: Remark[], warnings: Remark[], decisions: Decision[]}} Plan
 */

/**
 * @typedef {{cidr: string, state: string, label: string | null, owner: string | null}} Block
 * @typedef {MaybePlace & {kind: string, id: string, name: string | null, cidrs: string[], blocks: Block[]}} AddressMap
 * @typedef {[seconds: number, available: number]} Sample
 * @typedef {Envelope & {
 *   maps: AddressMap[], trends: Record<string, Sample[]>, creators?: Record<string, string>,
 * }} Space
 */

/**
 * @typedef {{inventory?: Inventory, findings?: Findings, plan?: Plan, space?: Space}} Documents
 * @typedef {keyof Documents} DocumentName
 */

/** @type {DocumentName[]} */
const DOCUMENT_NAMES = ["inventory", "findings", "plan", "space"];
