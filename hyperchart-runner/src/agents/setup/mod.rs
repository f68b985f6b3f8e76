//! What is settled before a run starts: the clients, the settings, and the definitions that states name.

mod clients;
mod definition;
mod deny;
mod front_matter;
mod home;
mod hooks;
mod knowledge;
mod mcp;
mod plan;
mod yaml;

pub(super) use deny::DenyList;
pub(super) use home::HomeRules;
pub(crate) use home::SettingsDir;
pub(super) use hooks::{Hook, HookEvent};
pub(super) use knowledge::ProjectFolders;
pub(super) use plan::{AgentPlan, ModelChoice};

use super::{AgentConfig, AgentError, AgentOptions};
use crate::chart::Runnable;
use crate::jobs::program_words;
use crate::settings::{Price, SearchPaths, Settings};
use clients::Clients;
use definition::Definition;
use deny::DenyRule;
use hyperchart::machine::{AgentChoices, known_value};
use hyperchart::model::chart::{Agent, Chart, NodeId, NodeKind, Setting, SettingKind, Work};
use hyperchart::{Object, Str, Value};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

/// How many agents work at once, unless the chart or a setting asks for more.
const DEFAULT_MAX_AGENTS: u32 = 8;

/// The most that a chart's own `concurrency` can raise that to.
const MOST_BY_CHART: u32 = 64;

type DefinitionKey = (Str, Str, Option<Str>);

fn key(chart: &Chart, agent: &Agent) -> DefinitionKey {
    (chart.crate_dir.clone(), chart.id.clone(), agent.profile.clone())
}

/// What runs unconfined on the agents' behalf, as it was when the run first needed it. An agent may have changed the
/// files that it came from since.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct FixedCommands {
    /// By `chart/profile`; the project's own are under an empty name. An entry is there even if it has none.
    hooks: BTreeMap<String, Vec<Hook>>,
    /// Without the secrets that were written into them.
    mcp_servers: BTreeMap<String, Value>,
}

impl FixedCommands {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Also true if the hooks have yet to be looked for.
    pub fn may_have_hooks(&self) -> bool {
        self.hooks.is_empty() || self.hooks.values().any(|hooks| !hooks.is_empty())
    }
}

fn hooks_key(chart: &Chart, agent: &Agent) -> String {
    format!("{}/{}", chart.id, agent.profile.as_deref().unwrap_or_default())
}

/// All that a run needs to start its agents.
pub(super) struct AgentRegistry {
    pub clients: Clients,
    pub max_agents: u32,
    pub chart_id: Str,
    pub deny_rules: Vec<DenyRule>,
    pub prices: BTreeMap<String, Price>,
    /// What the person should know, each once.
    pub notes: Vec<String>,
    /// The states, each with its chart, that one of our own drivers gives a shell.
    pub states_with_shell: HashSet<(Str, Str)>,
    config: AgentConfig,
    /// The client of the states that name none.
    run_client: String,
    /// By the chart that names it, since each has a folder of its own, and that name.
    definitions: HashMap<DefinitionKey, Definition>,
    /// The servers that some state uses, ready to start.
    mcp_servers: BTreeMap<String, Value>,
}

