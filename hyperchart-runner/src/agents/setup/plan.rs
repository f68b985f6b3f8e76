//! Combines a state, its definition and the run's choices.

use super::clients::ReadyClient;
use super::{AgentRegistry, Definition, Hook, hooks_key, key};
use crate::agents::drivers::{rules, tools};
use crate::agents::{AgentError, McpServer};
use crate::settings::RoleEntry;
use hyperchart::Str;
use hyperchart::machine::AgentChoices;
use hyperchart::model::chart::{Agent, Chart, THINKING_LEVELS};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// Claude Code's short names for models, with which its full names also start after `claude-`.
const CLAUDE_MODELS: [&str; 5] = ["sonnet", "opus", "haiku", "fable", "claude-"];

/// How one state's agent is to run.
pub(in crate::agents) struct AgentPlan<'a> {
    pub definition: &'a Definition,
    /// Never empty. Each takes over when those before it are out of quota or down.
    pub models: Vec<ModelChoice>,
    pub thinking: Option<String>,
    pub tools: Option<Vec<String>>,
    pub denied_tools: Vec<String>,
    pub hooks: Vec<Hook>,
    pub mcp_servers: Vec<McpServer>,
    pub has_project_context: bool,
    /// What it asks for and will not get.
    pub(super) notes: Vec<String>,
}

pub(in crate::agents) struct ModelChoice {
    pub client: Arc<ReadyClient>,
    /// Absent for the client's default.
    pub model: Option<String>,
}

impl fmt::Display for ModelChoice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.client.name())?;
        self.model.iter().try_for_each(|model| write!(out, " with {model}"))
    }
}

/// Why a state's agent cannot run.
#[derive(Debug, thiserror::Error)]
pub(in crate::agents) enum PlanError {
    /// The run's own client is not ready, which is no fault of the state's.
    #[error(transparent)]
    Client(AgentError),
    #[error("{0}")]
    State(String),
}

impl PlanError {
    pub(super) fn in_state(self, state: &Str) -> AgentError {
        match self {
            Self::Client(error) => error,
            Self::State(problem) => AgentError::State { state: state.clone(), problem },
        }
    }
}

impl AgentPlan<'_> {
    pub fn has_shell(&self) -> bool {
        tools::chosen(self.tools.as_deref(), &self.denied_tools).iter().any(|tool| tool.name == "Bash")
    }

    /// Fails if `client` cannot keep a limit, and notes the tools that it lacks.
    fn check_on(&mut self, client: &ReadyClient, has_deny_rules: bool) -> Result<(), String> {
        let (driver, name) = (&client.driver, client.name());
        if driver.sandbox_needs().is_some() && (self.tools.is_some() || !self.denied_tools.is_empty()) {
            return Err(format!(
                "{name} cannot be held to a list of tools; leave out `tools`, `disallowedTools` and rules that deny a whole tool, or choose another client"
            ));
        }
        let mut lacking = Vec::new();
        for written in self.tools.iter().flatten() {
            let refusal = |problem| format!("{name} cannot take the tool `{written}`: {problem}");
            let (tool, rule) = rules::split(written).map_err(refusal)?;
            match tools::mcp_server(tool) {
                Some(server) if self.mcp_servers.iter().any(|it| tools::covers(&server, &it.name)) => {}
                Some(_) => {
                    let server = tool.split("__").nth(1).unwrap_or_default();
                    self.notes.push(format!("`{tool}` is missing; turn its server on with `mcp: [\"{server}\"]`"));
                }
                None if tool == "*" || tool == "finish" || driver.has_tool(tools::usual_name(tool)) => {
                    driver.check_tool(tool, rule).map_err(refusal)?;
                }
                None => {
                    tools::check_spelling(tool).map_err(refusal)?;
                    lacking.push(tool);
                }
            }
        }
        if !lacking.is_empty() {
            self.notes.push(format!("{name} has no tool called {}", lacking.join(", ")));
        }
        for written in &self.definition.denied_tools {
            let refusal = |problem| format!("{name} cannot take the tool `{written}`: {problem}");
            tools::check_spelling(rules::tool_of(written)).map_err(refusal)?;
        }
        if !driver.asks_before_tools() {
            if !self.definition.hooks.is_empty() {
                return Err(format!("{name} cannot run the hooks in the definition"));
            }
            self.notes.extend((has_deny_rules || !self.hooks.is_empty()).then(|| {
                format!("{name} does not ask before a tool call, so the project's deny rules and hooks do not bind its tools")
            }));
        }
        Ok(())
    }
}

