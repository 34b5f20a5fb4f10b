//! Makes the writes: networks in parallel, and in order wherever order matters.

use std::collections::BTreeMap;
use std::time::Duration;

use subnetctl_core::{
    Calls, CloudError, CloudResult, ErrorKind, Snapshot, Subnet, Target, Writer, cidr,
};
use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use super::preflight::belongs_to_claim;
use super::{Outcome, Status, WritersByAccount};
use crate::estate::{Estate, join_limited};
use crate::inventory::discovery::Accounts;
use crate::plan::checker::Checked;
use crate::plan::{Action, ActionKind};
use crate::progress::Progress;

/// How often to look for a subnet whose creation is in doubt.
const LOOKS: u32 = 4;

pub struct Executor<'a> {
    pub estate: &'a Estate,
    pub accounts: &'a Accounts,
    pub writers: &'a WritersByAccount,
    pub journal: &'a Journal,
    pub interrupt: &'a CancellationToken,
}

impl Executor<'_> {
    /// Gives an outcome for each action, in their order.
    pub async fn run(&self, checked: &Checked<'_>, done: &[bool]) -> Vec<Outcome> {
        let actions = checked.actions();
        let mut outcomes = Vec::new();
        // A lane runs in order: a whole network where the cloud wants that, else one resource.
        let mut lanes = BTreeMap::<_, Vec<_>>::new();
        for (at, action) in actions.iter().enumerate() {
            match action.target().filter(|_| action.kind.writes_to_cloud()) {
                Some(target) => {
                    let resource = (!target.provider.rules().serial_writes).then_some(action.cidr);
                    lanes.entry((target, &action.network_id, resource)).or_default().push(at);
                }
                None => outcomes.push((at, Outcome::new(action, Status::Done))),
            }
        }
        let progress = (self.estate.progress)("Applying");
        progress.expect((actions.len() - outcomes.len()) as u64);
        let bar = &*progress;
        let lanes = lanes
            .into_iter()
            .map(|((target, ..), lane)| (target, self.run_lane(actions, done, lane, bar)));
        outcomes.extend(
            join_limited(lanes.collect(), self.estate.parallelism).await.into_iter().flatten(),
        );
        outcomes.sort_by_key(|(at, _)| *at);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }

    async fn run_lane(
        &self,
        actions: &[Action],
        done: &[bool],
        lane: Vec<usize>,
        progress: &dyn Progress,
    ) -> Vec<(usize, Outcome)> {
        let mut outcomes: Vec<(usize, Outcome)> = Vec::new();
        for at in lane {
            let mut action = actions[at].clone();
            if action.kind == ActionKind::AttachRouteTable && action.resource_id.is_none() {
                action.resource_id =
                    outcomes.last().and_then(|(_, create)| create.action.resource_id.clone());
            }
            let has_no_subnet =
                action.kind == ActionKind::AttachRouteTable && action.resource_id.is_none();
            let outcome = if done[at] {
                Outcome::new(&action, Status::AlreadyDone)
            } else if has_no_subnet || self.interrupt.is_cancelled() {
                Outcome::new(&action, Status::NotStarted)
            } else {
                self.audited(&action).await
            };
            progress.advance();
            outcomes.push((at, outcome));
        }
        outcomes
    }

    /// No write is made that the audit log did not take first.
    async fn audited(&self, action: &Action) -> Outcome {
        if let Err(error) = self.journal.started(action) {
            return Outcome::failed(action, error);
        }
        let outcome =
            self.write(action).await.unwrap_or_else(|error| Outcome::failed(action, error));
        self.journal.finished(&outcome);
        Outcome { audited: true, ..outcome }
    }

    async fn write(&self, action: &Action) -> CloudResult<Outcome> {
        let target = action.target().ok_or_else(incomplete)?;
        let writer = self
            .writers
            .get(&target.account)
            .ok_or_else(incomplete)?
            .as_deref()
            .map_err(CloudError::clone)?;
        match action.kind {
            ActionKind::CreateSubnet => {
                let created =
                    writer.create_subnet(&action.new_subnet().ok_or_else(incomplete)?).await;
                match created {
                    Ok(subnet) => Ok(created_as(action, subnet)),
                    Err(error) if error.may_have_taken_effect() => {
                        Ok(self.look_for_subnet(action, &target, &error).await)
                    }
                    Err(error) => Err(error),
                }
            }
            ActionKind::AttachRouteTable => self.attach(writer, action, &target).await,
            _ => writer
                .set_tags(&action.tag_write().ok_or_else(incomplete)?)
                .await
                .map(|()| Outcome::new(action, Status::Done)),
        }
    }

    async fn attach(
        &self,
        writer: &dyn Writer,
        action: &Action,
        target: &Target,
    ) -> CloudResult<Outcome> {
        let (Some(region), Some(id), Some(table)) =
            (&action.region, &action.resource_id, &action.route_table)
        else {
            return Err(incomplete());
        };
        let mut attached = writer.attach_route_table(region, id, table).await;
        if attached.as_ref().is_err_and(CloudError::may_have_taken_effect) {
            // A repeated call conflicts with a first one that worked.
            let has_it = |subnet: &Subnet| {
                subnet.id == *id
                    && subnet.route_table_attached
                    && subnet.route_table == action.route_table
            };
            if self
                .read_network(action, target)
                .await
                .is_ok_and(|network| network.subnets.iter().any(has_it))
            {
                attached = Ok(());
            }
        }
        attached.map(|()| Outcome::new(action, Status::Done))
    }

    /// After a conflict or a lost reply, the subnet on the range is ours, another's or not listed
    /// yet.
    async fn look_for_subnet(
        &self,
        action: &Action,
        target: &Target,
        error: &CloudError,
    ) -> Outcome {
        let on_range = |subnet: &&Subnet| {
            subnet
                .cidrs
                .iter()
                .any(|taken| action.ranges().any(|range| cidr::overlap(range, *taken)))
        };
        for look in 0..LOOKS {
            tokio::time::sleep(if look == 0 { Duration::ZERO } else { Calls::backoff(look + 1) })
                .await;
            let Ok(network) = self.read_network(action, target).await else { continue };
            match network.subnets.iter().find(on_range) {
                Some(ours) if belongs_to_claim(ours, action) && ours.cidr() == action.cidr => {
                    return created_as(action, ours.clone());
                }
                Some(theirs) => {
                    let cause =
                        format!("{} took the range first; plan again to get another", theirs.id);
                    return Outcome { lost_its_range: true, ..Outcome::failed(action, cause) };
                }
                None => {}
            }
        }
        Outcome::failed(
            action,
            format!(
                "{error}; no subnet is listed on the range, which stays reserved, so apply again"
            ),
        )
    }

    async fn read_network(&self, action: &Action, target: &Target) -> CloudResult<Snapshot> {
        let place = self.accounts.site(target).zip(action.network_id.as_ref());
        let (site, id) =
            place.ok_or_else(|| ErrorKind::NotFound.error("the action has no network"))?;
        self.estate.clouds.get(target.provider)?.read_network(&site, id).await
    }
}

fn incomplete() -> CloudError {
    ErrorKind::Refused.error("the action is incomplete")
}

fn created_as(action: &Action, subnet: Subnet) -> Outcome {
    let action = Action { resource_id: Some(subnet.id.clone()), ..action.clone() };
    Outcome { created: Some(subnet), ..Outcome::new(&action, Status::Done) }
}
