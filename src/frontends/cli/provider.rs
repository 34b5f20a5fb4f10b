use std::path::PathBuf;

use super::{Exit, Invocation, console};
use crate::frontends::terraform;
use crate::support::error::Result;
use crate::support::text::printable;

/// Install this program as a provider for Terraform and OpenTofu
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  subnetctl provider install")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Copy this program to where `terraform.local/subnetctl/subnetctl` is found
    #[command(after_help = "\
Examples:
  subnetctl provider install
  subnetctl provider install --dir /opt/terraform/mirror")]
    Install {
        /// A filesystem mirror [default: the user's directory of Terraform plugins]
        #[arg(long, value_name = "DIR")]
        dir: Option<PathBuf>,
        /// Replace another build of this version, which lock files then refuse
        #[arg(long)]
        force: bool,
    },
    /// What runs when Terraform starts the program
    #[command(hide = true)]
    Serve,
}

impl Args {
    pub async fn run(self, invocation: Invocation) -> Result<Exit> {
        match self.command {
            Command::Install { dir, force } => {
                let path = terraform::install(dir, force)?;
                let path = printable(&path.display().to_string()).into_owned();
                console::print(&format!("Installed {} as {path}.\n", terraform::SOURCE))?;
            }
            Command::Serve => terraform::serve(invocation.settings, console::print).await?,
        }
        Ok(Exit::Done)
    }
}
