//! What the model can call. Each tool is a query of the estate.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use subnetctl_core::SecondaryRange;
use tokio::sync::OnceCell;

use crate::analysis::findings::Occupancies;
use crate::analysis::usage::AddressUsage;
use crate::engine::{Engine, FreeSpace, Lookups};
use crate::inventory::matches::Query;
use crate::inventory::{Filter, Inventory, Resource};
use crate::space::Snapshot;
use crate::space::map::largest_free_block;
use crate::storage::audit;
use crate::support::error::{Error, Result};
use crate::support::text;

const MAX_RESULT_BYTES: usize = 16 << 10;

const FILTER: &[(&str, &str)] = &[
    ("provider", "aws, gcp or azure"),
    ("account", "an account, project or subscription, by id or name"),
    ("region", "such as eu-west-1"),
    ("network", "a network's id or name"),
    ("owner", "the owner tag"),
    ("env", "the env tag"),
];

/// Name, purpose, parameters, and whether those are required. Every parameter is a string.
type Tool = (&'static str, &'static str, &'static [(&'static str, &'static str)], bool);

const TOOLS: [Tool; 10] = [
    ("subnets", "Subnets with their owners and free addresses, the fullest first.", FILTER, false),
    ("networks", "Networks with their ranges, peers and largest free block.", FILTER, false),
    (
        "findings",
        "What is wrong: full subnets, overlaps, missing tags. Worst first.",
        &[("rule", "only this rule")],
        false,
    ),
    (
        "free",
        "The used, reserved, planned and free blocks of a network or pool.",
        &[("name", "a network's id or name, or a pool")],
        true,
    ),
    (
        "usage",
        "What holds the addresses of a subnet or network, the largest group first.",
        &[("name", "the id or name of a subnet or network")],
        true,
    ),
    (
        "lookup",
        "What holds an address, range, id or name.",
        &[("query", "such as 10.20.3.17")],
        true,
    ),
    (
        "history",
        "Who had an address, range, id or name before: each change, between two reads, newest first.",
        &[("query", "such as 10.20.3.17")],
        true,
    ),
    ("plan", "What an apply of the scope file would do, and what is blocked.", &[], false),
    (
        "triage",
        "Whether a network is safe to delete, with the evidence.",
        &[("network", "its id or name")],
        true,
    ),
    (
        "audit_log",
        "What applies have done, the newest first.",
        &[("contains", "only lines with this text")],
        false,
    ),
];

pub fn definitions() -> Value {
    let define = |(name, description, parameters, required): &Tool| {
        let properties = parameters
            .iter()
            .map(|(name, about)| (*name, json!({"type": "string", "description": about})));
        let required = if *required { *parameters } else { &[] };
        let parameters = json!({
            "type": "object",
            "properties": Value::from_iter(properties),
            "required": Value::from_iter(required.iter().map(|(name, _)| *name)),
        });
        json!({
            "type": "function",
            "function": {"name": name, "description": description, "parameters": parameters},
        })
    };
    TOOLS.iter().map(define).collect()
}

pub struct Tools<'a> {
    engine: &'a Engine,
    /// Read once, when the first tool needs it.
    snapshot: OnceCell<Snapshot>,
}

/// The one parameter of a tool that has one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Argument {
    #[serde(default, alias = "rule", alias = "name", alias = "network", alias = "contains")]
    query: Option<String>,
}

fn parse<T: DeserializeOwned>(arguments: &str) -> Result<T> {
    let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
    let invalid = |error| Error::new(format!("the arguments are not valid: {error}"));
    let mut fields: serde_json::Map<_, _> = serde_json::from_str(arguments).map_err(invalid)?;
    // Models fill in every parameter, and those that they do not mean with nothing.
    fields.retain(|_, value| *value != "" && !value.is_null());
    serde_json::from_value(fields.into()).map_err(invalid)
}

impl<'a> Tools<'a> {
    pub fn new(engine: &'a Engine) -> Self {
        Self { engine, snapshot: OnceCell::new() }
    }

    /// A few words for the person, and the JSON for the model.
    pub async fn call(&self, name: &str, arguments: &str) -> Result<(String, String)> {
        let items = self.items(name, arguments).await?;
        let (total, mut size) = (items.len(), 0);
        let fitting = items.into_iter().take_while(|item| {
            size += item.to_string().len();
            size <= MAX_RESULT_BYTES
        });
        let shown: Vec<_> = fitting.collect();
        let mut summary = text::count(total, "result");
        if shown.len() < total {
            summary += &format!(", {} of them shown", shown.len());
        }
        let unread = self.snapshot.get().map(|snapshot| {
            text::some_of(snapshot.inventory.unreadable().map(|state| &state.target))
        });
        let content = json!({
            "total": total,
            "left_out": total - shown.len(),
            "could_not_be_read": unread,
            "results": shown,
        });
        Ok((summary, content.to_string()))
    }

    async fn snapshot(&self) -> Result<&Snapshot> {
        let read =
            || async { self.engine.snapshot_with(self.engine.ledger.load().await, false).await };
        self.snapshot.get_or_try_init(read).await
    }

