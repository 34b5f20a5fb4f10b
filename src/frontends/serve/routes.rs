//! The HTTP interface. A handler only hands out what was published, so none waits for a cloud.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderValue};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::access::{Access, is_cross_site};
use super::connections::READ_TIME;
use super::published::{Document, Documents, FIRST_READ, Published};
use super::shared::Shared;
use crate::engine::Reach;
use crate::frontends::investigate::{self, Model};
use crate::support::text::printable;
use crate::view::dashboard::html::Page;

const MAX_BODY_BYTES: usize = 16 << 10;

#[derive(Clone)]
struct App {
    page: Arc<Page>,
    shared: Arc<Shared>,
    access: Access,
    investigations: Arc<AtomicUsize>,
}

struct Refusal(StatusCode, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.1}))).into_response()
    }
}

fn refuse(status: StatusCode, message: impl ToString) -> Refusal {
    Refusal(status, message.to_string())
}

impl App {
    fn published(&self) -> Result<Arc<Published>, Refusal> {
        let published = self.shared.published.borrow().clone();
        published.ok_or_else(|| refuse(StatusCode::SERVICE_UNAVAILABLE, FIRST_READ))
    }
}

pub fn router(page: Page, shared: Arc<Shared>, access: Access) -> Router {
    let app = App { page: Arc::new(page), shared, access, investigations: Arc::default() };
    let document = |choose: fn(&Documents) -> &Document| {
        get(move |State(app): State<App>, headers: HeaderMap| async move {
            send(choose(&app.published()?.documents), &headers)
        })
    };
    Router::new()
        .route("/api/inventory", document(|all| &all.inventory))
        .route("/api/dashboard", document(|all| &all.dashboard))
        .route("/api/findings", document(|all| &all.findings))
        .route("/api/plan", document(|all| &all.plan))
        .route("/api/space", document(|all| &all.space))
        .route("/api/status", get(async |State(app): State<App>| Json(app.shared.monitor.status())))
        .route("/api/read", post(read_now))
        .route("/api/investigate", post(ask))
        .route("/metrics", get(metrics))
        .route_layer(middleware::from_fn_with_state(app.clone(), require_token))
        // The page holds no data, and asks for the token itself.
        .route("/", get(async |State(app): State<App>| Html(app.page.html.clone())))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(async |State(app): State<App>| app.published().map(|_| "ok\n")))
        .fallback(async || refuse(StatusCode::NOT_FOUND, "there is no such page"))
        .layer(middleware::from_fn_with_state(app.clone(), guard))
        .with_state(app)
}

async fn guard(State(app): State<App>, request: Request, next: Next) -> Response {
    let mut response = if app.access.accepts_host(request.headers()) {
        next.run(request).await
    } else {
        let message = "on loopback, the Host must be localhost or a loopback address";
        refuse(StatusCode::FORBIDDEN, message).into_response()
    };
    let policy = format!("{}; frame-ancestors 'none'", app.page.content_security_policy);
    let headers = response.headers_mut();
    headers.extend(
        HeaderValue::try_from(policy).map(|policy| (header::CONTENT_SECURITY_POLICY, policy)),
    );
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("private, no-cache"));
    response
}

async fn require_token(State(app): State<App>, request: Request, next: Next) -> Response {
    if app.access.accepts_token(request.headers()) {
        return next.run(request).await;
    }
    let refusal =
        refuse(StatusCode::UNAUTHORIZED, "send the token as `Authorization: Bearer TOKEN`");
    ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}

fn send(document: &Document, request: &HeaderMap) -> Result<Response, Refusal> {
    let (body, tag) =
        document.as_ref().map_err(|error| refuse(StatusCode::SERVICE_UNAVAILABLE, error))?;
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::ETAG, tag)];
    Ok(match request.get(header::IF_NONE_MATCH).is_some_and(|known| known == tag) {
        true => (StatusCode::NOT_MODIFIED, headers).into_response(),
        false => (headers, body.clone()).into_response(),
    })
}

