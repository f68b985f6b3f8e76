//! How the user's own Claude Code signs in. It is started without its settings, so that part of them is passed on.

use crate::agents::Installation;
use crate::agents::drivers::installed::{own_json, variable};
use crate::settings::client_folder;
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// The settings that decide who is called, and with which credentials. `env` goes through the environment.
const KEPT_SETTINGS: [&str; 8] = [
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "forceLoginMethod",
    "forceLoginOrgUUID",
    "model",
    "modelOverrides",
];

const CLOUDS: [(&str, &str); 3] = [
    ("CLAUDE_CODE_USE_BEDROCK", "Amazon Bedrock"),
    ("CLAUDE_CODE_USE_VERTEX", "Google Vertex AI"),
    ("CLAUDE_CODE_USE_FOUNDRY", "Microsoft Foundry"),
];

const API_KEY: &str = "ANTHROPIC_API_KEY";

fn user_settings() -> Value {
    own_json(client_folder("claude").map(|folder| folder.join("settings.json")))
}

pub(super) fn kept_settings() -> Map<String, Value> {
    let settings = user_settings();
    KEPT_SETTINGS.iter().filter_map(|key| Some((key.to_string(), settings.get(key)?.clone()))).collect()
}

/// Adds the account that pays, and the variables of the user's settings. `added` are the run's own, which win.
pub(super) fn describe(installation: &mut Installation, added: &BTreeMap<String, String>) {
    let settings = user_settings();
    let from_settings =
        settings["env"].as_object().into_iter().flatten().filter(|(name, _)| !added.contains_key(*name));
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    installation.variables = from_settings.map(|(name, value)| (name.clone(), text(value))).collect();
    let all: BTreeMap<_, _> = installation.variables.clone().into_iter().chain(added.clone()).collect();

    let state_dir = variable(&all, "CLAUDE_CONFIG_DIR").map(PathBuf::from).or_else(std::env::home_dir);
    let state = own_json(state_dir.map(|dir| dir.join(".claude.json")));
    let has_login =
        own_json(client_folder("claude").map(|folder| folder.join(".credentials.json")))["claudeAiOauth"].is_object();
    let login = match state["oauthAccount"]["emailAddress"].as_str() {
        _ if variable(&all, "CLAUDE_CODE_OAUTH_TOKEN").is_some() => {
            Some("the subscription in $CLAUDE_CODE_OAUTH_TOKEN".into())
        }
        Some(address) if state["primaryApiKey"].is_string() => Some(format!("the Console account of {address}")),
        Some(address) => Some(format!("the subscription of {address}")),
        None => has_login.then(|| "the subscription that it is logged in to".into()),
    };
    // In a terminal, Claude Code asks whether to use an exported key, and remembers the end of one that was turned down.
    let rejected =
        state["customApiKeyResponses"]["rejected"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut key = variable(&all, API_KEY);
    if key.take_if(|key| rejected.into_iter().any(|end| !end.is_empty() && key.ends_with(end))).is_some() {
        installation.variables.insert(API_KEY.into(), String::new());
    }
    let is_on = |name| variable(&all, name).is_some_and(|value| !matches!(&*value, "0" | "false"));
    installation.account = match (CLOUDS.iter().find(|(name, _)| is_on(*name)), login) {
        (Some((_, cloud)), _) => Some(format!("your {cloud} account")),
        _ if variable(&all, "ANTHROPIC_AUTH_TOKEN").is_some() => Some("the token in $ANTHROPIC_AUTH_TOKEN".into()),
        (_, Some(login)) if key.is_some() => {
            Some(format!("the API key in ${API_KEY}, and not by {login}; unset the variable to use that"))
        }
        _ if key.is_some() => Some(format!("the API key in ${API_KEY}")),
        _ if settings["apiKeyHelper"].is_string() => Some("the API key from apiKeyHelper in its settings".into()),
        (_, login) => login,
    };
}
