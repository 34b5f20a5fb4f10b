//! Writes the address plan to NetBox. Every step can be found done by the next run, and none deletes.

use std::collections::VecDeque;

use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use subnetctl_core::{CloudResult, ErrorKind, variable};

use super::Engine;
use crate::analysis::netbox::{AddressPlan, Change, Changes, Contents, Step};
use crate::formats::netbox::{Client, Product, Related, export_tag, is_export_tag};
use crate::support::error::{Error, FailureKind, Result};

const TAGS: &str = "extras/tags";
const VRFS: &str = "ipam/vrfs";
/// NetBox saves rows one by one, so a larger request could outlast the time-out.
const ROWS_AT_ONCE: usize = 100;
/// With this many, the fault is not in single rows.
const MAX_REFUSALS: usize = 10;
const REASON: &str = "subnetctl export netbox";

pub struct NetBoxExport<'a> {
    engine: &'a Engine,
    /// A sandbox can do without one, and then rehearses on an empty NetBox.
    client: Option<Client>,
    found: Contents,
}

impl Engine {
    pub async fn netbox_export(&self) -> Result<NetBoxExport<'_>> {
        let is_rehearsal = self.sandbox && variable(&Product::NetBox.variable("URL")).is_none();
        let client =
            (!is_rehearsal).then(|| Client::from_environment(Product::NetBox, &self.calls));
        let client = client.transpose().map_err(|error| {
            Error::hinted(error, "export SUBNETCTL_NETBOX_URL and SUBNETCTL_NETBOX_TOKEN")
        })?;
        let found = Contents { tag: export_tag(self.scope.ledger_name()), ..Contents::default() };
        let mut export = NetBoxExport { engine: self, client, found };
        export.read().await?;
        Ok(export)
    }
}

impl NetBoxExport<'_> {
    pub fn changes(&self, plan: &AddressPlan<'_>) -> Changes {
        Changes::between(plan, &self.found)
    }

    /// After a wait, in which someone may have taken a row over.
    pub async fn confirm(&mut self, plan: &AddressPlan<'_>, shown: &Changes) -> Result<()> {
        self.read().await?;
        let is_same = self.changes(plan).changes == shown.changes;
        is_same.then_some(()).ok_or_else(|| Error::Stale(vec!["NetBox has changed".into()]))
    }

    async fn read(&mut self) -> Result<()> {
        let (Some(client), found) = (&self.client, &mut self.found) else { return Ok(()) };
        let of_slug = [("slug", found.tag.as_str())];
        let (tags, vrfs, prefixes) = tokio::try_join!(
            client.list::<Related>(TAGS, &of_slug),
            client.list::<Related>(VRFS, &[("fields", "id,name,tags")]),
            client.prefixes(false, false),
        )?;
        let is_own = |tag: &Related| tag.slug.as_ref() == Some(&found.tag);
        let is_any_scopes = |tag: &Related| tag.slug.as_deref().is_some_and(is_export_tag);
        // Of two with one name, the older counts.
        let made = vrfs.into_iter().rev().filter(|vrf| vrf.tags.iter().any(is_any_scopes));
        found.vrfs = made.filter_map(|vrf| Some((vrf.name?, vrf.id))).collect();
        (found.has_tag, found.prefixes) = (tags.iter().any(is_own), prefixes);
        Ok(())
    }

    /// In a sandbox it does nothing.
    pub async fn write(mut self, changes: &Changes) -> Result<()> {
        let Some(client) = self.client.take().filter(|_| !self.engine.sandbox) else {
            return Ok(());
        };
        let progress = (self.engine.progress)("Writing");
        progress.expect(changes.changes.len() as u64);
        // A row that moves frees its place for a new one.
        let (new, old): (Vec<_>, Vec<_>) =
            changes.changes.iter().partition(|it| it.step == Step::Create);
        let mut batches =
            VecDeque::from_iter(old.chunks(ROWS_AT_ONCE).chain(new.chunks(ROWS_AT_ONCE)));
        let (mut written, mut refusals) = (0, Vec::new());
        let mut stop = self.create_tag_and_vrfs(&client, changes).await.err();
        while let Some(batch) = batches.pop_front().filter(|_| stop.is_none()) {
            let method = if batch[0].step == Step::Create { Method::POST } else { Method::PATCH };
            let rows = Vec::from_iter(batch.iter().map(|change| self.row(change)));
            match (client.write::<IgnoredAny>(method, "ipam/prefixes", &rows).await, batch) {
                (Ok(_), _) => {
                    written += batch.len();
                    batch.iter().for_each(|_| progress.advance());
                }
                (Err(error), _)
                    if error.kind != ErrorKind::Refused || refusals.len() == MAX_REFUSALS =>
                {
                    stop = Some(error);
                }
                (Err(error), [row]) => refusals.push(format!("{}: {error}", row.prefix)),
                // One row that a rule of the site's refuses must not hold back the others.
                (Err(_), _) => batch
                    .chunks(batch.len().div_ceil(2))
                    .rev()
                    .for_each(|it| batches.push_front(it)),
            }
        }
        let done = format!("{written} of {} prefixes", changes.changes.len());
        match (stop, refusals.first()) {
            (Some(error), _) => Err(FailureKind::Unavailable.error(
                format!("the export stopped after {done}: {error}"),
                "once that is mended, the next run does the rest",
            )),
            (None, Some(_)) => Err(FailureKind::Refused.error(
                format!("the export wrote {done}, and not {}", refusals.join("; ")),
                "check NetBox's own rules, and that the token may view every prefix",
            )),
            (None, None) => Ok(()),
        }
    }

    async fn create_tag_and_vrfs(&mut self, client: &Client, changes: &Changes) -> CloudResult<()> {
        let Contents { tag, has_tag, vrfs, .. } = &mut self.found;
        if !*has_tag {
            let about = "subnetctl keeps the rows with this tag up to date";
            let row = json!({"name": tag, "slug": tag, "description": about});
            client.write::<IgnoredAny>(Method::POST, TAGS, &[row]).await?;
        }
        let vrf = |name| {
            let about = "A cloud network that overlaps another";
            json!({"name": name, "description": about, "tags": [{"slug": tag}], "changelog_message": REASON})
        };
        for batch in Vec::from_iter(changes.vrfs.iter().map(vrf)).chunks(ROWS_AT_ONCE) {
            let created = client.write::<Related>(Method::POST, VRFS, batch).await?;
            vrfs.extend(created.into_iter().filter_map(|vrf| Some((vrf.name?, vrf.id))));
        }
        // Without its id, a row would go into the global table.
        let lost = changes.vrfs.iter().find(|name| !vrfs.contains_key(*name));
        lost.map_or(Ok(()), |name| subnetctl_core::required(None, &format!("the VRF {name}")))
    }

    /// An update leaves the tags alone, since people add their own.
    fn row(&self, change: &Change) -> Value {
        let mut row = json!({"status": change.status, "comments": change.comments, "changelog_message": REASON});
        if change.step != Step::Deprecate {
            row["vrf"] = json!(change.vrf.as_ref().and_then(|name| self.found.vrfs.get(name)));
            row["description"] = json!(change.description);
        }
        if change.step == Step::Create {
            row["prefix"] = json!(change.prefix);
            row["tags"] = json!([{"slug": self.found.tag}]);
        } else {
            row["id"] = change.id.clone();
        }
        row
    }
}