async fn read_now(State(app): State<App>, headers: HeaderMap) -> Result<Response, Refusal> {
    refuse_other_sites(&headers)?;
    let Err(seconds) = app.shared.monitor.request_read() else {
        return Ok((StatusCode::ACCEPTED, Json(app.shared.monitor.status())).into_response());
    };
    let error = format!("a read was asked for a moment ago; try again in {seconds} s");
    let body = Json(json!({"error": error, "retry_after_seconds": seconds}));
    let retry_after = [(header::RETRY_AFTER, seconds.to_string())];
    Ok((StatusCode::TOO_MANY_REQUESTS, retry_after, body).into_response())
}

fn refuse_other_sites(headers: &HeaderMap) -> Result<(), Refusal> {
    if is_cross_site(headers) {
        return Err(refuse(StatusCode::FORBIDDEN, "another site may not ask"));
    }
    Ok(())
}

async fn metrics(State(app): State<App>) -> Response {
    let published = app.published().ok();
    let scope = published.as_ref().map(|it| it.engine.scope.ledger_name());
    let counters = app.shared.counters.render(scope, app.shared.host.calls());
    let parts = [published.map(|it| it.gauges.clone()).unwrap_or_default(), Bytes::from(counters)];
    let body = Body::from_stream(stream::iter(parts).map(Ok::<_, Infallible>));
    ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], body).into_response()
}

/// One of the `max_investigations`, given back when it is dropped.
struct Permit(Arc<AtomicUsize>);

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

async fn read_question(request: Request) -> Result<String, Refusal> {
    #[derive(Deserialize)]
    struct Asked {
        question: String,
    }
    refuse_other_sites(request.headers())?;
    let body = timeout(READ_TIME, axum::body::to_bytes(request.into_body(), MAX_BODY_BYTES)).await;
    let body = body.map_err(|_| refuse(StatusCode::REQUEST_TIMEOUT, "the body took too long"))?;
    let body = body.map_err(|_| {
        refuse(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over {MAX_BODY_BYTES} bytes"))
    })?;
    let Asked { question } = serde_json::from_slice(&body)
        .map_err(|_| refuse(StatusCode::BAD_REQUEST, r#"send {"question": "…"}"#))?;
    investigate::check_question(&question)
        .map_err(|error| refuse(StatusCode::BAD_REQUEST, error))?;
    Ok(question)
}

async fn ask(State(app): State<App>, request: Request) -> Result<Response, Refusal> {
    let question = read_question(request).await?;
    let model = Model::from_environment()
        .map_err(|error| refuse(StatusCode::SERVICE_UNAVAILABLE, error))?;
    let scope = app.published()?.engine.scope.clone();
    let under_way = app.investigations.fetch_add(1, Ordering::Relaxed);
    let slot = Permit(Arc::clone(&app.investigations));
    if under_way >= scope.serve.max_investigations {
        let message = "too many questions are under way; ask again in a moment";
        return Err(refuse(StatusCode::TOO_MANY_REQUESTS, message));
    }
    let engine = app.shared.host.engine(Arc::unwrap_or_clone(scope), Reach::Narrowed);
    let engine = engine.map_err(|error| refuse(StatusCode::INTERNAL_SERVER_ERROR, error))?;

    // A client that leaves drops the receiver, which ends the work.
    let (sender, mut receiver) = mpsc::channel(64);
    let work = tokio::spawn(async move {
        let _slot = slot;
        let ended = investigate::investigate(engine, &model, &question, &sender).await;
        ended.err().map(|error| error.to_string())
    });
    let Some(first) = receiver.recv().await else {
        return Err(refuse(StatusCode::BAD_GATEWAY, work.await.ok().flatten().unwrap_or_default()));
    };
    let failure = stream::once(work)
        .filter_map(async |ended| Some(format!("\nerror: {}\n", printable(&ended.ok()??))));
    let text = stream::iter([first])
        .chain(stream::poll_fn(move |context| receiver.poll_recv(context)))
        .chain(failure);
    let body = Body::from_stream(text.map(Ok::<_, Infallible>));
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], body).into_response())
}
