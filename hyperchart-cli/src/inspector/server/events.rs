//! Pushes a run, or the list of runs, to a page whenever it changes.

use super::routes::blocking;
use crate::inspector::catalog::Catalog;
use crate::inspector::error::Result;
use crate::inspector::run::Look;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use hyperchart::Value;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

const RUN_PAUSE: Duration = Duration::from_millis(100);
const LIST_PAUSE: Duration = Duration::from_secs(1);

/// A damaged log is read from its start at each try.
const FAULT_PAUSE: Duration = Duration::from_secs(2);

pub(super) fn of_runs(catalog: Arc<Catalog>) -> Response {
    changes(LIST_PAUSE, move || catalog.runs().map(Some))
}

pub(super) fn of_run(catalog: Arc<Catalog>, key: String, mut look: Look) -> Response {
    let mut seen = None;
    changes(RUN_PAUSE, move || {
        let before = seen.take();
        catalog.watch(&key, look.branch.clone().as_deref(), |watched| {
            // The page stays on the branch that it opened, whichever is driven next.
            look.branch.get_or_insert_with(|| watched.follower().branch().to_string());
            let pulse = watched.pulse()?;
            let snapshot = (before.as_ref() != Some(&pulse)).then(|| watched.snapshot(&look)).transpose()?;
            seen = Some(pulse);
            Ok(snapshot)
        })
    })
}

/// Sends what `read` gives whenever that differs from the last time, and its errors as `fault` events.
fn changes(pause: Duration, read: impl FnMut() -> Result<Option<Value>> + Send + 'static) -> Response {
    let events = futures_util::stream::unfold(
        (read, String::new(), Duration::ZERO),
        move |(mut read, sent, mut rest)| async move {
            loop {
                tokio::time::sleep(rest).await;
                let began = Instant::now();
                let found;
                (found, read) = blocking(move || Ok((read(), read))).await.ok()?;
                // A run that is costly to show is shown less often, and so leaves its runner the processor.
                rest = if found.is_ok() { pause.max(began.elapsed() * 3).min(FAULT_PAUSE) } else { FAULT_PAUSE };
                let (event, data) = match found {
                    Ok(None) => continue,
                    Ok(Some(value)) => (Event::default(), value.to_string()),
                    Err(error) => (Event::default().event("fault"), error.to_json().to_string()),
                };
                if data != sent {
                    return Some((Ok::<_, Infallible>(event.data(&data)), (read, data, rest)));
                }
            }
        },
    );
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}
