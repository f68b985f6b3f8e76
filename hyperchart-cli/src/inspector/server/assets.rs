//! The page's files, built into the program.

use crate::inspector::error::{InspectorError, Result};
use axum::http::{Uri, header};
use axum::response::{IntoResponse, Response};

/// Each file's path and content, as `build.rs` finds them.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/page_files.rs"));

pub(super) async fn serve(uri: Uri) -> Result<Response> {
    let name = uri.path().strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or("index.html");
    let (_, content) =
        FILES.iter().find(|(known, _)| *known == name).ok_or(InspectorError::Missing("such page".into()))?;
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("html") => "text/html; charset=utf-8",
        _ => "text/plain; charset=utf-8",
    };
    Ok(([(header::CONTENT_TYPE, kind)], *content).into_response())
}
