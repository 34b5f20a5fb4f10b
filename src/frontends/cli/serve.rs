use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use subnetctl_core::Calls;

use super::{Exit, Invocation, signals};
use crate::engine::{Engine, Reach, Settings};
use crate::frontends::serve::{Access, Host, serve};
use crate::scope::Scope;
use crate::support::error::Result;
use crate::support::progress::Silent;

/// Keep the inventory current, with metrics and a dashboard
///
/// On any address but loopback, requests need the bearer token in SUBNETCTL_SERVE_TOKEN.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  subnetctl serve\n  subnetctl serve --listen 0.0.0.0:8080 --no-auth"
)]
pub struct Args {
    /// The address and port
    #[arg(long, default_value = "127.0.0.1:8080", value_name = "ADDRESS", value_parser = address)]
    listen: SocketAddr,
    /// Ask for no token, behind a proxy that authenticates
    #[arg(long)]
    no_auth: bool,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replace("localhost:", "127.0.0.1:").parse().map_err(|_| "write it like 127.0.0.1:8080")
}

impl Args {
    pub async fn run(self, invocation: Invocation) -> Result<Exit> {
        let access =
            Access::new(self.listen, std::env::var("SUBNETCTL_SERVE_TOKEN").ok(), self.no_auth)?;
        serve(Arc::new(invocation), self.listen, access, signals::on_interrupt("stopping")).await?;
        Ok(Exit::Done)
    }
}

impl Host for Invocation {
    fn scope_path(&self) -> PathBuf {
        Invocation::scope_path(self)
    }

    fn load_scope(&self) -> Result<Scope> {
        self.scope()
    }

    fn engine(&self, scope: Scope, reach: Reach) -> Result<Engine> {
        self.open_with(scope, &Settings { reach, progress: Silent::START, ..self.settings.clone() })
    }

    fn calls(&self) -> &Arc<Calls> {
        &self.settings.calls
    }
}
