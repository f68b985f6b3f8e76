//! The whole view on real runs, with the test in the place of the terminal and of the threads.

use super::app::{App, Message};
use super::draw::draw;
use super::watcher::Watcher;
use hyperchart::chart;
use hyperchart::log::MAIN;
use hyperchart_runner::run::{Answer, Fork, Signal};
use hyperchart_runner::store::Durability;
use hyperchart_runner::{Execution, Options, Patience, Run, Runnable, Runner};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::{Event, KeyCode};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

#[hyperchart::events]
enum Verdict {
    Approve,
    Revise {
        /// What should change.
        notes: String,
        rounds: u64,
    },
}

chart! {
    chart Review(question: String) -> Verdict {
        user ask -> Verdict { prompt: "{question}", match { Approve => done, Revise { .. } => done } }
        final done = ask;
    }
}

chart! {
    chart Wide(names: Vec<String>) {
        map files for name in names {
            concurrency: 2,
            fn work { run: work(name), on DONE => end }
            final end;
        } => done
        final done;
    }
}

chart! {
    chart Nested(groups: Vec<Vec<String>>) {
        map each for group in groups {
            map files for name in group {
                fn work { run: work(name), on DONE => end }
                final end;
            } => end
            final end;
        } => done
        final done;
    }
}

async fn work(name: String) -> Result<(), String> {
    match name.as_str() {
        "quick" => Ok(()),
        "bad" => Err("disk \x1b[2Jfull".into()),
        _ => std::future::pending().await,
    }
}

struct Desk {
    runner: Runner,
    watcher: Watcher,
    inbox: Receiver<Message>,
    app: App,
    size: (u16, u16),
    runtime: tokio::runtime::Runtime,
    dir: tempfile::TempDir,
}

impl Desk {
    fn new() -> Self {
        let (dir, (messages, inbox)) = (tempfile::tempdir().unwrap(), mpsc::channel());
        let runner = Runner::in_dir(dir.path().join("runs"));
        let watcher = Watcher::new(runner.clone(), messages);
        let runtime = tokio::runtime::Runtime::new().unwrap();
        Self { runner, watcher, inbox, app: App::default(), size: (120, 30), runtime, dir }
    }

    fn start<C: hyperchart::Chart>(&self, args: C::Args, patience: Patience) -> Execution<C::Output> {
        let options = Options { work_dir: Some(self.dir.path().into()), patience, ..Options::default() };
        self.runtime.block_on(self.runner.start_with::<C>(args, options)).unwrap()
    }

    /// Runs a chart until it ends or asks.
    fn leave<C: hyperchart::Chart>(&self, args: C::Args) -> Run {
        let execution = self.start::<C>(args, Patience::LeaveAtGates);
        let run = execution.run().clone();
        self.runtime.block_on(execution.wait()).unwrap();
        run
    }

