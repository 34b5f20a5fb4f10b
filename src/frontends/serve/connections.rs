//! Accepts connections, and sees to it that no client keeps one from others.

use std::collections::VecDeque;
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutStream;
use tokio_util::sync::CancellationToken;

const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_CONNECTIONS: usize = 1024;
/// For a request's head, and again for its body.
pub const READ_TIME: Duration = Duration::from_secs(10);
/// How long a client may take nothing of an answer.
const WRITE_TIME: Duration = Duration::from_secs(15);
/// For the answers under way when the server is stopped.
const GRACE: Duration = Duration::from_secs(3);

/// By hand and not through `axum::serve`, which waits for a client forever.
pub async fn accept(listener: TcpListener, router: Router, stop: CancellationToken) {
    let limit = connection_limit();
    let mut open = VecDeque::<JoinHandle<()>>::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let Ok((socket, _)) = accepted else {
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        };
        open.retain(|connection| !connection.is_finished());
        // Turning the newcomer away would let a crowd of idle clients fail the health check.
        if open.len() >= limit
            && let Some(oldest) = open.pop_front()
        {
            oldest.abort();
            oldest.await.ok();
        }
        open.push_back(tokio::spawn(answer(socket, router.clone(), stop.clone())));
    }
    futures::future::join_all(open).await;
}

/// Half of the files that the process may open are kept for reading the clouds.
fn connection_limit() -> usize {
    let files = rlimit::increase_nofile_limit(16 * MAX_CONNECTIONS as u64).unwrap_or(256);
    MAX_CONNECTIONS.min(files as usize / 2)
}

async fn answer(socket: TcpStream, router: Router, stop: CancellationToken) {
    let mut socket = TimeoutStream::new(socket);
    socket.set_write_timeout(Some(WRITE_TIME));
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(READ_TIME).max_buf_size(MAX_HEAD_BYTES);
    let (socket, service) = (TokioIo::new(Box::pin(socket)), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(http.serve_connection(socket, service));
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        timeout(GRACE, connection).await.ok();
    }
}
