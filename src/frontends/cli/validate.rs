use super::{Exit, Invocation, console};
use crate::support::error::Result;
use crate::support::text::printable;
use crate::view;

/// Check the scope file without calling a cloud
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  subnetctl validate\n  subnetctl -f staging.toml validate")]
pub struct Args;

impl Args {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let scope = invocation.scope()?.require_whole()?;
        let accounts = scope.clouds.iter().map(|cloud| cloud.accounts.len()).sum();
        let organizations = scope.clouds.iter().filter(|cloud| cloud.directory.is_some()).count();
        if !scope.has_accounts() && scope.sandbox.is_none() && !scope.has_only_a_ledger() {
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
        let counts = view::nonzero_counts(&counts);
        let colon = if counts.is_empty() { "" } else { ": " };
        let path = invocation.scope_path().display().to_string();
        console::print(&format!("{} is valid{colon}{counts}.\n", printable(&path)))?;
        Ok(Exit::Done)
    }
}
