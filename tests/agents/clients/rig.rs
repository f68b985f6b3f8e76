//! A project whose agent talks to its own mock model.

use agent_project::{Project, Running, json_lines};
use hyperchart::log::Fact;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use test_support::eventually;

/// What each of the mock's replies costs: 100 tokens in and 20 out, at $3 and $15 a million.
pub const CALL_USD: f64 = 0.0006;

/// How long a client is given to queue a steering message, of which it shows no sign.
pub const TIME_TO_QUEUE: Duration = Duration::from_secs(3);

pub struct Rig {
    pub project: Project,
    pub is_claude: bool,
    /// Where the mock listens.
    pub url: String,
    _mock: Running,
}

impl std::ops::Deref for Rig {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Rig {
    /// Every client is pointed at the mock. Only opencode retries by itself, so that errors reach the runner.
    pub fn new(client: &str, chart: &str, script: impl FnOnce(&Calls) -> Value) -> Self {
        assert!(std::env::var_os("HYPERCHART_ISOLATED").is_some(), "run this through .ci/suites/agent-clients");
        let (mut project, is_claude) = (Project::new(chart), client == "claude");
        project.write("script.json", script(&Calls(client)).to_string());
        let mut mock = Command::new("python3");
        mock.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../mock-model/mock_model.py")).arg(project.path("script.json"));
        let mut mock =
            Running(mock.arg("--log").arg(project.path("requests.jsonl")).stdout(Stdio::piped()).spawn().ok());
        let url = BufReader::new(mock.0.as_mut().unwrap().stdout.take().unwrap()).lines().next().unwrap().unwrap();

        project.write("home/work/.hypercharts/settings.json", json!({"agent": client}).to_string());
        project.set("ANTHROPIC_BASE_URL", &url);
        project.set("ANTHROPIC_MODEL", "claude-sonnet-4-5");
        project.set("CLAUDE_CODE_MAX_RETRIES", 0);
        let model = json!({"id": "m1", "cost": {"input": 3, "output": 15, "cacheRead": 0, "cacheWrite": 0}, "contextWindow": 1_000_000});
        let provider = json!({"baseUrl": format!("{url}/v1"), "api": "openai-completions", "apiKey": "dummy", "models": [model, {"id": "local"}]});
        let providers = json!({"mock": provider, "anthropic": {"baseUrl": url}});
        project.write("home/.pi/agent/models.json", json!({"providers": providers}).to_string());
        let settings = json!({"defaultProvider": "mock", "defaultModel": "m1", "cacheWarming": "off", "retry": {"enabled": false}});
        project.write("home/.pi/agent/settings.json", settings.to_string());
        point_others_at(&url, &mut project);
        Self { project, is_claude, url, _mock: mock }
    }

    /// The requests for an agent's next reply, each as the text of its JSON.
    pub fn requests(&self) -> Vec<String> {
        let bodies = json_lines(&self.path("requests.jsonl")).into_iter().map(|mut request| request["body"].take());
        bodies
            .filter(|body| body["tools"].as_array().is_some_and(|it| !it.is_empty()))
            .map(|it| it.to_string())
            .collect()
    }

    /// The path of the last request that the script answered.
    pub fn last_path(&self) -> String {
        let log = json_lines(&self.path("requests.jsonl"));
        log.iter().rfind(|request| request["turn"].is_u64()).unwrap()["path"].as_str().unwrap().into()
    }

