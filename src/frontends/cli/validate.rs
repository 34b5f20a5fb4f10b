use super::{Exit, Invocation, console};
use crate::support::error::Result;
use crate::support::text::{count, printable};

/// Check the scope file without calling a cloud
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  subnetctl validate\n  subnetctl -f staging.toml validate")]
pub struct Args;

impl Args {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let scope = invocation.scope()?;
        let accounts = scope.clouds.iter().map(|cloud| cloud.accounts.len()).sum();
        let organizations = scope.clouds.iter().filter(|cloud| cloud.directory.is_some()).count();
        if scope.providers().next().is_none() && scope.sandbox.is_none() {
            console::warn("the scope names no account");
        }
        let counts = [
            (accounts, "account"),
            (organizations, "organization"),
            (scope.claims.len(), "claim"),
            (scope.leases.len(), "lease section"),
            (scope.imports.len(), "import"),
            (scope.pools.len(), "pool"),
        ];
        let counts: String = counts
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, noun)| format!(", {}", count(*number, noun)))
            .collect();
        let path = invocation.scope_path();
        console::print(&format!(
            "{} is valid{}.\n",
            printable(&path.to_string_lossy()),
            counts.replacen(',', ":", 1)
        ))?;
        Ok(Exit::Done)
    }
}
