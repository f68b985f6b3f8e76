//! Answers and errors as JSON.

use crate::inspector::error::{InspectorError, Result};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyperchart::log::LogFault;
use hyperchart_runner::history::HistoryError;
use hyperchart_runner::store::StoreError;
use hyperchart_runner::{Error, NextStep};
use serde::Serialize;

/// An answer's text.
#[derive(Clone, PartialEq)]
pub(super) struct Json(pub String);

impl Json {
    pub fn of(answer: &impl Serialize) -> Result<Self> {
        Ok(Self(serde_json::to_string(answer).map_err(std::io::Error::other)?))
    }
}

impl IntoResponse for Json {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "application/json")], self.0).into_response()
    }
}

/// Why a request was not carried out.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) struct Refusal {
    error: String,
    /// What would help, as a command and as data.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_step: Option<NextStep>,
    /// The indexes that lead to the part of a form's draft that is wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<Vec<usize>>,
}

impl InspectorError {
    pub(super) fn to_json(&self) -> Json {
        let (error, next_step) = match self {
            Self::Run(error) => (hyperchart_runner::cli::explain(error), error.next_step()),
            other => (other.to_string(), None),
        };
        let refusal = Refusal {
            error: hyperchart_runner::internal::text::printable(&error).into_owned(),
            next: next_step.as_ref().map(NextStep::to_string),
            next_step,
            path: if let Self::BadDraft { path, .. } = self { Some(path.clone()) } else { None },
        };
        Json(serde_json::to_string(&refusal).unwrap_or_default())
    }
}

impl IntoResponse for InspectorError {
    fn into_response(self) -> Response {
        let status = match &self {
            Self::Missing(_) | Self::Run(Error::Store(StoreError::NoSuchRun(_))) => StatusCode::NOT_FOUND,
            Self::Run(Error::History(HistoryError::Refused(LogFault::NoSuchBranch(_)))) => StatusCode::NOT_FOUND,
            Self::BadRequest(_) | Self::BadDraft { .. } => StatusCode::BAD_REQUEST,
            Self::Run(Error::System { .. } | Error::Store(StoreError::Io { .. })) => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Run(_) | Self::Outdated(_) => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        (status, self.to_json()).into_response()
    }
}
