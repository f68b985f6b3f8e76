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
    // These mean something a little different to each action.
    properties["branchId"]["description"] = "The branch; for fork, the new one's name".into();
    properties["seqId"]["description"] = "The gate's number; for rewind and diff, a record".into();
    properties["state"]["description"] = "A state's path, as run_inspect shows it".into();
    properties["args"]["description"] = "The chart's arguments by name; for fork and rewind, those that change".into();
    let names: Vec<_> = TOOLS.iter().map(|tool| tool.name).collect();
    properties.insert("action".into(), json!({"type": "string", "enum": names}));
    let setup = json!({
        "program": program,
        "description": format!("{} The actions:{actions}", INSTRUCTIONS),
        "parameters": {"type": "object", "properties": properties, "required": ["action"]},
    });
    Value::encode(&setup).unwrap_or_default()
}
