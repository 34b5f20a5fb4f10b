//! Keeps the inventory current and shows it. It is built from an engine, so it has no writer
//! and never takes a write identity.

mod access;
mod applies;
mod connections;
mod events;
mod gauges;
mod host;
mod ledger;
mod metrics;
pub(super) mod published;
mod reload;
mod routes;
mod schedule;
mod shared;
mod status;
mod sync;

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::access::Access;
pub use self::host::Host;
use self::metrics::Counters;
use self::reload::ScopeFile;
use self::shared::Shared;
use self::status::Monitor;
use self::sync::Synchronizer;
use crate::support::error::{Error, Result};
use crate::view::dashboard::html::Page;

/// Runs until `stop` is cancelled.
pub async fn serve(
    host: Arc<dyn Host>,
    address: SocketAddr,
    access: Access,
    stop: CancellationToken,
) -> Result<()> {
    let (scope_file, engine) = ScopeFile::open(Arc::clone(&host))?;
    let listener = TcpListener::bind(address).await;
    let listener = listener.map_err(|error| {
        let cause = format!("cannot listen on {address}: {error}");
        Error::hinted(cause, "choose another with --listen")
    })?;
    let address = listener.local_addr().unwrap_or(address);
    tracing::info!(target: "subnetctl::notice", "listening on http://{address}");

    let shared = Arc::new(Shared {
        host,
        counters: Counters::new().map_err(Error::new)?,
        monitor: Monitor::new(),
        published: watch::Sender::new(None),
    });
    let synchronizer = Synchronizer::new(Arc::clone(&shared), scope_file, engine)?;
    let router = routes::router(Page::live()?, shared, access);
    // A task of its own, so that no answer waits while a large inventory is worked through.
    let server = tokio::spawn(connections::accept(listener, router, stop.clone()));
    stop.run_until_cancelled(synchronizer.run()).await;
    server.await.map_err(Error::new)
}