    fn look(&mut self) -> String {
        self.watcher.survey();
        self.watcher.step(self.app.selection().as_ref());
        for message in self.inbox.try_iter() {
            _ = self.app.receive(message);
        }
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        let screen = terminal.draw(|frame| draw(frame, &mut self.app)).unwrap().buffer;
        let rows = screen.content.chunks(usize::from(self.size.0).max(1));
        rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>() + "\n").collect()
    }

    #[track_caller]
    fn sees(&mut self, text: &str) -> String {
        let began = Instant::now();
        loop {
            let screen = self.look();
            if screen.contains(text) {
                return screen;
            }
            assert!(began.elapsed() < Duration::from_secs(60), "no `{text}` in:\n{screen}");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn input(&mut self, event: Event) {
        if let Some(action) = self.app.receive(Message::Input(event)) {
            self.app.receive(Message::Acted(action.perform(&self.runner)));
        }
    }

    fn press(&mut self, key: KeyCode) {
        self.input(Event::Key(key.into()));
    }

    fn types(&mut self, keys: &str) {
        for key in keys.chars() {
            self.press(if key == '\n' { KeyCode::Enter } else { KeyCode::Char(key) });
        }
    }
}

fn asking(question: &str) -> ReviewArgs {
    ReviewArgs { question: question.into() }
}

fn names(names: &[&str]) -> WideArgs {
    WideArgs { names: names.iter().map(|name| name.to_string()).collect() }
}

#[test]
fn runs_that_wait_for_a_person_come_first_and_runs_come_and_go() {
    let mut desk = Desk::new();
    desk.sees("There are no runs yet");
    let waiting = desk.leave::<Review>(asking("Ship it?"));
    let complete = desk.leave::<Wide>(names(&["quick"]));
    desk.sees("2 runs");
    let screen = desk.sees("Ship it?");
    assert!(screen.find(waiting.id()).unwrap() < screen.find(complete.id()).unwrap(), "{screen}");
    assert!(screen.contains("2 runs · 1 asking") && screen.contains("a answer"), "{screen}");
    desk.types("/wide\n");
    assert!(!desk.sees("files#0.work: DONE").contains(waiting.id()));
    desk.press(KeyCode::Esc);
    complete.delete().unwrap();
    desk.sees("1 run · 1 asking");
}

#[test]
fn a_form_checks_its_fields_and_answers_the_gate() {
    let mut desk = Desk::new();
    let execution = desk.start::<Review>(asking("Ship it?"), Patience::Wait);
    desk.sees("Ship it?");
    desk.types("a2\n");
    desk.sees("What should change.");
    desk.input(Event::Paste("quit\r\nsooner".into()));
    desk.types("\nmany\n");
    assert!(desk.sees("rounds: expected integer").contains("quit↵sooner"));
    for _ in 0..4 {
        desk.press(KeyCode::Backspace);
    }
    desk.types("18446744073709551615\n");
    desk.sees("Answered ask with REVISE.");
    let answer = desk.runtime.block_on(execution.output()).unwrap();
    assert!(matches!(answer, Verdict::Revise { notes, rounds: u64::MAX } if notes == "quit\nsooner"));
    desk.sees("✓ complete");
}

#[test]
fn a_field_that_takes_json_shows_its_shape() {
    #[hyperchart::data]
    enum Window {
        Now,
        Between(u8, u8),
        Zones(std::collections::BTreeMap<String, u8>),
    }
    chart! {
        chart Plan {
            user ask -> Window { prompt: "When?", on SHIP => done }
            final done;
        }
    }
    let mut desk = Desk::new();
    desk.size = (200, 30);
    desk.leave::<Plan>(PlanArgs {});
    desk.sees("When?");
    desk.types("a\n");
    desk.sees(r#""<Now>" | {"Between":[<integer>,<integer>]} | {"Zones":{"<key>":<integer>}}"#);
}

#[test]
fn a_form_closes_when_its_gate_is_answered_elsewhere_and_later_keys_are_no_commands() {
    let mut desk = Desk::new();
    let execution = desk.start::<Review>(asking("Ship it?"), Patience::Wait);
    desk.sees("Ship it?");
    desk.types("a2\nhalf a th");
    execution.run().respond(&Answer::new("APPROVE", None)).unwrap();
    desk.sees("ask no longer needs an answer");
    desk.types("xyq");
    assert!(!desk.app.is_over && desk.app.dialog.is_none());
}

#[test]
fn a_long_question_can_be_read_to_its_end_at_any_size() {
    let mut desk = Desk::new();
    desk.leave::<Review>(asking(&format!("First {} last?", "很长 words\t\x1b]0;title\x07 ".repeat(500))));
    assert!(!desk.sees("First").contains("title"));
    desk.types("a");
    for size in [(120, 30), (80, 24), (40, 12), (24, 8)] {
        desk.size = size;
        desk.look();
        for _ in 0..1000 {
            desk.press(KeyCode::PageDown);
        }
        desk.sees("last?");
    }
}

#[test]
fn every_screen_fits_every_size() {
    let mut desk = Desk::new();
    desk.leave::<Review>(asking("Ship it?"));
    desk.sees("Ship it?");
    for keys in ["", "l", "l", "?", "\n/x", "\n", "/\n"].into_iter().chain(["a", "2\n很长\nno\n"]) {
        if keys == "a" {
            desk.press(KeyCode::Esc);
            desk.sees("Ship it?");
        }
        desk.types(keys);
        for size in
            [0, 1, 2, 3, 5, 9, 17].into_iter().flat_map(|height| [0, 1, 3, 5, 12, 80].map(|width| (width, height)))
        {
            desk.size = size;
            desk.look();
        }
        desk.size = (120, 30);
    }
    desk.sees("rounds: expected integer");
}

#[test]
fn a_map_shows_its_counts_and_stopping_takes_a_yes() {
    let mut desk = Desk::new();
    let mut items = vec!["quick"; 3];
    items.resize(2000, "slow");
    let execution = desk.start::<Wide>(names(&items), Patience::Wait);
    desk.size = (140, 30);
    desk.sees("files  3/2000 done, 2 running, 1995 waiting");
    assert_eq!(desk.app.detail().unwrap().rows.len(), 7);
    desk.types("x");
    desk.sees(&format!("Stop {}? y/n", execution.run().id()));
    desk.types("\n");
    assert!(execution.run().store().is_locked().unwrap());
    desk.types("xy");
    desk.sees("○ stopped");
    desk.press(KeyCode::Home);
    desk.sees("r resume");
}

#[test]
fn nested_maps_count_finished_items_too_and_items_are_named_by_their_content() {
    let mut desk = Desk::new();
    desk.size = (160, 30);
    let groups = vec![names(&["quick", "quick"]).names, names(&["quick", "slow"]).names];
    let _execution = desk.start::<Nested>(NestedArgs { groups }, Patience::Wait);
    assert!(desk.sees("files  3/4 done, 1 running").contains("1 / 1 · slow"));
}

#[test]
fn a_failure_shows_first_and_a_refusal_is_explained() {
    let mut desk = Desk::new();
    desk.leave::<Wide>(names(&["bad"]));
    let screen = desk.sees("files#0.work failed");
    assert!(screen.contains("disk full") && screen.contains("r retry") && !screen.contains("[2J"), "{screen}");
    desk.types("ry");
    desk.sees("only the program of its chart can go on");
}

#[test]
fn an_agents_words_show_as_text() {
    let mut desk = Desk::new();
    let execution = desk.start::<Wide>(names(&["slow"]), Patience::Wait);
    desk.sees("work  1 running");
    let run = execution.run();
    let hostile = r"a\u001b[31mb\u001b]52;c;eA==\u0007c\u009b\u202e\rd";
    let invoke = run.status(MAIN, None).unwrap().view.pending[0].invoke;
    let session = format!(
        r#"{{"state":"files#0.work","branchId":"main","invokeSeqId":{invoke},"status":"running","client":"codex","model":"m{hostile}","currentText":"now {hostile}"}}"#
    );
    let entry = format!(
        r#"{{"index":0,"time":0,"attempt":1,"kind":"tool","text":"in {hostile}","tool":{{"name":"Bash","result":"out {hostile}"}}}}"#
    );
    let put = |name: &str, text: String| run.store().put(name, text.as_bytes(), Durability::Cached).unwrap();
    let folder = hyperchart_runner::internal::safe_dir_name("files#0.work");
    put(&format!("sessions/main/{folder}/{invoke}/transcript/00000000.jsonl"), entry + "\n");
    put("sessions/progress.json", format!(r#"{{"sessions":{{"one":{session}}}}}"#));
    let screen = desk.sees("Bash in abcd");
    assert!(["out abcd", "now abcd", "codex · mabcd", "s steer"].iter().all(|text| screen.contains(text)), "{screen}");
    assert!(!screen.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'));
}

#[test]
fn a_resting_run_is_seen_to_change_and_its_branches_can_be_shown() {
    let mut desk = Desk::new();
    desk.leave::<Review>(asking("One?"));
    let other = desk.leave::<Review>(asking("Two?"));
    desk.sees("2 asking");
    desk.types(&format!("/{}\n", other.id()));
    desk.sees("Two?");
    let at = other.summary().at;
    other.fork(&Fork { name: "other".into(), at, ..Fork::default() }).unwrap();
    desk.sees("b branch");
    desk.types("b");
    desk.sees("States · branch other");
    desk.types("b");

    let typed = desk.runner.clone().for_chart(Runnable::of::<Review>());
    let unseen = typed.runs_newest_first().unwrap().find(|run| run.id() != other.id()).unwrap();
    unseen.respond(&Answer { resume: false, ..Answer::new("APPROVE", None) }).unwrap();
    desk.sees("1 asking");
}

#[test]
fn a_damaged_run_says_why_and_nothing_is_sent_while_nothing_changes() {
    let mut desk = Desk::new();
    let damaged = desk.leave::<Wide>(names(&[]));
    std::fs::write(damaged.dir().join("log.jsonl"), "not a record\n").unwrap();
    assert!(desk.sees("✗ damaged").contains("line 1"));
    desk.leave::<Review>(asking("Ship it?"));
    desk.sees("Ship it?");
    desk.look();
    desk.watcher.survey();
    desk.watcher.step(desk.app.selection().as_ref());
    assert!(desk.inbox.try_recv().is_err());
}

#[test]
fn a_question_of_a_run_that_was_stopped_does_not_count_as_asking() {
    let mut desk = Desk::new();
    let run = desk.leave::<Review>(asking("Ship it?"));
    desk.sees("? asking");
    run.stop().unwrap();
    let screen = desk.sees("The run is stopped");
    assert!(screen.contains("○ stopped") && screen.contains("○ ask") && !screen.contains("asking"), "{screen}");
}

#[test]
fn a_run_shows_its_key_and_is_found_by_it() {
    let mut desk = Desk::new();
    desk.leave::<Wide>(names(&[]));
    let options = Options { work_dir: Some(desk.dir.path().into()), key: Some("pull-7".into()), ..Options::default() };
    let execution = desk.runtime.block_on(desk.runner.start_with::<Wide>(names(&[]), options)).unwrap();
    desk.runtime.block_on(execution.wait()).unwrap();
    desk.sees("2 runs");
    desk.types("/pull\n");
    desk.sees("1 with “pull”");
    desk.sees("pull-7");
}

#[test]
fn waits_and_kept_signals_show_and_a_signal_is_sent() {
    chart! {
        chart Land(commit: String) -> bool {
            signal CI(bool);
            wait ci { for: commit, on CI => judge(passed: event) }
            fn judge(passed: bool) -> bool = passed => done;
            final done = judge;
        }
    }
    let mut desk = Desk::new();
    let execution = desk.start::<Land>(LandArgs { commit: "abc".into() }, Patience::Wait);
    desk.sees("ci waits for");
    let other = Signal { subject: Some("def".into()), ..Signal::new("CI", Some(false.into())) };
    execution.run().signal(&other).unwrap();
    assert!(desk.sees("Signals that no state has taken").contains("CI for def"));
    desk.types("e");
    desk.sees("1 CI for abc");
    desk.types("\nyes\n");
    desk.sees("Sent CI.");
    assert!(desk.runtime.block_on(execution.output()).unwrap());
}

#[test]
fn a_steps_diff_a_questions_diff_the_checkouts_and_the_merge_queue_show() {
    chart! {
        chart Edit(names: Vec<String>) {
            script start { run: ["sh", "-c", "echo new > old.txt"], on DONE => approve }
            user approve { prompt: "Keep {diff()}?", on YES => each }
            map each for name in names {
                checkout: own,
                script write { run: ["touch", name], on DONE => land }
                merge land { validate: script { run: ["sleep", "600"] }, match { Merged => end, Conflict { .. } => end, Rejected { .. } => end } }
                final end;
            } => done
            final done;
        }
    }
    let mut desk = Desk::new();
    desk.size = (160, 60);
    let project = desk.dir.path().join("project");
    std::fs::create_dir(&project).unwrap();
    std::fs::write(project.join("old.txt"), "old\n").unwrap();
    assert!(
        std::process::Command::new("git").args(["init", "--quiet"]).current_dir(&project).status().unwrap().success()
    );
    let options = Options { work_dir: Some(project), ..Options::default() };
    let started = desk.runner.start_with::<Edit>(EditArgs { names: vec!["a".into(), "b".into()] }, options);
    let execution = desk.runtime.block_on(started).unwrap();

    assert!(desk.sees("modified old.txt (+1 -1)").contains("+new"));
    desk.types("a\n");
    let screen = desk.sees("waits for 1 earlier merge");
    assert!(screen.contains("Checkouts") && screen.contains("has its turn") && !screen.contains("+new"), "{screen}");
    desk.types("ljd");
    assert!(desk.sees("+new").contains("-old"));
    execution.run().stop().unwrap();
}
