use std::collections::{BTreeMap, HashSet};

use super::{Medium, Page, SANDBOX, Tone, import_block};
use crate::plan::{
    AUTO_IMPORT, Action, ActionKind, CloudChange, CloudChangeKind, Decision, Notice, Plan, Reason,
    TagChange, Verdict,
};
use crate::scope::Claim;
use crate::text::{self, count};

pub fn render(plan: &Plan, medium: Medium) -> String {
    let mut page = Page::new(medium);
    // In a terminal the command has said so already; a pasted plan must say it itself.
    if plan.sandbox && medium == Medium::Markdown {
        page.say(Tone::Caution, SANDBOX);
    }
    page.say(Tone::Plain, &what_was_read(plan));
    if !plan.discoveries.is_empty() {
        page.say(Tone::Strong, "Changed in the cloud since the last apply");
        plan.discoveries.iter().for_each(|found| discovery(&mut page, found));
    }
    for group in plan.actions.chunk_by(|a, b| a.subject == b.subject) {
        subject(&mut page, group);
    }
    decisions(&mut page, &plan.decisions);
    warnings(&mut page, plan);
    if !plan.blocked.is_empty() {
        page.say(Tone::Strong, "Blocked");
        for Notice { subject, reason, message } in &plan.blocked {
            page.wrapped(Tone::Bad, "  ! ", &format!("{subject}: {message} [{reason}]"));
        }
    }
    page.say(Tone::Strong, &summary(plan));
    page.finish()
}

fn what_was_read(plan: &Plan) -> String {
    let read = plan.targets.iter().filter(|state| state.is_ok()).count();
    let of_all = if plan.complete { String::new() } else { format!("{read} of ") };
    let (networks, subnets) =
        (count(plan.counts.networks, "network"), count(plan.counts.subnets, "subnet"));
    let targets = count(plan.targets.len(), "target");
    format!(
        "Read {of_all}{targets}: {networks}, {subnets} ({} unmanaged).",
        plan.counts.unmanaged_subnets
    )
}

fn summary(plan: &Plan) -> String {
    use ActionKind::{AttachRouteTable, CreateSubnet, Record, Release, Reserve, Tag};
    let rare = [AttachRouteTable, Record].into_iter().filter(|kind| plan.count(*kind) > 0);
    let counts = [CreateSubnet, Reserve, Tag, Release].into_iter().chain(rare);
    let counts = text::join(counts.map(|kind| format!("{} to {}", plan.count(kind), kind.verb())));
    match plan.blocked.len() {
        0 if plan.actions.is_empty() => format!("No changes. Plan: {counts}."),
        0 => format!("Plan: {counts}."),
        blocked => format!("Plan: {counts}. {blocked} blocked."),
    }
}

fn discovery(page: &mut Page, found: &CloudChange) {
    let CloudChange { resource_id: id, provider, account, region, .. } = found;
    let ranges = text::join(&found.cidrs);
    let place = format!("{id}  {ranges}  {provider} {account} {region}");
    match found.change {
        CloudChangeKind::Added => page.line(
            Tone::Plain,
            "  + ",
            &format!("{place}  {}", found.owner.as_deref().unwrap_or("no owner")),
        ),
        CloudChangeKind::Removed => page.line(Tone::Plain, "  - ", &place),
        CloudChangeKind::Changed => {
            let moved = found
                .cidrs_before
                .iter()
                .map(|before| format!("{} -> {ranges}", text::join(before)));
            for change in
                moved.chain(found.tags.iter().map(|(key, change)| tag_change(key, change)))
            {
                page.line(Tone::Plain, "  ~ ", &format!("{id}  {change}"));
            }
        }
    }
}

fn tag_change(key: &str, change: &TagChange) -> String {
    match (&change.before, &change.after) {
        (Some(before), Some(after)) => format!("{key} {before:?} -> {after:?}"),
        (Some(before), None) => format!("{key} {before:?} -> (removed)"),
        (None, after) => format!("{key} = {:?}", after.as_deref().unwrap_or_default()),
    }
}

fn subject(page: &mut Page, actions: &[Action]) {
    let Some(first) = actions.first() else { return };
    let is_claim = Claim::name_in(&first.subject).is_some();
    let about = [
        is_claim.then(|| place(first)),
        first.requested_by.as_ref().map(|who| format!("requested by {who}")),
        first.rule.as_ref().map(|rule| format!("by {rule}")),
    ];
    let about = text::join(about.into_iter().flatten());
    page.say(Tone::Strong, format!("{}  {about}", first.subject).trim_end());

    // The subnets of one claim differ only in their names, so their tags are shown once.
    let is_new =
        |action: &&Action| matches!(action.kind, ActionKind::CreateSubnet | ActionKind::Reserve);
    let mut shared = BTreeMap::new();
    for action in actions.iter().filter(is_new) {
        page.line(Tone::Good, "  + ", &format!("{:7} {}", action.kind.verb(), allocation(action)));
        extras(action).for_each(|extra| page.line(Tone::Good, "      + ", &extra));
        let is_obvious = |key: &str| {
            let rules = action.provider.unwrap_or_default().rules();
            rules.is_marker_key(key)
                || (rules.name_key == Some(key) && action.tags[key].after == action.name)
        };
        shared.extend(action.tags.iter().filter(|(key, _)| !is_obvious(key)));
    }
    tags(page, shared);
    for action in actions.iter().filter(|action| !is_new(action)) {
        let (verb, label) = (action.kind.verb(), action.label());
        match action.kind {
            ActionKind::Release => {
                page.line(Tone::Bad, "  - ", &format!("{verb:7} {}", allocation(action)))
            }
            ActionKind::Record => {
                page.line(Tone::Plain, "  = ", &format!("{verb:7} {}", allocation(action)))
            }
            ActionKind::AttachRouteTable => {
                let table = action.route_table.as_deref().unwrap_or_default();
                page.line(Tone::Good, "  + ", &format!("{verb:7} {label}  to {table}"));
            }
            _ => {
                let label = if action.subject.ends_with(label) { "" } else { label };
                page.line(Tone::Caution, "  ~ ", format!("{verb:7} {label}").trim_end());
                tags(page, &action.tags);
            }
        }
    }
}

