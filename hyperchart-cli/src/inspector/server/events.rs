//! Pushes a run, or the list of runs, to a client whenever it changes.
//!
//! The page itself polls: a browser allows six connections to a server, and a stream would hold one for each window.

use super::response::Json;
use super::routes::{blocking, runs};
use crate::inspector::catalog::Catalog;
use crate::inspector::error::Result;
use crate::inspector::query::Query;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

const RUN_PAUSE: Duration = Duration::from_millis(100);
const LIST_PAUSE: Duration = Duration::from_secs(1);
/// A damaged log is read from its start at each try.
const FAULT_PAUSE: Duration = Duration::from_secs(2);

pub(super) fn of_runs(catalog: Arc<Catalog>) -> Response {
    changes(LIST_PAUSE, move || runs(&catalog).map(Some))
}

pub(super) fn of_run(catalog: Arc<Catalog>, key: String, mut query: Query) -> Response {
    changes(RUN_PAUSE, move || {
        let known = query.unless.take();
        catalog.view(&key, query.branch.clone().as_deref(), |view| {
            // The stream stays on the branch that it opened, whichever is driven next.
            query.branch.get_or_insert_with(|| view.follower().branch().to_string());
            let version = view.version()?;
            let snapshot = if known == Some(version) { None } else { Some(Json::of(&view.snapshot(&query)?)?) };
            query.unless = Some(version);
            Ok(snapshot)
        })
    })
}

/// Sends what `read` gives whenever that differs from the last time, and its errors as `fault` events.
fn changes(pause: Duration, read: impl FnMut() -> Result<Option<Json>> + Send + 'static) -> Response {
    let start = (read, String::new(), Duration::ZERO);
    let events = futures_util::stream::unfold(start, move |(mut read, sent, mut rest)| async move {
        loop {
            tokio::time::sleep(rest).await;
            let began = Instant::now();
            let found;
            (found, read) = blocking(move || Ok((read(), read))).await.ok()?;
            // A run that is costly to show is shown less often, and so leaves its runner the processor.
            rest = if found.is_ok() { pause.max(began.elapsed() * 3).min(FAULT_PAUSE) } else { FAULT_PAUSE };
            let (event, Json(data)) = match found {
                Ok(None) => continue,
                Ok(Some(json)) => (Event::default(), json),
                Err(error) => (Event::default().event("fault"), error.to_json()),
            };
            if data != sent {
                return Some((Ok::<_, Infallible>(event.data(&data)), (read, data, rest)));
            }
        }
    });
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}
