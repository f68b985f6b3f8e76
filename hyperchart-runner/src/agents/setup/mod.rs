//! What is settled before a run starts: the driver, the settings, and the definitions that states name.

mod definition;
mod front_matter;

use super::drivers::rules;
use super::{AgentConfig, AgentError, AgentOptions, ClaudeCode, Driver, Pi};
use crate::chart::Runnable;
use crate::settings::{SearchPaths, Settings};
use definition::Definition;
use hyperchart::machine::{AgentChoices, known_value};
use hyperchart::model::chart::{Agent, Chart, NodeId, NodeKind, Setting, SettingKind, THINKING_LEVELS, Work};
use hyperchart::{Object, Str};

use std::collections::BTreeMap;
use std::collections::hash_map::{Entry, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How many agents work at once, unless the chart or a setting asks for more.
const DEFAULT_MAX_AGENTS: u32 = 8;

/// The most that a chart's own `concurrency` can raise that to.
const MOST_BY_CHART: u32 = 64;

type DefinitionKey = (Str, Str, Option<Str>);

fn key(chart: &Chart, agent: &Agent) -> DefinitionKey {
    (chart.crate_dir.clone(), chart.id.clone(), agent.profile.clone())
}

/// All that a run needs to start its agents.
pub(super) struct AgentRegistry {
    pub driver: Arc<dyn Driver>,
    pub max_agents: u32,
    pub chart_id: Str,
    config: AgentConfig,
    /// By the chart that names it, since each has a folder of its own, and that name.
    definitions: HashMap<DefinitionKey, Definition>,
}

/// One state's agent, with the chart, its definition and the run's choices combined.
pub(super) struct Role<'a> {
    pub definition: &'a Definition,
    pub model: Option<String>,
    pub thinking: Option<String>,
    pub tools: Option<Vec<String>>,
}

impl AgentRegistry {
    /// Gives `None` if the chart has no agent state. `config` gets the choices that it does not hold yet.
    pub fn gather(
        chart: &Runnable,
        args: &Object,
        work_dir: &Path,
        options: &AgentOptions,
        config: &mut AgentConfig,
    ) -> Result<Option<Self>, AgentError> {
        let program = chart.program();
        // The arguments of an inner chart are known only once it is entered.
        let args_of = |owner: &Chart| if std::ptr::eq(owner, chart.chart()) { args.clone() } else { Object::default() };
        let states = program.charts().flat_map(|(chart, _)| chart.iter().map(move |(id, node)| (chart, id, node)));
        let agents = states.filter_map(|(chart, id, node)| match &node.action()?.task.work {
            Work::Agent(agent) => Some((chart, &node.path, agent, width(chart, id, &args_of(chart)))),
            _ => None,
        });
        let agents: Vec<_> = agents.collect();
        let Some(widest) = agents.iter().map(|(.., width)| *width).max() else { return Ok(None) };

        let search_paths = SearchPaths::around(work_dir);
        let driver = choose_driver(options, config, &search_paths)?;
        if config.client.as_deref() != Some(driver.name()) {
            let settings = Settings::read(&search_paths.settings(driver.name()), driver.name())?;
            // One client's name for a model means nothing to another.
            let model = if config.client.is_some() { options.model.clone() } else { config.model.take() };
            // What a run of TypeScript Hyperchart brings along stays, unless the settings now say otherwise.
            let brought = if config.client.is_none() { config.clone() } else { AgentConfig::default() };
            *config = AgentConfig {
                client: Some(driver.name().into()),
                model,
                budget_usd: config.budget_usd,
                max_agents: config.max_agents.or(settings.max_agents),
                roles: brought.roles.into_iter().chain(settings.roles).collect(),
                toolsets: brought.toolsets.into_iter().chain(settings.toolsets).collect(),
            };
        }
        let max_agents = config.max_agents.map_or(widest.clamp(DEFAULT_MAX_AGENTS, MOST_BY_CHART), u32::from);
        let (chart_id, definitions) = (chart.chart().id.clone(), HashMap::new());
        let mut registry = Self { driver, max_agents, chart_id, config: config.clone(), definitions };
        for (owner, state, agent, _) in agents {
            if let Entry::Vacant(unread) = registry.definitions.entry(key(owner, agent)) {
                let find = |name: &Str| {
                    let own_dir = (!owner.crate_dir.is_empty()).then(|| Path::new(owner.crate_dir.as_str()));
                    let folders =
                        search_paths.definitions(registry.driver.name(), &owner.id, own_dir.or(chart.dir.as_deref()));
                    // The outer chart may supply what the one inside it leaves to its users.
                    let outer =
                        search_paths.definitions(registry.driver.name(), &registry.chart_id, chart.dir.as_deref());
                    let mut folders: Vec<_> = folders.into_iter().filter(|own| !outer.contains(own)).collect();
                    folders.extend(outer);
                    Definition::find(name, &folders, state)
                };
                unread.insert(agent.profile.as_ref().map(find).transpose()?.unwrap_or_default());
            }
            let choices = AgentChoices::known(agent, &args_of(owner));
            registry
                .role(owner, agent, &choices)
                .map_err(|problem| AgentError::State { state: state.clone(), problem })?;
        }
        Ok(Some(registry))
    }