impl AgentRegistry {
    pub fn plan(&self, chart: &Chart, agent: &Agent, choices: &AgentChoices) -> Result<AgentPlan<'_>, PlanError> {
        let refuse = |problem: String| PlanError::State(problem);
        let name = agent.profile.clone().unwrap_or_default();
        let definition = self.definitions.get(&key(chart, agent));
        let definition = definition.ok_or_else(|| refuse(format!("the definition `{name}` was not loaded")))?;
        let unmapped = |what: &str, key: &str, fallback: &str| {
            refuse(format!(
                "the definition `{name}` has the {what} `{key}`, which no settings.json mapped when the run began; \
                 add it under \"{what}s\" in .hypercharts/settings.json, or give the definition `{fallback}:`"
            ))
        };
        let tools = match (&agent.tools, &definition.toolset, definition.tools.as_ref()) {
            (Some(tools), ..) => Some(tools.iter().map(Str::to_string).collect()),
            (_, Some(set), own) => Some(
                mapped(&self.config.toolsets, set).or(own).ok_or_else(|| unmapped("toolset", set, "tools"))?.clone(),
            ),
            (_, None, own) => own.cloned(),
        };
        let (client, model, thinking) =
            (choices.client.as_deref(), choices.model.as_deref(), choices.thinking.as_deref());
        let thinking = thinking.or(definition.thinking.as_deref()).map(str::to_ascii_lowercase);
        if let Some(level) = thinking.as_deref().filter(|level| !THINKING_LEVELS.contains(level)) {
            return Err(refuse(format!(
                "`{level}` is not a thinking level; use one of {}",
                THINKING_LEVELS.join(", ")
            )));
        }
        let whole_tools = self.deny_rules.iter().filter_map(|rule| rule.whole_tool());
        let hooks = ["", &hooks_key(chart, agent)].map(|key| self.config.commands.hooks.get(key));
        let is_wanted =
            |name: &str| agent.mcp.iter().any(|asked| asked == name) || definition.mcp_servers.contains_key(name);
        let servers = self.mcp_servers.iter().filter(|(name, _)| is_wanted(name));
        let mut plan = AgentPlan {
            definition,
            models: Vec::new(),
            thinking,
            tools,
            denied_tools: definition.denied_tools.iter().cloned().chain(whole_tools).collect(),
            hooks: hooks.into_iter().flatten().flatten().cloned().collect(),
            mcp_servers: servers
                .map(|(name, config)| McpServer { name: name.clone(), config: config.clone() })
                .collect(),
            has_project_context: agent.project_context,
            notes: Vec::new(),
        };

        let entries = self.role_entries(definition, client, model).map_err(|role| unmapped("role", role, "model"))?;
        let mut first_problem = None;
        for RoleEntry { client: named, model } in entries {
            let name = named.as_deref().or(client).or(definition.client.as_deref()).unwrap_or(&self.run_client);
            match self.clients.ready(name) {
                Ok(ready) => {
                    plan.check_on(&ready, !self.deny_rules.is_empty()).map_err(refuse)?;
                    let model = self.model_on(&ready, model, definition, &mut plan.notes);
                    plan.models.push(ModelChoice { client: ready, model });
                }
                Err(error @ AgentError::NotReady { .. }) => {
                    plan.notes.push(format!("one of its role's models is left out: {error}"));
                    first_problem.get_or_insert(if name == self.run_client {
                        PlanError::Client(error)
                    } else {
                        refuse(error.to_string())
                    });
                }
                Err(error) => return Err(refuse(error.to_string())),
            }
        }
        first_problem.filter(|_| plan.models.is_empty()).map_or(Ok(plan), Err)
    }

    /// The clients and models that the state or its role name. The error is a role that is not mapped.
    fn role_entries<'a>(
        &self,
        definition: &'a Definition,
        client: Option<&str>,
        model: Option<&str>,
    ) -> Result<Vec<RoleEntry>, &'a str> {
        let only = |model: Option<&str>| vec![RoleEntry { client: None, model: model.map(String::from) }];
        let (None, Some(role)) = (model, &definition.role) else { return Ok(only(model)) };
        let section = client.or(definition.client.as_deref()).and_then(|client| self.config.client_roles.get(client));
        let Some(entries) = mapped(section.unwrap_or(&self.config.roles), role) else {
            return if definition.model.is_some() { Ok(only(None)) } else { Err(role) };
        };
        // A state's own client wins over its role's.
        let fits = |entry: &&RoleEntry| client.is_none() || entry.client.is_none() || entry.client.as_deref() == client;
        let fitting: Vec<_> = entries.0.iter().filter(fits).cloned().collect();
        Ok(if fitting.is_empty() { only(None) } else { fitting })
    }

    /// The model for `client`: the one that is `named`, or else the definition's, or else the run's.
    fn model_on(
        &self,
        client: &ReadyClient,
        named: Option<String>,
        definition: &Definition,
        notes: &mut Vec<String>,
    ) -> Option<String> {
        // One client's name for a model means nothing to another.
        let run_model = self.config.model.clone().filter(|_| client.name() == self.run_client);
        let own =
            definition.model.as_deref().filter(|_| definition.client.as_deref().is_none_or(|own| own == client.name()));
        let model = match (named, own) {
            (None, Some(own)) if CLAUDE_MODELS.iter().any(|start| own.to_ascii_lowercase().starts_with(start)) => {
                let model = client.driver.claude_model(own, run_model.as_deref());
                notes.extend(model.is_none().then(|| {
                    format!(
                        "`model: {own}` is not a model of the provider that {} uses, so the run's model is used",
                        client.name()
                    )
                }));
                model
            }
            (named, own) => named.or(own.map(String::from)),
        };
        model.filter(|model| model != "inherit").or(run_model)
    }
}

/// What the settings give for a role or a toolset, in any case of letters.
fn mapped<'a, T>(settings: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    settings.get(name).or_else(|| settings.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, it)| it))
}
