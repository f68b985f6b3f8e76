//! The page's files, built into the program.

use crate::inspector::error::{InspectorError, Result};
use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "actions.js",
    "base/api.js",
    "base/base.css",
    "base/dom.js",
    "base/format.js",
    "base/icons.js",
    "base/json.js",
    "base/list.js",
    "base/route.js",
    "base/widgets.js",
    "chart-page.js",
    "graph/graph.css",
    "graph/graph.js",
    "graph/viewport.js",
    "history/branches.js",
    "history/dock.js",
    "history/history.css",
    "history/scrubber.js",
    "history/timeline.js",
    "home-page.js",
    "icon.svg",
    "index.html",
    "main.js",
    "masthead.js",
    "pages.css",
    "panel/attention.js",
    "panel/callout.js",
    "panel/definition.js",
    "panel/files.js",
    "panel/form.js",
    "panel/members.js",
    "panel/panel.css",
    "panel/panel.js",
    "panel/question.js",
    "panel/schema.js",
    "panel/state.js",
    "panel/transcript.js",
    "panel/value.js",
    "panel/visit.js",
    "run-page.js",
    "session.js",
];

pub(super) async fn serve(uri: Uri) -> Result<Response> {
    let name = uri.path().strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or("index.html");
    let (_, content) =
        FILES.iter().find(|(known, _)| *known == name).ok_or(InspectorError::Missing("such page".into()))?;
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    Ok(([(header::CONTENT_TYPE, kind)], *content).into_response())
}