    async fn items(&self, name: &str, arguments: &str) -> Result<Vec<Value>> {
        let engine = self.engine;
        let optional =
            || parse::<Argument>(arguments).map(|argument| argument.query.unwrap_or_default());
        let required = || {
            Some(optional()?)
                .filter(|it| !it.is_empty())
                .ok_or_else(|| Error::new("the tool's parameter is missing"))
        };
        Ok(match name {
            "subnets" | "networks" => {
                let filter = parse(arguments)?;
                resources(&self.snapshot().await?.inventory, &filter, name == "networks")
            }
            "findings" => {
                let rule = optional()?;
                let report = engine.findings(self.snapshot().await?, &Occupancies::new())?;
                values(report.findings.iter().filter(|it| rule.is_empty() || it.rule == rule))
            }
            "free" => {
                let name = required()?;
                let FreeSpace { today, after_plan } =
                    engine.free(self.snapshot().await?, &name).await?;
                let doubt = today.doubt.as_ref().map(|it| json!({"free_blocks_may_be_taken": it}));
                doubt.into_iter().chain(values(after_plan.unwrap_or(today).blocks)).collect()
            }
            "usage" => {
                let name = required()?;
                usage_items(&engine.usage(self.snapshot().await?, &name).await?)
            }
            "lookup" => {
                let text = required()?;
                let queries = vec![(text.clone(), Query::parse(&text)?)];
                let Lookups { answers, doubt } = engine.lookup(self.snapshot().await?, queries)?;
                let doubt = doubt.map(|it| json!({"other_holders_may_exist": it}));
                doubt.into_iter().chain(values(answers.iter().flat_map(|it| &it.matches))).collect()
            }
            "history" => {
                let query = Query::parse(&required()?)?;
                // The read brings the log up to date.
                self.snapshot().await?;
                let log = engine.change_log()?;
                let mut items = vec![json!({"not_known_before": log.known_since()})];
                items.extend(values(log.changes(&query).iter().rev()));
                items
            }
            "plan" => {
                let plan = engine
                    .plan_everything_on(self.snapshot().await?, &mut engine.known_facts()?)
                    .await?;
                let actions = plan.actions.iter().map(|it| {
                    json!({
                        "action": it.kind(),
                        "subject": it.subject,
                        "on": it.label(),
                        "cidr": it.cidr(),
                        "tags": it.tags(),
                    })
                });
                let blocked = plan.blocked.iter().map(|notice| json!({"blocked": notice}));
                let warnings = plan.warnings.iter().map(|notice| json!({"warning": notice}));
                blocked.chain(actions).chain(warnings).collect()
            }
            "triage" => {
                let references = [required()?];
                let reports = engine.triage(self.snapshot().await?, &references, &[]).await?;
                let mut items = Vec::new();
                for report in reports {
                    items.push(json!({"id": report.id, "verdict": report.verdict}));
                    items.extend(values(&report.checks));
                }
                items
            }
            "audit_log" => {
                audit::search(&engine.audit_log, &optional()?)?.into_iter().rev().collect()
            }
            _ => {
                let tools = text::join(TOOLS.map(|(name, ..)| name));
                return Err(Error::new(format!("there is no such tool; the tools are {tools}")));
            }
        })
    }
}

fn values<T: serde::Serialize>(items: impl IntoIterator<Item = T>) -> Vec<Value> {
    items.into_iter().map(|item| json!(item)).collect()
}

/// The totals, then the groups. Their ids could fill a whole result, so only a few are given.
fn usage_items(usage: &AddressUsage) -> Vec<Value> {
    let mut items = vec![json!({
        "id": usage.id,
        "total_ips": usage.total_ips,
        "used_ips": usage.used_ips,
        "failures": usage.failures,
    })];
    for group in &usage.groups {
        items.push(json!({
            "kind": group.kind,
            "name": group.name,
            "secondary_range": group.secondary_range,
            "addresses": group.addresses,
            "resource_ids": text::some_of(&group.resource_ids),
        }));
    }
    items
}

fn resources(inventory: &Inventory, filter: &Filter, networks: bool) -> Vec<Value> {
    let wanted = inventory
        .resources()
        .filter(|it| it.network().is_some() == networks && filter.matches(*it, inventory));
    let mut wanted: Vec<_> = wanted.collect();
    let fullness = |resource: &Resource<'_>| {
        let Some(subnet) = resource.subnet() else { return -1.0 };
        let secondary = subnet.secondary_ranges.iter().map(|range| range.utilization());
        secondary.chain([subnet.utilization()]).flatten().fold(-1.0, f64::max)
    };
    wanted.sort_by(|a, b| fullness(b).total_cmp(&fullness(a)));
    let item = |resource: Resource<'_>| {
        let mut item = json!({
            "id": resource.id(), "name": resource.name(),
            "account": resource.account(), "account_name": resource.account_name(),
            "region": resource.region(),
            "cidrs": resource.cidrs(),
            "owner": resource.ownership().owner, "env": resource.ownership().env,
        });
        match resource {
            Resource::Subnet(row) => {
                item["network_id"] = json!(row.network_id);
                item["zone"] = json!(row.zone);
                item["total_ips"] = json!(row.total_ips);
                item["available_ips"] = json!(row.available_ips);
                item["secondary_ranges"] =
                    row.secondary_ranges.iter().map(secondary_range).collect();
            }
            Resource::Network(row) => {
                item["peers"] = json!(row.peers);
                item["largest_free_block"] = json!(largest_free_block(inventory, row));
            }
        }
        item
    };
    wanted.into_iter().map(item).collect()
}

fn secondary_range(range: &SecondaryRange) -> Value {
    let SecondaryRange { name, cidr, total_ips, available_ips } = range;
    json!({"name": name, "cidr": cidr, "total_ips": total_ips, "available_ips": available_ips})
}
