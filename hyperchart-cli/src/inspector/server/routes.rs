//! The API's paths. Runs block, so each answer is worked out off the server's thread.

use super::response::Json;
use super::{actions, assets, events, start};
use crate::inspector::catalog::Catalog;
use crate::inspector::chart::Drawing;
use crate::inspector::error::{InspectorError, Result};
use crate::inspector::query::{Query, required};
use crate::inspector::recent::{Recent, locked};
use crate::inspector::run::BranchView;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use hyperchart::limits::MAX_VALUE_BYTES;
use hyperchart_runner::internal::form::Input;
use serde::Serialize;
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

type Shared = State<Arc<Catalog>>;

/// The answers to the latest actions that were given a name, or nothing for those that have not succeeded.
type DoneActions = Arc<Recent<String, Arc<Mutex<Option<Json>>>, 1000>>;

const DOWNLOAD_CHUNK_BYTES: u64 = 256 << 10;

/// A chart with no run.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct ChartOnItsOwn {
    #[serde(flatten)]
    drawing: Drawing,
    /// Whether a run of it can be started from here.
    can_start: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct EditedChart {
    /// The `chart.json` that the run came from, if that now differs from the copy that the run goes on with.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<PathBuf>,
}

pub(super) fn routes(catalog: Arc<Catalog>) -> Router {
    Router::new()
        .route("/api/runs", get(|State(catalog): Shared| blocking(move || runs(&catalog))))
        .route("/api/events", get(|State(catalog): Shared| async { events::of_runs(catalog) }))
        .route("/api/inbox", get(|State(catalog): Shared| blocking(move || inbox(&catalog))))
        .route("/api/charts", get(|State(catalog): Shared| blocking(move || Json::of(&catalog.charts()))))
        .route("/api/schedules", get(|State(catalog): Shared| blocking(move || schedules(&catalog))))
        .route("/api/schedules/{name}/{action}", post(act_on_schedule))
        .route("/api/charts/{key}", get(chart))
        .route("/api/charts/{key}/run", post(start_run))
        .route("/api/runs/{key}", get(snapshot))
        .route("/api/runs/{key}/events", get(snapshots))
        .route("/api/runs/{key}/download", get(download))
        .route("/api/runs/{key}/image", get(image))
        .route("/api/runs/{key}/{part}", get(part).post(act))
        .fallback(assets::serve)
        .layer(DefaultBodyLimit::max(2 * MAX_VALUE_BYTES))
        .layer(Extension(DoneActions::default()))
        .with_state(catalog)
}

pub(super) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(std::io::Error::other)?
}

impl<S: Send + Sync> FromRequestParts<S> for Query {
    type Rejection = InspectorError;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        match axum::extract::Query::try_from_uri(&request.uri) {
            Ok(axum::extract::Query(query)) => Ok(query),
            Err(rejection) => Err(InspectorError::BadRequest(rejection.body_text())),
        }
    }
}

pub(super) fn runs(catalog: &Catalog) -> Result<Json> {
    let rows = locked(&catalog.listing).rows(&catalog.runner, catalog.project.as_deref())?;
    Json::of(&rows)
}

fn inbox(catalog: &Catalog) -> Result<Json> {
    Json::of(&locked(&catalog.listing).inbox(&catalog.runner)?)
}

fn schedules(catalog: &Catalog) -> Result<Json> {
    Json::of(&catalog.project_runner().schedules(false)?)
}

async fn act_on_schedule(
    State(catalog): Shared,
    Extension(done): Extension<DoneActions>,
    Path((name, action)): Path<(String, String)>,
    query: Query,
) -> Result<Json> {
    let runner = catalog.project_runner();
    let act = move || match action.as_str() {
        "pause" => Json::of(&runner.pause_schedule(&name)?),
        "resume" => Json::of(&runner.resume_schedule(&name)?),
        "run" => Json::of(&actions::Resumed { run_id: runner.run_schedule(&name)?.id().into(), notes: Vec::new() }),
        _ => Err(InspectorError::Missing(format!("`{action}` for a schedule"))),
    };
    blocking(move || once(&done, &query, act)).await
}

async fn chart(State(catalog): Shared, Path(key): Path<String>, query: Query) -> Result<Json> {
    blocking(move || {
        let drawing = Drawing::of(&catalog.chart(&key)?.program(), &query.folded());
        Json::of(&ChartOnItsOwn { drawing, can_start: catalog.chart_origin(&key).is_some() })
    })
    .await
}

async fn snapshot(State(catalog): Shared, Path(key): Path<String>, query: Query) -> Result<Response> {
    blocking(move || {
        catalog.view(&key, query.branch.as_deref(), |view| match query.unless {
            Some(known) if known == view.version()? => Ok(StatusCode::NO_CONTENT.into_response()),
            _ => Ok(Json::of(&view.snapshot(&query)?)?.into_response()),
        })
    })
    .await
}

async fn snapshots(State(catalog): Shared, Path(key): Path<String>, query: Query) -> Response {
    events::of_run(catalog, key, query)
}

