use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use futures::future::join_all;
use subnetctl_core::{Account, Directory, Doctor, Provider, shell};

use super::{Exit, Invocation, console};
use crate::engine::Engine;
use crate::engine::doctor::{self, Examined};
use crate::inventory::Inventory;
use crate::scope::starter::{Obstacle, Starter, Trial};
use crate::scope::{self, Scope};
use crate::support::error::{Error, Result};
use crate::support::text::{self, printable};

const DEMO_SCOPE: &str = include_str!("../../../examples/demo/subnetctl.toml");
const DEMO_FILES: [(&str, &str); 2] = [
    ("estate.json", include_str!("../../../examples/demo/estate.json")),
    ("subnets.csv", include_str!("../../../examples/demo/subnets.csv")),
];

/// Write a first scope file (subnetctl.toml) from your credentials
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  subnetctl init --provider aws\n  subnetctl -C demo init --demo"
)]
pub struct Args {
    /// Write the demo instead, which needs no credentials
    #[arg(long)]
    demo: bool,
    /// Look for this cloud's credentials only
    #[arg(long, ignore_case = true, conflicts_with = "demo")]
    #[arg(value_parser = super::inventory::provider())]
    provider: Option<Provider>,
}

impl Args {
    pub async fn run(self, invocation: &Invocation) -> Result<Exit> {
        let path = invocation.scope_path();
        let directory = path.parent().unwrap_or(Path::new(""));
        let mut files = Vec::new();
        if self.demo {
            files.extend(DEMO_FILES.iter().map(|(name, text)| (directory.join(name), *text)));
        }
        if let Some(taken) = [&path]
            .into_iter()
            .chain(files.iter().map(|(path, _)| path))
            .find(|path| path.symlink_metadata().is_ok())
        {
            return Err(Error::hinted(
                format!("{} exists already", taken.display()),
                "init never overwrites; choose another directory with -C",
            ));
        }
        let scope =
            if self.demo { DEMO_SCOPE.to_owned() } else { self.survey(invocation, &path).await? };
        files.insert(0, (path.clone(), &scope));
        fs::create_dir_all(directory).map_err(|error| Error::file("create", directory, &error))?;
        for (path, text) in &files {
            let written =
                File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
            written.map_err(|error| Error::file("write", path, &error))?;
        }
        let written = text::join(files.iter().map(|(path, _)| path.display()));
        let next = if self.demo { "plan" } else { "inventory" };
        let file = path.to_string_lossy();
        let place = if file == scope::FILE_NAME { &[][..] } else { &["-f", &file] };
        let next = shell::command([&["subnetctl"], place, &[next]].concat());
        console::print(&format!("Wrote {}. Next: `{next}`.\n", printable(&written)))?;
        Ok(Exit::Done)
    }

    /// Finds the accounts at hand and tries each as `doctor` would, to keep those that work.
    async fn survey(&self, invocation: &Invocation, path: &Path) -> Result<String> {
        let (mut engine, mut doctors) =
            Engine::with_doctors(Scope::parse(path, String::new())?, &invocation.settings)?;
        invocation.announce(&engine)?;
        doctors.retain(|provider, _| self.provider.is_none_or(|only| only == *provider));
        let found = doctors.iter().map(|(provider, doctor)| at_hand(*provider, doctor.as_ref()));
        for (provider, (accounts, directory)) in doctors.keys().zip(join_all(found).await) {
            let cloud = Arc::make_mut(&mut engine.scope).cloud_mut(*provider);
            cloud.accounts = accounts.into_iter().map(Arc::new).collect();
            cloud.directory = directory;
        }
        if !engine.scope.has_accounts() {
            return Err(Error::hinted(
                "no cloud's credentials were found",
                "sign in with a cloud's own CLI, or try `subnetctl init --demo`",
            ));
        }

        let (accounts, examined) = doctor::examine_clouds(&engine, &doctors).await;
        let (mut trials, mut readings) = (Vec::new(), Vec::new());
        for Examined { reading, checks } in examined {
            let target = &reading.state.target;
            let blocking = doctor::causes(&checks).into_iter().find(|cause| !cause.optional);
            if let Some(site) = accounts.site(target) {
                let obstacle = blocking.map(|cause| Obstacle {
                    cause: format!("{} failed: {}", text::join(&cause.permissions), cause.error),
                    fix: cause.fix,
                });
                trials.push(Trial { site, obstacle });
                readings.push(reading);
            } else {
                // Only an organization that could not be listed has no site.
                say_not_offered(target.provider, reading.state.cause());
                Arc::make_mut(&mut engine.scope).cloud_mut(target.provider).directory = None;
            }
        }

        let inventory = Inventory::new(&engine.scope, readings);
        let keys = inventory.resources().flat_map(|it| {
            it.tags().into_iter().flatten().map(move |(key, _)| (it.provider(), key.as_str()))
        });
        let starter = Starter::new(&engine.scope, &trials, keys);
        starter.notes.iter().for_each(|note| console::note(note));
        if !starter.names_an_account {
            return Err(Error::hinted(
                "no account could be read, so nothing was written",
                "fix what is named above and run it again, or try `subnetctl init --demo`",
            ));
        }
        Ok(starter.text)
    }
}

/// The caller's own accounts in one cloud, and its organization if it may list that.
async fn at_hand(provider: Provider, doctor: &dyn Doctor) -> (Vec<Account>, Option<Directory>) {
    let accounts = match doctor.own_accounts().await {
        Ok(accounts) => accounts,
        Err(error) => {
            console::note(&format!("{}: {error}", provider.rules().title));
            return (Vec::new(), None);
        }
    };
    let directory = doctor.own_directory().await.unwrap_or_else(|error| {
        say_not_offered(provider, &error.message);
        None
    });
    (accounts, directory)
}

fn say_not_offered(provider: Provider, cause: &str) {
    let title = provider.rules().title;
    console::note(&format!(
        "{title}: the organization cannot be listed, so it is left out: {cause}"
    ));
}