    /// The real paths of the definitions in use.
    pub fn definition_files(&self) -> impl Iterator<Item = PathBuf> {
        self.definitions.values().filter_map(|definition| definition.file.clone())
    }

    pub fn role(&self, chart: &Chart, agent: &Agent, choices: &AgentChoices) -> Result<Role<'_>, String> {
        let name = agent.profile.clone().unwrap_or_default();
        let definition = self
            .definitions
            .get(&key(chart, agent))
            .ok_or_else(|| format!("the definition `{name}` was not loaded"))?;
        let unmapped = |what: &str, key: &str, fallback: &str| {
            format!(
                "the definition `{name}` has the {what} `{key}`, which no settings.json mapped when the run began; \
                 add it under \"{what}s\" in .hypercharts/settings.json, or give the definition `{fallback}:`"
            )
        };
        let model = match (&choices.model, &definition.role, definition.model.as_ref()) {
            (Some(model), ..) => Some(model.to_string()),
            (_, Some(role), own) => {
                Some(mapped(&self.config.roles, role).or(own).ok_or_else(|| unmapped("role", role, "model"))?.clone())
            }
            (_, None, own) => own.cloned(),
        };
        let tools: Option<Vec<String>> = match (&agent.tools, &definition.toolset, definition.tools.as_ref()) {
            (Some(tools), ..) => Some(tools.iter().map(Str::to_string).collect()),
            (_, Some(set), own) => Some(
                mapped(&self.config.toolsets, set).or(own).ok_or_else(|| unmapped("toolset", set, "tools"))?.clone(),
            ),
            (_, None, own) => own.cloned(),
        };
        let thinking = choices.thinking.as_deref().or(definition.thinking.as_deref()).map(str::to_ascii_lowercase);
        if let Some(level) = thinking.as_deref().filter(|level| !THINKING_LEVELS.contains(level)) {
            return Err(format!("`{level}` is not a thinking level; use one of {}", THINKING_LEVELS.join(", ")));
        }
        let asked = tools.iter().flatten().map(|written| (written, rules::split(written)));
        let denied = definition.denied_tools.iter().map(|written| (written, Ok((rules::tool_of(written), None))));
        for (written, parts) in asked.chain(denied) {
            let refusal = |problem| format!("{} cannot take the tool `{written}`: {problem}", self.driver.name());
            parts.and_then(|(tool, rule)| self.driver.check_tool(tool, rule)).map_err(refusal)?;
        }
        let model = model.filter(|model| model != "inherit").or_else(|| self.config.model.clone());
        Ok(Role { definition, model, thinking, tools })
    }
}

/// What the settings give for a role or a toolset, in any case of letters.
fn mapped<'a, T>(settings: &'a BTreeMap<String, T>, name: &str) -> Option<&'a T> {
    settings.get(name).or_else(|| settings.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, it)| it))
}

/// How many instances of a state the chart explicitly asks to run at once.
fn width(chart: &Chart, state: NodeId, args: &Object) -> u32 {
    let asked = chart.ancestry(state).filter_map(|outer| match &chart[outer].kind {
        NodeKind::Map(map) => match map.concurrency.as_ref()? {
            Setting::Literal(most) => Some(*most),
            Setting::Value(expr) => SettingKind::Concurrency.count(&known_value(expr, args)?).ok(),
        },
        NodeKind::Actor(actor) => actor.pool,
        _ => None,
    });
    asked.fold(1, u32::saturating_mul)
}

fn choose_driver(
    options: &AgentOptions,
    config: &AgentConfig,
    search_paths: &SearchPaths,
) -> Result<Arc<dyn Driver>, AgentError> {
    let built_in: [Arc<dyn Driver>; 2] = [Arc::new(ClaudeCode), Arc::new(Pi)];
    let drivers: Vec<_> = options.driver.iter().cloned().chain(built_in).collect();
    let own = options.driver.as_ref().map(|driver| driver.name().to_owned());
    let mut name = options.client.clone().or(config.client.clone()).or(own);
    if name.is_none() {
        name = Settings::read(&search_paths.shared_settings(), "")?.agent;
    }
    let Some(name) = name else {
        let preferred = drivers.iter().filter(|driver| Some(driver.name()) == options.preferred.as_deref());
        let installed = preferred.chain(&drivers).find(|driver| driver.check().is_ok()).cloned();
        return installed
            .ok_or_else(|| AgentError::NoneInstalled(drivers.iter().filter_map(|it| it.check().err()).collect()));
    };
    let known = drivers.iter().map(|driver| driver.name().to_owned()).collect();
    let driver = drivers.into_iter().find(|driver| driver.name() == name);
    let driver = driver.ok_or_else(|| AgentError::UnknownClient { name: name.clone(), known })?;
    driver.check().map_err(|advice| AgentError::NotReady { name, advice })?;
    Ok(driver)
}