impl AgentRegistry {
    /// Gives `None` if the chart has no agent state. `config` gets the choices that it does not hold yet.
    pub fn gather(
        chart: &Runnable,
        args: &Object,
        dir: &SettingsDir,
        options: &AgentOptions,
        config: &mut AgentConfig,
        variables: &BTreeMap<String, String>,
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

        let (work_dir, search_paths) = (dir.path(), config.home.search_paths(dir));
        let shared = Settings::read(&search_paths.shared_settings(), "")?;
        let drivers = super::drivers::all(&search_paths, chart.dir.as_deref())?;
        let clients = Clients::new(options.driver.clone(), drivers, work_dir, variables.clone());
        let own = options.driver.as_ref().map(|driver| driver.name().to_owned());
        let named = options.client.clone().or(config.client.clone()).or(own).or(shared.agent);
        let run_client = clients.for_run(named, options.preferred.as_deref())?;
        let settings = Settings::read(&search_paths.settings(&run_client), &run_client)?;
        adopt_settings(config, &run_client, &settings, options);
        let deny_rules = config.home.settle(dir, &search_paths, chart.dir.as_deref())?;

        let mut registry = Self {
            clients,
            max_agents: config.max_agents.map_or(widest.clamp(DEFAULT_MAX_AGENTS, MOST_BY_CHART), u32::from),
            chart_id: chart.chart().id.clone(),
            deny_rules,
            prices: settings.prices.clone(),
            notes: Vec::new(),
            states_with_shell: HashSet::new(),
            config: config.clone(),
            run_client,
            definitions: HashMap::new(),
            mcp_servers: BTreeMap::new(),
        };
        if !registry.config.commands.hooks.contains_key("") {
            let hooks = hooks::of_project(&search_paths, chart.dir.as_deref(), &mut registry.notes)?;
            registry.config.commands.hooks.insert(String::new(), hooks);
        }
        let servers = mcp::Sources { search_paths: &search_paths, settings: &settings, variables };
        let folders = ProjectFolders::new(work_dir, work_dir, work_dir);
        for (owner, state, agent, _) in agents {
            let in_state = |problem| AgentError::State { state: state.clone(), problem };
            let choices = AgentChoices::known(agent, &args_of(owner));
            let client = choices.client.as_deref().unwrap_or(&registry.run_client);
            let definition = match registry.definitions.remove(&key(owner, agent)) {
                Some(definition) => definition,
                None => registry.find_definition(chart, owner, state, agent, client, &search_paths)?,
            };
            registry.config.commands.hooks.entry(hooks_key(owner, agent)).or_insert_with(|| definition.hooks.clone());
            let mut notes = definition.notes.clone();
            notes.extend(folders.missing_skills(&definition.skills).map(|name| format!("there is no skill `{name}`")));
            for name in agent.mcp.iter().map(Str::as_str).chain(definition.mcp_servers.keys().map(String::as_str)) {
                let inline = definition.mcp_servers.get(name).and_then(Option::as_ref);
                match servers.settle(name, inline, &mut registry.config.commands.mcp_servers) {
                    Ok(server) => _ = registry.mcp_servers.insert(name.into(), server),
                    Err(problem) if agent.mcp.iter().any(|asked| asked == name) => return Err(in_state(problem)),
                    Err(problem) => notes.push(problem),
                }
            }
            for client in choices.client.as_deref().into_iter().chain(definition.client.as_deref()) {
                if client != registry.run_client && !registry.config.client_roles.contains_key(client) {
                    let roles = Settings::read(&search_paths.settings(client), client)?.roles;
                    registry.config.client_roles.insert(client.into(), roles);
                }
            }
            registry.definitions.insert(key(owner, agent), definition);
            let plan = registry.plan(owner, agent, &choices).map_err(|problem| problem.in_state(state))?;
            let has_shell = plan.has_shell() && plan.models.iter().any(|choice| choice.client.is_built_in);
            notes.extend(plan.notes);
            registry.states_with_shell.extend(has_shell.then(|| (owner.id.clone(), state.clone())));
            let subject =
                agent.profile.as_ref().map_or(format!("`{state}`"), |name| format!("the definition `{name}`"));
            for note in notes.into_iter().map(|note| format!("{subject}: {note}")) {
                if !registry.notes.contains(&note) {
                    registry.notes.push(note);
                }
            }
        }
        registry.notes.splice(..0, registry.clients.notes());
        config.clone_from(&registry.config);
        Ok(Some(registry))
    }

    fn find_definition(
        &self,
        run_chart: &Runnable,
        owner: &Chart,
        state: &Str,
        agent: &Agent,
        client: &str,
        search_paths: &SearchPaths,
    ) -> Result<Definition, AgentError> {
        let Some(name) = &agent.profile else { return Ok(Definition::default()) };
        let own_dir = (!owner.crate_dir.is_empty()).then(|| Path::new(owner.crate_dir.as_str()));
        let mut folders = search_paths.definitions(client, &owner.id, own_dir.or(run_chart.dir.as_deref()));
        // The outer chart may supply what the one inside it leaves to its users.
        let outer = search_paths.definitions(client, &self.chart_id, run_chart.dir.as_deref());
        folders.retain(|own| !outer.contains(own));
        folders.extend(outer);
        Definition::find(name, &folders, state)
    }

    /// The definitions in use, and the programs of hooks and MCP servers.
    pub fn protected_files(&self) -> Vec<PathBuf> {
        let lines = self.config.commands.hooks.values().flatten().map(|hook| {
            let line = hook.command.replace(['"', '\'', '{', '}'], "");
            vec!["sh".into(), "-c".into(), line.replace("$CLAUDE_PROJECT_DIR", ".")]
        });
        let commands: Vec<Vec<String>> = lines.chain(self.mcp_servers.values().map(mcp::words)).collect();
        let programs = commands.iter().flat_map(|words| program_words(words.iter().map(String::as_str).collect()));
        self.definitions
            .values()
            .filter_map(|definition| definition.file.clone())
            .chain(programs.map(PathBuf::from))
            .collect()
    }
}

/// Takes the roles and toolsets for a run that has none yet, or that changes its client.
fn adopt_settings(config: &mut AgentConfig, client: &str, settings: &Settings, options: &AgentOptions) {
    if config.client.as_deref() == Some(client) {
        return;
    }
    // One client's name for a model means nothing to another. What a run of TypeScript Hyperchart brings along stays,
    // unless the settings now say otherwise.
    if config.client.is_some() {
        (config.model, config.roles, config.toolsets) = (options.model.clone(), BTreeMap::new(), BTreeMap::new());
    }
    config.client = Some(client.into());
    config.max_agents = config.max_agents.or(settings.max_agents);
    config.roles.extend(settings.roles.clone());
    config.toolsets.extend(settings.toolsets.clone());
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