    /// Whether the last request offered the model a tool of this name.
    pub fn was_offered(&self, tool: &str) -> bool {
        let request: Value = serde_json::from_str(&self.requests().pop().unwrap()).unwrap();
        request["tools"].to_string().contains(&format!(r#""name":"{tool}""#))
    }

    /// When each of the run's waits ends, in seconds since the epoch, and why there was one.
    pub fn waits_until(&self) -> Vec<(u64, String)> {
        let wait = |fact| match fact {
            Fact::RetryScheduled { at, parked: true, failure, .. } => Some((at / 1000, failure.error.to_text())),
            _ => None,
        };
        self.facts().into_iter().filter_map(wait).collect()
    }

    /// Has the program run as an ordinary user with no capabilities, who can still reach the clients wherever they are.
    pub fn drop_root(&mut self) {
        self.start_through(&["unshare", "--map-user=1000", "--map-group=1000"]);
    }

    /// Has `command` start the program, whose path and arguments follow its own.
    pub fn start_through(&mut self, command: &[&str]) {
        let program = std::mem::replace(&mut self.project.program, command[0].into());
        let args = command[1..].iter().map(|word| word.to_string());
        self.project.first_args = args.chain([program.display().to_string()]).collect();
    }

    pub fn await_requests(&self, count: usize) {
        eventually("the model was asked", || (self.requests().len() >= count).then_some(()));
    }

    /// Where the client keeps its conversations, as `*.jsonl`.
    pub fn histories(&self) -> PathBuf {
        if self.is_claude { self.path("home/.claude") } else { self.run().dir().join("sessions/.conversations") }
    }

    /// Claude Code saves a reply some time after it acts on it. Killed before that, it has nothing to resume.
    pub fn await_saved(&self, text: &str) {
        let mut grep = Command::new("grep");
        grep.args(["-rqsF", "--include=*.jsonl", text]).arg(self.histories());
        eventually("the client saved its conversation", || grep.status().unwrap().success().then_some(()));
    }

    /// Has a shell command run in the client's process before the client does.
    pub fn before_client(&mut self, client: &str, command: &str) {
        let path = std::env::var("PATH").unwrap();
        self.project.program(
            client,
            &format!("#!/bin/sh\n[ \"$1\" = --version ] || {{ {command}; }}\nPATH='{path}' exec {client} \"$@\""),
        );
    }

    /// Gives the `profiled` chart's agent a shell.
    pub fn with_shell(self) -> Self {
        self.write("home/.agents/helper.md", "---\ntools: Read, Write, Bash\n---\nYou help.");
        self
    }

    pub fn assert_spent_on(&self, calls: u64) {
        let spent = self.spent();
        assert_eq!((spent.input_tokens, spent.output_tokens, spent.unpriced_calls), (100 * calls, 20 * calls, 0));
        assert!((spent.cost_usd - CALL_USD * calls as f64).abs() < 1e-9, "{spent:?}");
    }
}

/// Sets up Codex, opencode and Gemini CLI as a user would, with all that calls another host turned off.
fn point_others_at(url: &str, project: &mut Project) {
    let codex = format!(
        r#"model = "gpt-5.5"
model_provider = "mock"
model_providers.mock = {{ name = "mock", base_url = "{url}/v1", wire_api = "responses", request_max_retries = 0, stream_max_retries = 0 }}
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = {{ plugins = false, apps = false, api_key_model_discovery = false }}
"#
    );
    project.write("home/.codex/config.toml", codex);

    let model = json!({"cost": {"input": 3, "output": 15}, "limit": {"context": 1_000_000, "output": 4000}});
    let options = json!({"baseURL": format!("{url}/v1"), "apiKey": "dummy"});
    let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m1": model, "m2": model, "local": {}}});
    let opencode = json!({"model": "mock/m1", "enabled_providers": ["mock"], "provider": {"mock": provider}});
    project.write("home/.config/opencode/opencode.json", opencode.to_string());
    for what in ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"] {
        project.set(&format!("OPENCODE_DISABLE_{what}"), 1);
    }

    let gemini = json!({
        "general": {"maxAttempts": 1},
        "model": {"name": "gemini-2.5-pro"},
        "privacy": {"usageStatisticsEnabled": false},
        "telemetry": {"enabled": false},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
    });
    project.write("home/.gemini/settings.json", format!("// Mine.\n{gemini}"));
    project.set("GEMINI_API_KEY", "dummy");
    project.set("GOOGLE_GEMINI_BASE_URL", url);

    let price = json!({"input": 3, "output": 15});
    project.write(
        "state/hypercharts/settings.json",
        json!({"prices": {"gpt-5.5": price, "gemini-2.5-pro": price}}).to_string(),
    );
}

/// Tool calls, as the client of this name wants them.
pub struct Calls<'a>(pub &'a str);

impl Calls<'_> {
    fn on_file(&self, name: &str, path: &str, mut input: Value) -> Value {
        let (name, key) = match self.0 {
            "claude" => (name.into(), "file_path"),
            "codex" => (format!("{name}_file"), "path"),
            "gemini" => (format!("{name}_file"), "file_path"),
            "opencode" => (name.into(), "filePath"),
            _ => (name.into(), "path"),
        };
        input[key] = path.into();
        json!({"name": name, "input": input})
    }

    pub fn read(&self, path: &str) -> Value {
        self.on_file("read", path, json!({}))
    }

    pub fn write(&self, path: &str, content: &str) -> Value {
        if self.0 == "codex" {
            let lines: String = content.lines().map(|line| format!("+{line}\n")).collect();
            return json!({"name": "apply_patch", "input": format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n")});
        }
        self.on_file("write", path, json!({"content": content}))
    }

    pub fn bash(&self, command: &str) -> Value {
        match self.0 {
            "codex" => json!({"name": "exec_command", "input": {"cmd": command}}),
            "gemini" => json!({"name": "run_shell_command", "input": {"command": command}}),
            _ => json!({"name": "bash", "input": {"command": command}}),
        }
    }

    /// A tool of an MCP server.
    pub fn mcp(&self, server: &str, tool: &str, input: Value) -> Value {
        let name = match self.0 {
            "gemini" => format!("mcp_{server}_{tool}"),
            "opencode" => format!("{server}_{tool}"),
            _ if tool == "finish" => tool.into(),
            _ => format!("mcp__{server}__{tool}"),
        };
        json!({"name": name, "input": input})
    }

    pub fn finish(&self, event: &str, output: Value) -> Value {
        self.mcp("hyperchart", "finish", json!({"event": event, "output": output}))
    }

    pub fn grep(&self, pattern: &str) -> Value {
        let mode = if self.0 == "claude" { ("output_mode", "content") } else { ("path", ".") };
        let name = match self.0 {
            "codex" => "search_files",
            "gemini" => return json!({"name": "grep_search", "input": {"pattern": pattern}}),
            _ => "grep",
        };
        json!({"name": name, "input": {"pattern": pattern, mode.0: mode.1}})
    }

    pub fn done(&self) -> Value {
        self.finish("DONE", json!({"n": 1}))
    }
}
