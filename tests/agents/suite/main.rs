//! Agent states, run by real processes on a stand-in for Claude Code.

mod budget;
mod conversations;
mod failures;
mod finishing;
#[cfg(target_os = "linux")]
mod sandbox;
mod sessions;
mod setup;
mod unattended;

use agent_project::{Project, fixture, json_lines};
use serde_json::{Value, json};

/// A project in which `claude` is the stand-in, and plays `script`.
fn scripted(chart: &str, script: Value) -> Project {
    let mut project = Project::new(chart);
    project.write("stand-in/script.json", script.to_string());
    std::os::unix::fs::symlink(fixture(), project.path("stand-in/claude")).unwrap();
    let dir = project.path("stand-in").display().to_string();
    project.set("PATH", format!("{dir}:{}", std::env::var("PATH").unwrap()));
    project.set("STAND_IN", dir);
    project
}

/// The step that finishes any of the charts' states.
fn done() -> Value {
    json!({"finish": {"event": "DONE", "output": {"n": 1}}})
}

/// A turn that does so, however often it is asked.
fn always_done() -> Value {
    json!({"times": 100, "steps": [done()]})
}

/// A prompt that the stand-in got.
struct Heard(Value);

impl Heard {
    fn all(project: &Project) -> Vec<Self> {
        json_lines(&project.path("stand-in/prompts.jsonl")).into_iter().map(Self).collect()
    }

    fn text(&self) -> &str {
        self.0["text"].as_str().unwrap()
    }

    fn flag(&self, name: &str) -> Option<&str> {
        self.0["args"].as_array().unwrap().iter().skip_while(|arg| *arg != name).nth(1)?.as_str()
    }

    /// Whether this prompt's client went on with the conversation that `first` began.
    fn continues(&self, first: &Self) -> bool {
        self.flag("--resume").is_some() && self.flag("--resume") == first.flag("--session-id")
    }

    fn is_fresh(&self) -> bool {
        self.flag("--session-id").is_some()
    }
}