fn place(action: &Action) -> String {
    let Some((id, target)) = action.network_id.as_ref().zip(action.target()) else {
        return format!("from the pool {}", action.pool.as_deref().unwrap_or_default());
    };
    let network = match &action.network_name {
        Some(name) if target.provider.rules().name_key.is_some() => format!("{id} ({name})"),
        name => name.as_ref().unwrap_or(id).clone(),
    };
    format!(
        "in {network}, {} {} {}",
        target.provider,
        target.account,
        action.region.as_deref().unwrap_or_default()
    )
}

fn allocation(action: &Action) -> String {
    let usable = action.provider.zip(action.cidr).filter(|_| action.network_id.is_some());
    let usable = usable.and_then(|(provider, range)| provider.rules().usable_ips(range));
    let last = action.resource_id.clone().or(usable.map(|usable| format!("{usable} addresses")));
    let parts = [
        action.name.clone(),
        action.cidr.map(|range| range.to_string()),
        action.zone.clone(),
        last,
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("  ")
}

fn extras(action: &Action) -> impl Iterator<Item = String> {
    let ipv6 = action
        .ipv6_cidr
        .map(|range| range.to_string())
        .or(action.dual_stack.then(|| "assigned by the cloud".into()));
    let settings = [
        ("IPv6", ipv6),
        ("route table", action.route_table.clone()),
        ("security group", action.network_security_group.clone()),
        ("delegation", action.delegation.clone()),
        ("default outbound access", action.default_outbound_access.then(|| "allowed".into())),
    ];
    let settings =
        settings.into_iter().filter_map(|(name, value)| Some(format!("{name} {}", value?)));
    settings.chain(
        action
            .secondary_ranges
            .iter()
            .map(|(name, range)| format!("secondary range {name} {range}")),
    )
}

fn tags<'a>(page: &mut Page, changes: impl IntoIterator<Item = (&'a String, &'a TagChange)>) {
    for (key, change) in changes {
        let (tone, mark) = if change.before.is_some() {
            (Tone::Caution, "      ~ ")
        } else {
            (Tone::Good, "      + ")
        };
        page.line(tone, mark, &tag_change(key, change));
    }
}

fn decisions(page: &mut Page, decisions: &[Decision]) {
    let with = |verdict| decisions.iter().filter(move |decision| decision.result == verdict);
    if decisions
        .iter()
        .all(|decision| matches!(decision.result, Verdict::Apply | Verdict::Deferred))
    {
        return;
    }
    page.say(Tone::Strong, "Auto-import");
    for Decision { resource_id: id, rule, tags, .. } in with(Verdict::DryRun) {
        let tags = text::join(tags.iter().map(|(key, value)| format!("{key} = {value:?}")));
        page.wrapped(Tone::Plain, "  ~ ", &format!("dry run  {id} would get {tags}, by {rule}"));
    }
    for Decision { resource_id: id, rule, creator, .. } in with(Verdict::NoOwner) {
        let creator = creator.as_deref().unwrap_or("someone unknown");
        page.wrapped(Tone::Caution, "  ? ", &format!("no_owner  {id}, made by {creator}: {rule}"));
        for line in import_block([("resource", id.as_str()), ("owner", "")]) {
            page.line(Tone::Faint, "      ", &line);
        }
    }
    let mut skipped = BTreeMap::<_, Vec<_>>::new();
    with(Verdict::Skipped).for_each(|decision| {
        skipped.entry(&decision.rule).or_default().push(&decision.resource_id)
    });
    for (rule, ids) in skipped {
        page.wrapped(Tone::Faint, "    ", &format!("skipped, as {rule}: {}", text::some_of(ids)));
    }
}

fn warnings(page: &mut Page, plan: &Plan) {
    let targets: HashSet<_> = plan.targets.iter().map(|state| state.target.to_string()).collect();
    let is_shown_already = |notice: &&Notice| {
        let of_policy = notice.subject.starts_with(AUTO_IMPORT)
            && matches!(notice.reason, Reason::DryRun | Reason::NoOwner);
        of_policy || targets.contains(&notice.subject)
    };
    let own = plan.warnings.iter().filter(|notice| !is_shown_already(notice));
    let own = own.map(|notice| format!("{}: {}", notice.subject, notice.message));
    let lines: Vec<_> = super::unreadable(&plan.targets).into_iter().chain(own).collect();
    if !lines.is_empty() {
        page.say(Tone::Strong, "Warnings");
        lines.iter().for_each(|line| page.wrapped(Tone::Caution, "  ! ", line));
    }
}