async fn part(State(catalog): Shared, Path((key, part)): Path<(String, String)>, query: Query) -> Result<Json> {
    blocking(move || match part.as_str() {
        // These take time and need no view, so they keep no other request waiting.
        "changes" => Json::of(&*catalog.diffs.list(&catalog.run(&key)?, &query)?),
        "patch" => Json::of(&catalog.diffs.patch(&catalog.run(&key)?, &query)?),
        "edited" => Json::of(&EditedChart { path: catalog.run(&key)?.unoffered_edit() }),
        _ => catalog.view(&key, query.branch.as_deref(), |view| part_of_view(&catalog, view, &part, &query)),
    })
    .await
}

fn part_of_view(catalog: &Catalog, view: &mut BranchView, part: &str, query: &Query) -> Result<Json> {
    let machine = view.follower().machine();
    match part {
        "chart" if query.folded.is_some() => Json::of(&Drawing::of(machine.program(), &query.folded())),
        "chart" => Json::of(&*view.drawing()),
        "args" => Json::of(&view.args(query)?),
        "args-form" => {
            let program = machine.program().clone();
            Json::of(&Input::of_arguments(program.chart(), &view.args(query)?))
        }
        "branches" => Json::of(&view.branches()?),
        "rewinds" => Json::of(&view.rewinds()?),
        "facts" => Json::of(&view.facts(query)?),
        "visits" => Json::of(&view.visits(query)?),
        "visit" => Json::of(&view.visit(query)?),
        "items" => Json::of(&view.items(query)?),
        "item" => Json::of(&view.item(query)?),
        "messages" => Json::of(&view.messages(query)?),
        "costs" => Json::of(&view.costs(query)?),
        "transcript" if query.entry.is_some() => Json::of(&view.transcript_entry(query, &*catalog.transcripts)?),
        "transcript" => Json::of(&view.transcript(query, &*catalog.transcripts)?),
        "output" => Json::of(&view.output(query)?),
        "artifact" => Json::of(&view.artifact(query)?),
        _ => Err(InspectorError::Missing(format!("`{part}` in a run"))),
    }
}

async fn act(
    State(catalog): Shared,
    Extension(done): Extension<DoneActions>,
    Path((key, action)): Path<(String, String)>,
    query: Query,
    body: Bytes,
) -> Result<Json> {
    blocking(move || {
        let answer = once(&done, &query, || actions::act(&catalog, &key, &action, &body));
        locked(&catalog.listing).doubt(&key);
        answer
    })
    .await
}

async fn start_run(
    State(catalog): Shared,
    Extension(done): Extension<DoneActions>,
    Path(key): Path<String>,
    query: Query,
    body: Bytes,
) -> Result<Json> {
    blocking(move || once(&done, &query, || start::start(&catalog, &key, &body))).await
}

/// Does `action`, unless a request of the same name has done it. A page that gets no answer cannot know whether its
/// request arrived, and so sends it again.
fn once(done: &DoneActions, query: &Query, action: impl FnOnce() -> Result<Json>) -> Result<Json> {
    let Some(name) = &query.request else { return action() };
    let shared = done.get_or_insert_with(name.clone(), Arc::default);
    let mut answer = locked(&shared);
    match &*answer {
        Some(earlier) => Ok(earlier.clone()),
        None => Ok(answer.insert(action()?).clone()),
    }
}

async fn download(State(catalog): Shared, Path(key): Path<String>, query: Query) -> Result<Response> {
    attachment(catalog, key, query, "application/octet-stream").await
}

/// A file as the type of image that its `path` says. In an `<img>`, no script of an SVG runs.
async fn image(State(catalog): Shared, Path(key): Path<String>, query: Query) -> Result<Response> {
    let path = required(&query.path, "path")?.to_lowercase();
    let kind = match path.rsplit('.').next() {
        Some("png") => "image/png",
        Some("jpg" | "jpeg") => "image/jpeg",
        Some("gif") => "image/gif",
        Some("webp") => "image/webp",
        Some("avif") => "image/avif",
        Some("ico") => "image/x-icon",
        Some("svg") => "image/svg+xml",
        _ => return Err(InspectorError::BadRequest(format!("`{path}` is not the name of an image"))),
    };
    attachment(catalog, key, query, kind).await
}

/// Always an attachment, so that a browser never opens what an agent wrote as a page.
async fn attachment(catalog: Arc<Catalog>, key: String, query: Query, kind: &'static str) -> Result<Response> {
    let content = blocking(move || match query.diff {
        Some(_) => catalog.diffs.download(&catalog.run(&key)?, &query),
        None => catalog.view(&key, query.branch.as_deref(), |view| view.download(&query)),
    });
    let chunks = futures_util::stream::try_unfold(content.await?, |mut content| {
        blocking(move || {
            let mut chunk = Vec::new();
            content.by_ref().take(DOWNLOAD_CHUNK_BYTES).read_to_end(&mut chunk)?;
            Ok((!chunk.is_empty()).then_some((chunk, content)))
        })
    });
    let headers = [(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, "attachment")];
    Ok((headers, Body::from_stream(chunks)).into_response())
}
