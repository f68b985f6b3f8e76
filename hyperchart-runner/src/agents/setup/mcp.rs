//! The MCP servers that states turn on, from the project's `.mcp.json` or our settings.

use crate::secrets::Secrets;
use crate::settings::{SearchPaths, Settings, read_if_there};
use hyperchart::model::check::suggest;
use hyperchart::{Str, Value};
use std::collections::BTreeMap;

/// Stands in a run's copy of an entry for text that may be a secret, which is read again at each start.
const NOT_STORED: &str = "(not stored)";

pub(super) struct Sources<'a> {
    pub search_paths: &'a SearchPaths,
    pub settings: &'a Settings,
    pub variables: &'a BTreeMap<String, String>,
}

impl Sources<'_> {
    /// The entry of the server `name`, ready to start. It is the one in `fixed`, which gets it if it has none.
    pub fn settle(
        &self,
        name: &str,
        inline: Option<&Value>,
        fixed: &mut BTreeMap<String, Value>,
    ) -> Result<Value, String> {
        let current = inline.cloned().map_or_else(|| self.find(name), Ok);
        let kept = match fixed.get(name) {
            Some(kept) => kept.clone(),
            None => without_secrets("", current.as_ref().map_err(String::clone)?, &Secrets::of_run(self.variables)),
        };
        let entry = self
            .filled_in(&kept, current.ok().as_ref())
            .map_err(|problem| format!("the MCP server `{name}` {problem}"))?;
        if ["command", "url"].iter().all(|key| entry.get(key).and_then(Value::as_str).is_none()) {
            return Err(format!("the MCP server `{name}` has neither a `command` nor a `url`"));
        }
        fixed.insert(name.into(), kept);
        Ok(entry)
    }

    fn find(&self, name: &str) -> Result<Value, String> {
        if name == "hyperchart" || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
            return Err(format!(
                "`{name}` cannot name an MCP server; use letters, digits, `_` and `-`, and not `hyperchart`"
            ));
        }
        let file = self
            .search_paths
            .mcp_file()
            .map(|file| read_if_there(&file))
            .transpose()
            .map_err(|error| error.to_string())?;
        let file = file.flatten().unwrap_or(Value::Null);
        let listed = file.get("mcpServers").and_then(Value::as_object).into_iter().flat_map(|servers| servers.iter());
        let mut servers: BTreeMap<_, _> = listed.map(|(name, entry)| (name.as_str(), entry)).collect();
        servers.extend(self.settings.mcp_servers.iter().map(|(name, entry)| (name.as_str(), entry)));
        servers.get(name).map(|entry| (*entry).clone()).ok_or_else(|| {
            let fix = match suggest(name, servers.keys().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "add it under \"mcpServers\" in .mcp.json or .hypercharts/settings.json".into(),
            };
            format!("there is no MCP server `{name}`; {fix}")
        })
    }

    /// `kept`, with its secrets from the `current` entry, and its variables expanded.
    fn filled_in(&self, kept: &Value, current: Option<&Value>) -> Result<Value, String> {
        match kept {
            Value::String(text) if text == NOT_STORED => {
                let now =
                    current.and_then(Value::as_str).ok_or("no longer has a secret that it had when the run began")?;
                self.expanded(now)
            }
            Value::String(text) => self.expanded(text),
            Value::Array(items) => {
                let current = |at: usize| current?.as_array()?.get(at);
                items.iter().enumerate().map(|(at, item)| self.filled_in(item, current(at))).collect()
            }
            Value::Object(fields) => {
                let field = |(key, value): &(Str, Value)| {
                    Ok((key.clone(), self.filled_in(value, current.and_then(|it| it.get(key)))?))
                };
                fields.iter().map(field).collect::<Result<Vec<_>, String>>().map(Value::object)
            }
            other => Ok(other.clone()),
        }
    }

    /// Replaces `${NAME}` and `${NAME:-default}`.
    fn expanded(&self, text: &str) -> Result<Value, String> {
        let (mut done, mut rest) = (String::new(), text);
        while let Some((before, (reference, after))) =
            rest.split_once("${").and_then(|(before, it)| Some((before, it.split_once('}')?)))
        {
            let (name, default) =
                reference.split_once(":-").map_or((reference, None), |(name, it)| (name, Some(it.to_owned())));
            let value = self.variables.get(name).cloned().or_else(|| std::env::var(name).ok()).or(default);
            done += before;
            done += &value.ok_or_else(|| format!("needs the variable {name}, which is not set"))?;
            rest = after;
        }
        Ok((done + rest).into())
    }
}

/// `key` is the name under which `value` is written.
fn without_secrets(key: &str, value: &Value, secrets: &Secrets) -> Value {
    let is_secret = |key: &str, text: &str| {
        let name = key.replace('-', "_");
        let has_query = key == "url" && text.contains('?');
        !text.contains("${")
            && (has_query || name.eq_ignore_ascii_case("authorization") || secrets.is_confidential(&name, text))
    };
    match value {
        Value::String(text)
            if is_secret(key, text) || text.split_once('=').is_some_and(|(name, it)| is_secret(name, it)) =>
        {
            NOT_STORED.into()
        }
        Value::Array(items) => {
            // An argument goes by the flag before it.
            let flags = [None].into_iter().chain(items.iter().map(Value::as_str));
            items
                .iter()
                .zip(flags)
                .map(|(item, flag)| without_secrets(flag.unwrap_or_default(), item, secrets))
                .collect()
        }
        Value::Object(fields) => {
            Value::object(fields.iter().map(|(key, field)| (key.clone(), without_secrets(key, field, secrets))))
        }
        other => other.clone(),
    }
}

/// The program of a server's entry, and its arguments.
pub(in crate::agents) fn words(entry: &Value) -> Vec<String> {
    let args = entry.get("args").and_then(Value::as_array).unwrap_or_default();
    entry.get("command").into_iter().chain(args).map(Value::to_text).collect()
}
