//! Tries what the scope needs, and groups what fails by its cause.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use subnetctl_core::{Doctor, ErrorKind, Listing, Needs, Probe, Provider, Tags, Target};

use crate::engine::{Engine, join_limited};
use crate::formats::netbox::Product;
use crate::formats::terraform::{States, read_states};
use crate::inventory::discovery::{Accounts, Part};
use crate::inventory::{Failure, Inventory, KnownIpams, Reading, Source};
use crate::scope::{AutoImportMode, Claim, Ipam, Mode, Scope};
use crate::support::error::{Error, Result};
use crate::support::text;

pub type Doctors = BTreeMap<Provider, Arc<dyn Doctor>>;

#[derive(Debug, PartialEq, Eq)]
pub enum CheckSubject {
    Target(Target),
    /// The ledger's location.
    Ledger(String),
    /// One of Terraform's states, or a location that could not be searched.
    State(String),
    /// An `[[external]]` entry with a file or an IPAM.
    Source(String),
}

impl CheckSubject {
    /// The text without this subject's own names, so that it reads the same for every subject.
    fn remove_from(&self, text: &str) -> String {
        let Self::Target(Target { account, region, .. }) = self else { return text.to_owned() };
        region.iter().chain([account]).fold(text.to_owned(), |text, name| text.replace(name, ""))
    }
}

impl fmt::Display for CheckSubject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Target(target) => write!(f, "{target}"),
            Self::Ledger(location) => write!(f, "ledger {location}"),
            Self::Source(name) => write!(f, "source {name}"),
            Self::State(source) => write!(f, "state {source}"),
        }
    }
}

#[derive(Debug)]
pub struct Check {
    pub subject: CheckSubject,
    pub permission: String,
    /// Without it a field is unknown, and nothing is blocked.
    pub optional: bool,
    /// The file in this repository that grants it.
    pub template: Option<String>,
    pub failure: Option<Failure>,
}

impl Check {
    fn of_read(subject: CheckSubject, failure: Option<Failure>) -> Self {
        Self { subject, permission: "read".into(), optional: false, template: None, failure }
    }

    fn of_probe(target: &Target, probe: Probe) -> Self {
        Self {
            subject: CheckSubject::Target(target.clone()),
            permission: probe.permission,
            optional: probe.optional,
            template: Some(format!("providers/{}", probe.template)),
            failure: probe.result.as_ref().err().map(Failure::from),
        }
    }

    /// Whether it failed, and the scope cannot do without it.
    pub fn blocks(&self) -> bool {
        self.failure.is_some() && !self.optional
    }

    fn is_denied(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| failure.kind == ErrorKind::Denied)
    }

    fn fix(&self, failure: &Failure) -> String {
        if let Some(remedy) = &failure.remedy {
            return remedy.clone();
        }
        let fix = match (failure.kind, &self.template) {
            (ErrorKind::Denied, Some(template)) => return format!("deploy {template}"),
            (ErrorKind::Denied, None) => "grant the read identity what was denied",
            (ErrorKind::DeniedByPolicy, _) => {
                "meet the organization's policy or get an exception, since no role overrides it"
            }
            (ErrorKind::Credentials, _) => "sign in, or correct the identity in the scope file",
            (ErrorKind::Disabled, _) => "enable the API",
            (ErrorKind::Throttled | ErrorKind::Busy, _) => "try again later",
            (ErrorKind::Interrupted | ErrorKind::TimedOut, _) => "check the network and any proxy",
            _ => "check what the scope file says of it",
        };
        fix.to_owned()
    }
}

/// One thing to mend, and everywhere that it shows.
#[derive(Debug)]
pub struct Cause<'a> {
    pub fix: String,
    pub optional: bool,
    pub subjects: Vec<&'a CheckSubject>,
    /// What failed for the first subject.
    pub permissions: BTreeSet<&'a str>,
    /// The words of the first failure.
    pub error: &'a str,
    /// Whether other subjects were told the same in other words.
    pub varies: bool,
}

