use std::sync::Arc;

use serde::Serialize;
use subnetctl_core::{Doctor, Needs, Probe, Site, Snapshot};

use super::console::{FormatArgs, TextOrJson};
use super::context::Session;
use super::{Context, Exit};
use crate::error::Result;
use crate::estate::join_limited;
use crate::inventory::Reading;
use crate::inventory::discovery::Part;
use crate::scope::{AutoImportMode, Mode};
use crate::text::{self, count};
use crate::view::json;
use crate::view::{Medium, Page, Tone};

/// Try each identity and each permission, with reads and dry runs only
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  subnetctl doctor")]
pub struct Args {
    #[command(flatten)]
    format: FormatArgs<TextOrJson>,
}

#[derive(Serialize)]
struct Check {
    subject: String,
    permission: String,
    ok: bool,
    optional: bool,
    error: Option<String>,
    template: Option<String>,
}

impl Check {
    fn plain(subject: String, permission: &str, error: Option<String>) -> Self {
        Self {
            subject,
            permission: permission.into(),
            ok: error.is_none(),
            optional: false,
            error,
            template: None,
        }
    }

    fn of_probe(site: &Site, Probe { permission, template, optional, result }: Probe) -> Self {
        let check = Self::plain(
            site.target.to_string(),
            &permission,
            result.err().map(|error| error.message),
        );
        Self { optional, template: Some(format!("providers/{template}")), ..check }
    }
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let Session { estate, adapters } = context.session()?;
        let (ledger, doctors) = (&estate.ledger, &adapters.doctors);
        estate.require_accounts()?;
        let scope = &estate.scope;
        let needs = Needs {
            creators: scope.auto_import.mode != AutoImportMode::Off,
            triage: !scope.triage.ephemeral_patterns.is_empty(),
            claims: !scope.claims.is_empty(),
            creation: scope.claims.values().any(|claim| claim.mode() == Mode::Create),
            claim_tags: None,
        };
        let progress = (estate.progress)("Reading");
        let (accounts, readings) = estate.discovery(&Part::everything(), &*progress).run().await;
        let examine = async |Reading { state, snapshot, .. }: &Reading| {
            let mut checks = probe(
                doctors.get(&state.target.provider).zip(accounts.site(&state.target)),
                snapshot,
                needs,
            )
            .await;
            // The read itself counts too, unless a probe has named what it lacks.
            if checks.is_empty()
                || (!state.is_ok() && checks.iter().all(|check| check.ok || check.optional))
            {
                let doctor = doctors.get(&state.target.provider).filter(|_| state.is_directory());
                checks.push(Check {
                    template: doctor.map(|it| format!("providers/{}", it.directory_template())),
                    ..Check::plain(state.target.to_string(), "read", state.error.clone())
                });
            }
            checks
        };
        let jobs = readings.iter().map(|reading| (reading.state.target.clone(), examine(reading)));
        let mut checks: Vec<_> =
            join_limited(jobs.collect(), estate.parallelism).await.into_iter().flatten().collect();
        drop(progress);
        checks.push(Check::plain(
            format!("ledger {}", ledger.location()),
            "read",
            ledger.load().await.err().map(|error| error.to_string()),
        ));

        let is_well = checks.iter().all(|check| check.ok || check.optional);
        self.format
            .print(&json::document(&estate, is_well, json::list("checks", &checks)), |medium| {
                render(&checks, medium)
            })?;
        Ok(if is_well { Exit::Done } else { Exit::Failed })
    }
}

async fn probe(
    doctor: Option<(&Arc<dyn Doctor>, Site)>,
    sample: &Snapshot,
    needs: Needs<'_>,
) -> Vec<Check> {
    let Some((doctor, site)) = doctor else { return Vec::new() };
    doctor
        .probe(&site, sample, needs)
        .await
        .into_iter()
        .map(|probe| Check::of_probe(&site, probe))
        .collect()
}

fn render(checks: &[Check], medium: Medium) -> String {
    let mut page = Page::new(medium);
    for group in checks.chunk_by(|a, b| a.subject == b.subject) {
        page.say(Tone::Strong, &group[0].subject);
        let granted =
            text::join(group.iter().filter(|check| check.ok).map(|check| &check.permission));
        if !granted.is_empty() {
            page.wrapped(Tone::Good, "  ok       ", &granted);
        }
        for Check { permission, optional, error, template, .. } in
            group.iter().filter(|check| !check.ok)
        {
            let (tone, mark) =
                if *optional { (Tone::Caution, "  optional ") } else { (Tone::Bad, "  missing  ") };
            let template = template.iter().map(|template| format!(" (granted by {template})"));
            page.wrapped(
                tone,
                mark,
                &format!(
                    "{permission}{}: {}",
                    String::from_iter(template),
                    error.as_deref().unwrap_or_default()
                ),
            );
        }
    }
    match checks.iter().filter(|check| !check.ok && !check.optional).count() {
        0 => page.say(Tone::Strong, "Everything that the scope needs works."),
        missing => page.say(Tone::Bad, &format!("{} failed.", count(missing, "check"))),
    }
    page.finish()
}
