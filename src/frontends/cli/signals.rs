use futures::stream::{self, BoxStream, StreamExt};
use tokio_util::sync::CancellationToken;

use super::console;

/// A token that Ctrl-C or SIGTERM cancels. A second signal ends the process at once.
pub fn on_interrupt(notice: &'static str) -> CancellationToken {
    let token = CancellationToken::new();
    let (cancel, mut signals) = (token.clone(), listen());
    tokio::spawn(async move {
        if signals.next().await.is_some() {
            console::note(notice);
            cancel.cancel();
        }
        if signals.next().await.is_some() {
            std::process::exit(130);
        }
    });
    token
}

/// The handlers are in place when this returns, and not only once the stream is first polled.
#[cfg(unix)]
fn listen() -> BoxStream<'static, ()> {
    use tokio::signal::unix::{SignalKind, signal};
    let signals = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().flat_map(signal);
    let streams =
        signals.map(|mut signal| stream::poll_fn(move |context| signal.poll_recv(context)));
    stream::select_all(streams).boxed()
}

#[cfg(windows)]
fn listen() -> BoxStream<'static, ()> {
    let signals = tokio::signal::windows::ctrl_c().into_iter();
    let streams =
        signals.map(|mut signal| stream::poll_fn(move |context| signal.poll_recv(context)));
    stream::select_all(streams).boxed()
}
