//! The extension's `setup.json`.

use crate::hosts::tools::{INSTRUCTIONS, TOOLS};
use hyperchart::Value;
use serde_json::json;

/// This program, and every tool as an action of one.
pub(crate) fn setup(program: &str) -> Value {
    let mut properties = serde_json::Map::new();
    let mut actions = String::new();
    for tool in TOOLS {
        let own = tool.schema().get("properties").and_then(|all| all.as_object()).cloned().unwrap_or_default();
        let names = own.keys().filter(|name| *name != "cwd");
        let mut names: Vec<_> =
            names.map(|name| format!("{name}{}", if tool.requires(name) { "" } else { "?" })).collect();
        names.sort_by_key(|name| name.ends_with('?'));
        actions += &format!("\n- {}({}): {}", tool.name, names.join(", "), tool.description);
        for (name, property) in own {
            _ = properties.entry(name).or_insert(property);
        }
    }
    // These two mean something a little different to each action.
    properties["branchId"]["description"] = "The branch; for fork, the new one's name".into();
    properties["seqId"]["description"] = "The gate's number; for rewind, the record to go back to".into();
    let names: Vec<_> = TOOLS.iter().map(|tool| tool.name).collect();
    properties.insert("action".into(), json!({"type": "string", "enum": names}));
    let setup = json!({
        "program": program,
        "description": format!("{} The actions:{actions}", INSTRUCTIONS),
        "parameters": {"type": "object", "properties": properties, "required": ["action"]},
    });
    Value::encode(&setup).unwrap_or_default()
}
