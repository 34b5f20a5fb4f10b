use super::{Exit, Invocation};
use crate::engine::{Engine, Reach, Settings};
use crate::frontends::mcp;
use crate::support::error::Result;
use crate::support::progress::Silent;

/// Give your own AI assistant the read-only tools, over MCP
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  subnetctl -C /path/to/network mcp")]
pub struct Args;

impl Args {
    pub async fn run(self, invocation: Invocation) -> Result<Exit> {
        let settings = Settings {
            reach: Reach::Narrowed,
            progress: Silent::START,
            ..invocation.settings.clone()
        };
        // A client shows why a server did not start, and few show why each call fails.
        invocation.open_with(invocation.scope()?, &settings)?;
        mcp::serve(move || Engine::open(invocation.scope()?, &settings)).await.map(|()| Exit::Done)
    }
}
