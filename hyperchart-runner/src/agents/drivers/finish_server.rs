//! The answers of the MCP server `hyperchart`, whose one tool is `finish`.

use super::json::Fields;
use crate::agents::Setup;
use serde_json::{Value, json};

pub(super) const NAME: &str = "hyperchart";

/// The result for anything but a call of the tool; `None` if there is no such method.
pub(super) fn result(request: &Fields<'_>, setup: &Setup) -> Option<Value> {
    Some(match &*request.text("method") {
        "initialize" => json!({
            "protocolVersion": request.at("params").text("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": NAME, "version": env!("CARGO_PKG_VERSION")},
        }),
        "tools/list" => json!({"tools": [
            {"name": "finish", "description": setup.finish_description, "inputSchema": setup.finish_schema},
        ]}),
        method if method == "ping" || method.starts_with("notifications/") => json!({}),
        _ => return None,
    })
}

/// What the model is told of its call.
pub(super) fn verdict_text(verdict: &Result<(), String>) -> &str {
    verdict.as_ref().err().map_or("Accepted.", String::as_str)
}

/// The result of a call.
pub(super) fn call_result(verdict: &Result<(), String>) -> Value {
    json!({"content": [{"type": "text", "text": verdict_text(verdict)}], "isError": verdict.is_err()})
}
