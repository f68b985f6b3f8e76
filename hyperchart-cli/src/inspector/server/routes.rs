//! The API's paths. Runs block, so each answer is worked out off the server's thread.

use super::{actions, assets, events};
use crate::inspector::catalog::Catalog;
use crate::inspector::error::{InspectorError, Result};
use crate::inspector::json::object;
use crate::inspector::run::{Look, Watched};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::rejection::QueryRejection;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use hyperchart::Value;
use hyperchart::limits::MAX_VALUE_BYTES;
use hyperchart::log::LogFault;
use hyperchart_runner::Error;
use hyperchart_runner::history::HistoryError;
use hyperchart_runner::store::StoreError;
use std::io::Read;
use std::sync::Arc;

type Shared = State<Arc<Catalog>>;
type Asked = Result<Query<Look>, QueryRejection>;

const DOWNLOAD_CHUNK_BYTES: u64 = 256 << 10;

pub(super) fn routes(catalog: Arc<Catalog>) -> Router {
    Router::new()
        .route("/api/runs", get(|State(catalog): Shared| answer(move || catalog.runs())))
        .route("/api/events", get(|State(catalog): Shared| async { events::of_runs(catalog) }))
        .route("/api/charts", get(|State(catalog): Shared| answer(move || Ok(catalog.charts()))))
        .route(
            "/api/charts/{key}",
            get(|State(catalog): Shared, Path(key): Path<String>| answer(move || catalog.chart(&key))),
        )
        .route("/api/runs/{key}", get(snapshot))
        .route("/api/runs/{key}/events", get(snapshots))
        .route("/api/runs/{key}/download", get(download))
        .route("/api/runs/{key}/{part}", get(part).post(act))
        .fallback(assets::serve)
        .layer(DefaultBodyLimit::max(2 * MAX_VALUE_BYTES))
        .with_state(catalog)
}

pub(super) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(std::io::Error::other)?
}

async fn answer(work: impl FnOnce() -> Result<Value> + Send + 'static) -> Result<Response> {
    blocking(|| Ok(json(StatusCode::OK, &work()?))).await
}

fn json(status: StatusCode, body: &Value) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}

fn look(asked: Asked) -> Result<Look> {
    asked.map(|Query(look)| look).map_err(|rejection| InspectorError::BadRequest(rejection.body_text()))
}

async fn snapshot(State(catalog): Shared, Path(key): Path<String>, asked: Asked) -> Result<Response> {
    let look = look(asked)?;
    answer(move || catalog.watch(&key, look.branch.as_deref(), |watched| watched.snapshot(&look))).await
}

async fn snapshots(State(catalog): Shared, Path(key): Path<String>, asked: Asked) -> Result<Response> {
    Ok(events::of_run(catalog, key, look(asked)?))
}

async fn part(State(catalog): Shared, Path((key, part)): Path<(String, String)>, asked: Asked) -> Result<Response> {
    let look = look(asked)?;
    answer(move || {
        let read = |watched: &mut Watched| match part.as_str() {
            "chart" => Ok(watched.drawing().json.clone()),
            "args" => Ok(watched.follower().machine().args().into()),
            "branches" => watched.branches(),
            "facts" => watched.facts(&look),
            "visits" => watched.visits(&look),
            "items" => watched.items(&look),
            "visit" => watched.visit(&look),
            "transcript" => watched.transcript(&look, &*catalog.transcripts),
            "output" => watched.output(&look),
            "artifact" => watched.artifact(&look),
            _ => Err(InspectorError::Missing(format!("`{part}` in a run"))),
        };
        catalog.watch(&key, look.branch.as_deref(), read)
    })
    .await
}

async fn act(State(catalog): Shared, Path((key, action)): Path<(String, String)>, body: Bytes) -> Result<Response> {
    answer(move || actions::act(&catalog.run(&key)?, &action, &body)).await
}

/// Always an attachment of no known type, so that a browser never renders what an agent wrote.
async fn download(State(catalog): Shared, Path(key): Path<String>, asked: Asked) -> Result<Response> {
    let look = look(asked)?;
    let content =
        blocking(move || catalog.watch(&key, look.branch.as_deref(), |watched| watched.download(&look))).await?;
    let chunks = futures_util::stream::try_unfold(content, |mut content| {
        blocking(move || {
            let mut chunk = Vec::new();
            content.by_ref().take(DOWNLOAD_CHUNK_BYTES).read_to_end(&mut chunk)?;
            Ok((!chunk.is_empty()).then_some((chunk, content)))
        })
    });
    let headers = [(header::CONTENT_TYPE, "application/octet-stream"), (header::CONTENT_DISPOSITION, "attachment")];
    Ok((headers, Body::from_stream(chunks)).into_response())
}

impl InspectorError {
    pub(super) fn to_json(&self) -> Value {
        object! { "error": self.to_string(), "next": if let Self::Run(error) = self { error.next_command() } else { None } }
    }
}

impl IntoResponse for InspectorError {
    fn into_response(self) -> Response {
        let status = match &self {
            Self::Missing(_) | Self::Run(Error::Store(StoreError::NoSuchRun(_))) => StatusCode::NOT_FOUND,
            Self::Run(Error::History(HistoryError::Refused(LogFault::NoSuchBranch(_)))) => StatusCode::NOT_FOUND,
            Self::BadRequest(_) => StatusCode::BAD_REQUEST,
            Self::Run(Error::System { .. } | Error::Store(StoreError::Io { .. })) => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Run(_) => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        json(status, &self.to_json())
    }
}