impl<'a> Cause<'a> {
    fn new(fix: String, failed: &[(&'a Check, &'a Failure)]) -> Option<Self> {
        let &(first, failure) = failed.first()?;
        let of_first = || failed.iter().take_while(|(check, _)| check.subject == first.subject);
        let is_like_first = |check: &Check, failure: &Failure| {
            of_first().any(|(own, own_failure)| {
                own.permission == check.permission && own_failure.cause == failure.cause
            })
        };
        let mut subjects: Vec<_> = failed.iter().map(|&(check, _)| &check.subject).collect();
        subjects.dedup();
        Some(Self {
            fix,
            optional: failed.iter().all(|(check, _)| check.optional),
            subjects,
            permissions: of_first().map(|&(check, _)| check.permission.as_str()).collect(),
            error: &failure.cause,
            varies: !failed.iter().all(|&(check, failure)| is_like_first(check, failure)),
        })
    }
}

/// The causes that block come first, the widest of them first. A subject's checks are adjacent.
pub fn causes(checks: &[Check]) -> Vec<Cause<'_>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for siblings in checks.chunk_by(|a, b| a.subject == b.subject) {
        for check in siblings {
            if let Some(failure) = &check.failure {
                let symptom = check.subject.remove_from(&symptom(check, failure, siblings));
                groups.entry((check.fix(failure), symptom)).or_default().push((check, failure));
            }
        }
    }
    let mut causes: Vec<_> =
        groups.into_iter().filter_map(|((fix, _), failed)| Cause::new(fix, &failed)).collect();
    causes.sort_by_key(|cause| (cause.optional, Reverse(cause.subjects.len())));
    causes
}

/// What tells two causes with the same fix apart. The words of a denial or a time-out do not,
/// because they name the call.
fn symptom(check: &Check, failure: &Failure, siblings: &[Check]) -> String {
    match failure.kind {
        ErrorKind::Denied => {
            let lacking =
                siblings.iter().filter(|it| it.is_denied() && it.template == check.template);
            text::join(lacking.map(|it| &it.permission))
        }
        ErrorKind::TimedOut => String::new(),
        _ => failure.cause.clone(),
    }
}

/// Every check: those of the clouds, then those of the ledger, the states and the sources.
pub async fn checks(engine: &Engine, doctors: &Doctors) -> Vec<Check> {
    let (accounts, examined) = examine_clouds(engine, doctors).await;
    let mut checks: Vec<_> = examined.into_iter().flat_map(|target| target.checks).collect();
    let failure = try_ledger(engine).await.err().map(|error| {
        let (cause, remedy) = error.into_parts();
        Failure { kind: ErrorKind::Refused, cause, remedy }
    });
    checks
        .push(Check::of_read(CheckSubject::Ledger(engine.ledger.location().to_string()), failure));
    // With nothing known, each state is fetched, and not only listed.
    let states = read_states(&engine.scope, &engine.buckets, &States::default()).await;
    for state in states.statuses() {
        let failure = state.error.map(|cause| Failure {
            kind: ErrorKind::Refused,
            cause,
            remedy: state.remedy,
        });
        checks.push(Check::of_read(CheckSubject::State(state.source), failure));
    }
    checks.extend(try_sources(engine, &accounts).await);
    checks
}

async fn try_sources(engine: &Engine, accounts: &Accounts) -> impl Iterator<Item = Check> + use<> {
    let mut declared = Inventory::new(&engine.scope, []);
    engine.read_range_files(&mut declared);
    let ipams = engine.read_ipams(&KnownIpams::default(), accounts).await;
    ipams.fill(&mut declared.sources, &engine.scope, &BTreeSet::new());
    let check = |source: Source| {
        let remedy = match source.ipam.map(|(ipam, _)| ipam) {
            None => "mend the file, or the `file` of its [[external]] entry".to_owned(),
            Some(Ipam::NetBox) => Product::NetBox.advice(),
            Some(Ipam::Nautobot) => Product::Nautobot.advice(),
            Some(Ipam::Aws { account, .. }) => {
                format!("check the entry, and that ec2:DescribeIpamPools and ec2:GetIpamPoolCidrs are allowed in {account}")
            }
            Some(Ipam::Azure { .. }) => {
                "check the entry, and that Microsoft.Network/networkManagers/ipamPools/read is allowed".to_owned()
            }
        };
        let failure = |cause| Failure { kind: ErrorKind::Refused, cause, remedy: Some(remedy) };
        Check::of_read(CheckSubject::Source(source.name), source.failure.map(failure))
    };
    declared.sources.into_iter().filter(|it| it.file.is_some() || it.ipam.is_some()).map(check)
}

