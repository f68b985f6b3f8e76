//! A project whose agent talks to its own mock model.

use agent_project::{Project, Running, json_lines};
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
    _mock: Running,
}

impl std::ops::Deref for Rig {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Rig {
    /// Neither client retries by itself, so that every error reaches the runner.
    pub fn new(client: &str, chart: &str, script: impl FnOnce(&Calls) -> Value) -> Self {
        assert!(std::env::var_os("HYPERCHART_ISOLATED").is_some(), "run this through .ci/suites/agent-clients");
        let (mut project, is_claude) = (Project::new(chart), client == "claude");
        project.write("script.json", script(&Calls { is_claude }).to_string());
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
        let provider =
            json!({"baseUrl": format!("{url}/v1"), "api": "openai-completions", "apiKey": "dummy", "models": [model]});
        project.write("home/.pi/agent/models.json", json!({"providers": {"mock": provider}}).to_string());
        let settings = json!({"defaultProvider": "mock", "defaultModel": "m1", "cacheWarming": "off", "retry": {"enabled": false}});
        project.write("home/.pi/agent/settings.json", settings.to_string());
        Self { project, is_claude, _mock: mock }
    }

    /// The requests for an agent's next reply, each as the text of its JSON.
    pub fn requests(&self) -> Vec<String> {
        let bodies = json_lines(&self.path("requests.jsonl")).into_iter().map(|mut request| request["body"].take());
        bodies
            .filter(|body| body["tools"].as_array().is_some_and(|it| !it.is_empty()))
            .map(|it| it.to_string())
            .collect()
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

/// Tool calls, as one client wants them.
pub struct Calls {
    is_claude: bool,
}

impl Calls {
    fn on_file(&self, name: &str, path: &str, mut input: Value) -> Value {
        input[if self.is_claude { "file_path" } else { "path" }] = path.into();
        json!({"name": name, "input": input})
    }

    pub fn read(&self, path: &str) -> Value {
        self.on_file("read", path, json!({}))
    }

    pub fn write(&self, path: &str, content: &str) -> Value {
        self.on_file("write", path, json!({"content": content}))
    }

    pub fn bash(&self, command: &str) -> Value {
        json!({"name": "bash", "input": {"command": command}})
    }

    pub fn finish(&self, event: &str, output: Value) -> Value {
        json!({"name": "finish", "input": {"event": event, "output": output}})
    }

    pub fn grep(&self, pattern: &str) -> Value {
        let mode = if self.is_claude { ("output_mode", "content") } else { ("path", ".") };
        json!({"name": "grep", "input": {"pattern": pattern, mode.0: mode.1}})
    }

    pub fn done(&self) -> Value {
        self.finish("DONE", json!({"n": 1}))
    }
}
