//! Drives `hyperchart top`, and the extension in Pi's own interface, in tmux with the mock model.
//! `.ci/suites/terminal` runs this.

use hyperchart_runner::Runnable;
use serde_json::json;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use test_support::eventually;

#[hyperchart::events]
enum Verdict {
    Discard,
    Publish { title: String },
}

hyperchart::chart! {
    chart Essay -> String {
        agent draft { task: "Draft an essay.", on DRAFTED => review }
        user review -> Verdict {
            prompt: "Is the essay fit to print?",
            match { Discard => dropped, Publish { title } => print(title) }
        }
        script print(title: String) -> String {
            run: ["sh", "-c", r#"ls paper >&2 && printf '{"type":"PRINTED","output":"%s"}' "$0""#, title],
            on PRINTED => done,
        }
        final done = print;
        failed dropped;
    }
}

/// A tmux server of our own with a shell in it, and the model.
struct Terminal {
    dir: tempfile::TempDir,
    model: Child,
}

impl Terminal {
    fn open(script: serde_json::Value) -> Self {
        assert!(std::env::var_os("HYPERCHART_ISOLATED").is_some(), "run this through .ci/suites/terminal");
        let dir = tempfile::tempdir().unwrap();
        let write = |name: &str, content: String| std::fs::write(dir.path().join(name), content).unwrap();
        write("script.json", script.to_string());
        write("notes.txt", "some \u{1b}[31mnotes".into());
        write("essay.json", Runnable::of::<Essay>().describe().to_string());
        let mock = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/mock-model/mock_model.py");
        let mut model = Command::new("python3")
            .arg(mock)
            .arg("script.json")
            .current_dir(&dir)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let url = BufReader::new(model.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let provider = json!({"baseUrl": format!("{url}/v1"), "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "m1"}]});
        write("models.json", json!({"providers": {"mock": provider}}).to_string());
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_hyperchart"), dir.path().join("hyperchart")).unwrap();
        let terminal = Self { dir, model };
        terminal.tmux(&["new-session", "-d", "-x", "120", "-y", "32", "sh"]);
        terminal
    }

    fn tmux(&self, args: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"])
            .arg(self.dir.path().join("socket"))
            .args(args)
            .current_dir(&self.dir);
        tmux.env("HYPERCHART_HOME", self.dir.path().join("home")).env("PI_CODING_AGENT_DIR", self.dir.path());
        String::from_utf8(tmux.env("LANG", "C.UTF-8").output().unwrap().stdout).unwrap()
    }

    fn keys(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        self.shows_all(&[text]);
    }

    /// A capture may come halfway through a frame, so texts that belong together are awaited together.
    #[track_caller]
    fn shows_all(&self, texts: &[&str]) {
        let screen = eventually("a screen", || {
            let screen = self.tmux(&["capture-pane", "-p"]);
            if texts.iter().all(|text| screen.contains(text)) {
                Ok(screen)
            } else {
                Err(format!("no {texts:?} in:\n{screen}"))
            }
        });
        println!("{screen}");
    }

    /// Presses a key once the help line offers it, and says yes.
    #[track_caller]
    fn confirm(&self, key: &str, meaning: &str) {
        self.shows(&format!("{key} {meaning}"));
        self.keys(&[key]);
        self.shows("y/n");
        self.keys(&["y"]);
    }

    /// Waits for a notice, and dismisses it.
    #[track_caller]
    fn notes(&self, notice: &str) {
        self.shows(notice);
        self.keys(&["Space"]);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
        _ = self.model.kill();
        _ = self.model.wait();
    }
}

#[test]
fn a_run_is_watched_stopped_resumed_steered_answered_and_retried() {
    let terminal = Terminal::open(json!([
        {"when": "Keep it short", "times": -1, "tools": [{"name": "finish", "input": {"event": "DRAFTED"}}]},
        {"times": -1, "delay": 0.5, "text": "Reading \u{1b}[2J\u{1b}]2;retitled\u{7}the notes.",
         "tools": [{"name": "read", "input": {"path": "notes.txt"}}]},
    ]));
    terminal.keys(&["./hyperchart run essay.json --agent pi --model mock/m1 --detach && ./hyperchart top", "Enter"]);
    terminal.shows_all(&["some notes", "Reading the notes."]);
    assert!(!terminal.tmux(&["display-message", "-p", "#{pane_title}"]).contains("retitled"));

    terminal.confirm("x", "stop");
    terminal.notes("Stopped.");
    terminal.confirm("r", "resume");
    terminal.notes("Resumed.");

    terminal.shows("s steer");
    terminal.keys(&["s", "Keep it short", "Enter"]);
    terminal.shows("Sent to draft.");
    terminal.shows("Is the essay fit to print?");

    terminal.tmux(&["resize-window", "-x", "44", "-y", "12"]);
    terminal.keys(&["a", "Down", "Enter"]);
    terminal.tmux(&["set-buffer", "Über quit"]);
    terminal.tmux(&["paste-buffer", "-p"]);
    terminal.shows_all(&["› Über quit", "fit to print?"]);
    terminal.tmux(&["resize-window", "-x", "120", "-y", "32"]);
    terminal.keys(&["Enter"]);
    terminal.notes("Answered review with PUBLISH.");

    terminal.shows_all(&["print failed", "paper"]);
    std::fs::write(terminal.dir.path().join("paper"), "").unwrap();
    terminal.confirm("r", "retry");
    terminal.notes("Reopened for a retry.");
    terminal.shows_all(&["Output", "Über quit"]);

    terminal.keys(&["q"]);
    terminal.shows("running in the background");
    terminal.keys(&["echo status=$?", "Enter"]);
    terminal.shows("status=0");
}

#[test]
fn the_terminal_is_put_back_after_a_signal() {
    let terminal = Terminal::open(json!([]));
    let compared =
        r#"before=$(stty -g); sh -c 'echo $$ >pid; exec ./hyperchart top'; [ "$before" = "$(stty -g)" ]; echo same=$?"#;
    terminal.keys(&[compared, "Enter"]);
    terminal.shows("There are no runs yet");
    Command::new("sh").args(["-c", "kill $(cat pid)"]).current_dir(&terminal.dir).status().unwrap();
    terminal.shows("same=0");
    assert_eq!(terminal.tmux(&["display-message", "-p", "#{alternate_on} #{cursor_flag}"]), "0 1\n");
}

#[test]
fn closing_the_terminal_is_no_crash() {
    let terminal = Terminal::open(json!([]));
    terminal.keys(&["sh -c 'trap : HUP; ./hyperchart top; echo $? >ended; mv ended status'", "Enter"]);
    terminal.shows("There are no runs yet");
    terminal.tmux(&["kill-server"]);
    let status = eventually("the exit status", || std::fs::read_to_string(terminal.dir.path().join("status")));
    // It quits, or is first refused a frame.
    assert!(matches!(status.trim(), "0" | "2"), "{status}");
}

#[test]
fn pi_shows_a_run_and_asks_the_person_before_its_model_answers_a_gate() {
    let answer = json!({"action": "respond", "runId": "last", "seqId": 4, "event": "YES", "output": {"count": 1}});
    let answers = |when| json!({"when_new": when, "tools": [{"name": "hyperchart", "input": answer}]});
    let terminal = Terminal::open(json!([
        answers("A run has a question"),
        {"when_new": "declined", "text": "What shall I answer?"},
        answers("Say yes."),
        {"when_new": "A run is complete.", "text": "It has ended."},
        {"times": -1, "text": "Noted."},
    ]));
    std::fs::write(terminal.dir.path().join("ask.json"), test_support::hosts::ASK).unwrap();
    let command = "/hyperchart run ask.json before=true question=Ship? after=true";
    terminal.keys(&[&format!("./hyperchart install pi && pi --offline --model mock/m1 '{command}'"), "Enter"]);
    terminal.shows("Is this your answer?");
    terminal.keys(&["Escape"]);
    terminal.shows("What shall I answer?");
    terminal.shows("asks: Ship?");

    terminal.keys(&["Say yes.", "Enter"]);
    terminal.shows_all(&["Is this your answer?", r#""YES" {"count":1}"#]);
    terminal.keys(&["Enter"]);
    terminal.shows("It has ended.");
}
