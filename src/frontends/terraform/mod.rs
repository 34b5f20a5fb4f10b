//! The provider for Terraform and OpenTofu, which this program is when one of them starts it.
//!
//! `rpc` answers the calls of the plugin protocol. What needs the ledger goes in a queue to the
//! `worker`, and `planning` needs nothing but the call itself.

mod calls;
mod diagnostics;
mod held;
mod importing;
mod install;
mod lost;
pub mod planning;
mod rpc;
pub mod schema;
pub mod state;
#[cfg(test)]
mod tests;
mod tls;
mod values;
pub mod wire;
mod worker;

use std::net::Ipv4Addr;
use std::time::Duration;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use subnetctl_core::variable;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

pub use self::install::{SOURCE, install};
use crate::engine::Settings;
use crate::support::error::{Error, Result};

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// A command that Terraform runs for a resource has arguments, whatever it inherits.
pub fn is_starting_us() -> bool {
    std::env::args_os().len() == 1 && variable("TF_PLUGIN_MAGIC_COOKIE").as_deref() == Some(COOKIE)
}

/// Runs until Terraform says so, or is gone. `print` writes to the standard output.
pub async fn serve(settings: Settings, print: fn(&str) -> Result<()>) -> Result<()> {
    let client = variable("PLUGIN_CLIENT_CERT").ok_or_else(|| {
        let advice = "let Terraform start it, and do not set TF_DISABLE_PLUGIN_TLS";
        Error::hinted("the provider serves only a client that has a certificate", advice)
    })?;
    let (acceptor, certificate) = tls::acceptor(&client)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(Error::new)?;
    let address = listener.local_addr().map_err(Error::new)?;
    // Terraform gets the same signal, and lets the calls under way finish.
    let interrupts = async { while tokio::signal::ctrl_c().await.is_ok() {} };
    tokio::spawn(interrupts);
    tokio::task::yield_now().await;
    print(&format!("1|6|tcp|{address}|grpc|{}\n", STANDARD_NO_PAD.encode(certificate)))?;

    let (shutdown, (queue, worker)) = (CancellationToken::new(), worker::start(settings));
    tokio::spawn(accept(listener, acceptor, rpc::routes(queue, shutdown.clone())));
    tokio::select! {
        () = worker => {}
        () = orphaned() => {}
        // The answer to that call is still on its way.
        () = shutdown.cancelled() => tokio::time::sleep(Duration::from_millis(5)).await,
    }
    Ok(())
}

async fn accept(listener: TcpListener, acceptor: TlsAcceptor, routes: axum::Router) {
    while let Ok((stream, _)) = listener.accept().await {
        let (acceptor, service) = (acceptor.clone(), TowerToHyperService::new(routes.clone()));
        stream.set_nodelay(true).ok();
        tokio::spawn(async move {
            let stream = TokioIo::new(acceptor.accept(stream).await.ok()?);
            http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await.ok()
        });
    }
}

/// A Terraform that is killed tells nobody, and its connection also closes when it is idle.
#[cfg(unix)]
async fn orphaned() {
    let parent = std::os::unix::process::parent_id();
    while std::os::unix::process::parent_id() == parent {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

#[cfg(not(unix))]
async fn orphaned() {
    std::future::pending().await
}
