use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use futures::future::join_all;
use subnetctl_core::{Provider, shell};

use super::adapters::Reach;
use super::context::Session;
use super::{Context, Exit, console};
use crate::error::{Error, Result};
use crate::inventory::Inventory;
use crate::inventory::discovery::Part;
use crate::scope::{self, Scope, starter};
use crate::text::{self, printable};

const DEMO_SCOPE: &str = include_str!("../../examples/demo/subnetctl.toml");
const DEMO_FILES: [(&str, &str); 2] = [
    ("estate.json", include_str!("../../examples/demo/estate.json")),
    ("subnets.csv", include_str!("../../examples/demo/subnets.csv")),
];

/// Write a first scope file from the credentials at hand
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
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let path = context.scope_path();
        let directory = path.parent().unwrap_or(Path::new(""));
        let beside = DEMO_FILES
            .iter()
            .filter(|_| self.demo)
            .map(|(name, text)| (directory.join(name), *text));
        let mut files: Vec<_> = beside.collect();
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
            if self.demo { DEMO_SCOPE.to_owned() } else { self.survey(context, &path).await? };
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

    /// Finds the caller's accounts and reads them, to learn which tags the estate uses.
    async fn survey(&self, context: &Context, path: &Path) -> Result<String> {
        let Session { mut estate, adapters } =
            context.open(Scope::parse(path, String::new())?, Reach::Usual)?;
        let doctors = adapters
            .doctors
            .iter()
            .filter(|(provider, _)| self.provider.is_none_or(|only| only == **provider));
        let mut failures = Vec::new();
        for (provider, found) in join_all(
            doctors.map(async |(provider, doctor)| (*provider, doctor.own_accounts().await)),
        )
        .await
        {
            match found {
                Ok(accounts) => {
                    estate.scope.cloud_mut(provider).accounts =
                        accounts.into_iter().map(Arc::new).collect()
                }
                Err(error) => failures.push(format!("{}: {error}", provider.rules().title)),
            }
        }
        failures.iter().for_each(|failure| console::note(failure));
        if estate.scope.providers().next().is_none() {
            return Err(Error::hinted(
                "no cloud's credentials were found",
                "sign in with a cloud's own CLI, or try `subnetctl init --demo`",
            ));
        }
        let progress = (estate.progress)("Reading");
        let (_, readings) = estate.discovery(&Part::everything(), &*progress).run().await;
        drop(progress);
        let inventory = Inventory::new(&estate.scope, readings);
        crate::view::unreadable(&inventory.targets).iter().for_each(|line| console::warn(line));
        let keys = inventory.resources().flat_map(|it| {
            it.tags().into_iter().flatten().map(move |(key, _)| (it.provider(), key.as_str()))
        });
        Ok(starter::scope_file(&estate.scope, keys))
    }
}