/// The ledger, every publication, and the place where the scope's own is kept.
async fn try_ledger(engine: &Engine) -> Result<()> {
    let (ledger, name) = (engine.ledger.load().await?, engine.scope.ledger_name());
    if engine.publishes_to(&ledger) {
        engine.ledger.try_publication(name).await?;
    }
    let publications = ledger.publications_for(name).0;
    let Some((scope, Err(fault))) = publications.into_iter().find(|(_, it)| it.is_err()) else {
        return Ok(());
    };
    let hint = format!("run `subnetctl ledger refresh` in the scope {scope}");
    Err(Error::hinted(format!("what the scope {scope} sees is unknown: {fault}"), hint))
}

/// A target that was read and probed.
pub struct Examined {
    pub reading: Reading,
    pub checks: Vec<Check>,
}

pub async fn examine_clouds(engine: &Engine, doctors: &Doctors) -> (Accounts, Vec<Examined>) {
    let progress = (engine.progress)("Reading");
    let (accounts, readings) = engine.discovery(&Part::everything(), &*progress).run().await;
    let jobs = readings.into_iter().map(|reading| {
        let target = reading.state.target.clone();
        let doctor = doctors.get(&target.provider);
        (target, examine(&engine.scope, &accounts, doctor, reading))
    });
    let examined = join_limited(jobs.collect(), engine.parallelism).await;
    (accounts, examined)
}

async fn examine(
    scope: &Scope,
    accounts: &Accounts,
    doctor: Option<&Arc<dyn Doctor>>,
    reading: Reading,
) -> Examined {
    let Reading { state, listing, failure, .. } = &reading;
    let target = &state.target;
    let mut checks = Vec::new();
    // Under a policy's denial every probe would fail, whatever the role is granted.
    if let Some((doctor, site)) = doctor.zip(accounts.site(target))
        && !reading.is_denied_by_policy()
    {
        let claim_tags = claim_tags(scope, target.provider, listing);
        let needs = Needs {
            creators: scope.auto_import.mode != AutoImportMode::Off,
            triage: !scope.triage.ephemeral_patterns.is_empty(),
            claims: !scope.claims.is_empty(),
            creation: creating_claims(scope).next().is_some(),
            public_ips: creating_claims(scope)
                .filter_map(Claim::subnets)
                .any(|it| it.map_public_ip_on_launch),
            tag_values: scope.cloud(target.provider).creates_tag_values,
            claim_tags: claim_tags.as_ref(),
        };
        let probes = doctor.probe(&site, listing, needs).await;
        checks.extend(probes.into_iter().map(|probe| Check::of_probe(target, probe)));
    }
    // The read itself counts too, unless a probe has named what it lacks.
    if checks.is_empty() || (failure.is_some() && !checks.iter().any(Check::blocks)) {
        let mut check = Check::of_read(CheckSubject::Target(target.clone()), failure.clone());
        if state.is_directory() {
            check.template = doctor.map(|it| format!("providers/{}", it.directory_template()));
        }
        checks.push(check);
    }
    Examined { reading, checks }
}

fn creating_claims(scope: &Scope) -> impl Iterator<Item = &Claim> {
    scope.claims.values().filter(|claim| claim.mode() == Mode::Create)
}

/// The tags of a claim that creates subnets, preferably in one of the sample's networks.
fn claim_tags(scope: &Scope, provider: Provider, sample: &Listing) -> Option<Tags> {
    let is_here = |claim: &&Claim| {
        claim.existing_network().is_some_and(|wanted| {
            sample.networks.iter().any(|it| it.id == wanted || it.name.as_deref() == Some(wanted))
        })
    };
    let candidates = creating_claims(scope).filter(is_here).chain(creating_claims(scope));
    // A claim for another cloud can have tags that this one does not take.
    candidates
        .filter_map(|claim| claim.labels.on(scope.cloud(provider)).ok())
        .find(|tags| tags.iter().all(|(key, value)| provider.check_tag(key, value).is_ok()))
}
