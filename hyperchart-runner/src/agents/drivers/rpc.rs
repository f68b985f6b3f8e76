//! JSON-RPC, as Codex and the agents of the Agent Client Protocol speak it.

use super::client::Client;
use super::json::Fields;
use serde_json::{Value, json};
use std::collections::HashMap;

/// Our requests that have had no answer, each with what it was for.
pub(super) struct Requests<T> {
    last_id: u64,
    open: HashMap<u64, T>,
}

impl<T> Requests<T> {
    pub fn new() -> Self {
        Self { last_id: 0, open: HashMap::new() }
    }

    pub fn send(&mut self, client: &mut Client, purpose: T, method: &str, params: Value) {
        self.last_id += 1;
        self.open.insert(self.last_id, purpose);
        client.send(json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}));
    }

    /// What the request that `message` answers was for, if it is an answer.
    pub fn answered_by(&mut self, message: &Fields<'_>) -> Option<T> {
        if message.has("method") { None } else { self.open.remove(&message.count("id")) }
    }
}

pub(super) fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

/// A request's id, to answer it with.
pub(super) fn id(request: &Fields<'_>) -> Value {
    serde_json::from_str(request.get("id").raw()).unwrap_or_default()
}

/// The answer to the request `id`. With no result, it says that there is no such method.
pub(super) fn answer(id: &Value, result: Option<Value>) -> Value {
    match result {
        Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        None => json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "no such method"}}),
    }
}
