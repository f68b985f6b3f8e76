//! Own checkouts, merges and the selectors of changes, played in the test kit.

use crate::round_trip::assert_round_trip;
use hyperchart::log::{CheckoutId, Fact, Occasion, Snapshot};
use hyperchart::machine::{ExportContent, Machine, MergeCommit, Outcome, Turn, WorkSpec};
use hyperchart::model::graph::mermaid;
use hyperchart::model::json::describe;
use hyperchart::testing::{Move, Sim, check_log};
use hyperchart::{Chart, Merge};
use std::time::Duration;

#[hyperchart::data]
struct Issue {
    id: u32,
    title: String,
}

#[hyperchart::data]
struct Ruling {
    winner: usize,
}

async fn count(paths: Vec<String>, how_many: u32) -> Result<bool, String> {
    Ok(paths.len() == how_many as usize)
}

hyperchart::chart! {
    chart Backlog(issues: Vec<Issue>) {
        compound batch {
            checkout: own,
            map fixes for issue in issues {
                concurrency: 4,
                checkout: own,
                setup: ["cargo", "fetch"],
                protect: ["tests/**"],
                agent fix(notes: String = "") {
                    task: "Fix #{issue.id}: {issue.title}. {notes}",
                    limit 3 => gave_up,
                    on FIXED => land,
                }
                merge land {
                    validate: script { run: ["cargo", "test"] },
                    commit: "Fix #{issue.id}: {issue.title}",
                    match {
                        Merged => landed,
                        Conflict { files } => resolve(files),
                        Rejected { reason } => fix(notes: reason),
                    }
                }
                agent resolve(files: Vec<String>) {
                    task: "Resolve the conflicts in {files:json}.",
                    limit 2 => gave_up,
                    on RESOLVED => land,
                }
                final landed;
                final gave_up;
            } => approve
            user approve { prompt: "{diff()}", on SHIP => ship, on DISCARD => over }
            merge ship { commit: each, match { Merged => over, Conflict { .. } => stuck } }
            final over;
            failed stuck;
        } => done
        final done;
    }

    chart BestOf(models: Vec<String>) -> Merge {
        map tries for model in models {
            checkout: own,
            agent attempt { task: "Try as {model}.", artifact notes = "notes.md", on DONE => tried }
            final tried;
        } => judge
        script judge -> Ruling {
            run: ["./judge.sh"],
            env: { PATCHES: diffs(tries), NOTES: files(tries.attempt.notes) },
            on CHOSEN => keep,
        }
        merge keep { from: tries[judge.winner], match { Merged | Conflict { .. } => done } }
        final done = keep { files: [diff(), diffs(tries)] }
    }

    chart Steps(goal: String = "speed") {
        agent first { task: "{goal}", protect: ["Cargo.toml"], after 1h => late(patch: diff()), on DONE => inner }
        chart inner = Echo(text: goal) => second(goal);
        agent second(goal: String) { task: "{goal}", reads: [changed(first), diff(first)], on DONE => tally }
        fn tally -> bool { run: count(changed(), changed().len()), on DONE => done }
        user late(patch: String) { prompt: "{patch}", on OK => done }
        final done;
    }

    chart Echo(text: String) {
        script say { run: ["echo", text], artifact said = "{text}.txt", on DONE => show }
        script show { run: ["cat", file(say.said)], on DONE => done }
        final done;
    }

    chart Edit {
        agent edit { task: "Edit.", on DONE => done }
        final done;
    }

    chart Show {
        user show { prompt: "{diff()}", on OK => done }
        final done;
    }

    /// None of these is a race, and no work is lost.
    chart Spared(names: Vec<String>) {
        parallel both {
            compound left {
                checkout: own,
                chart edit = Edit => show;
                chart show = Show => over;
                final over;
            }
            compound middle { chart edit = Edit => over; final over; }
            compound right {
                map readers for name in names {
                    agent read { task: "{name}", tools: ["Read", "Grep", "web_search"], on DONE => write }
                    agent write { task: "{name}", artifact text = "{name}.md", on DONE => say }
                    chart say = Echo(text: name) => over;
                    final over;
                } => over
                final over;
            }
        } => in_turn
        map in_turn for name in names {
            concurrency: 1,
            agent edit { task: "{name}", on DONE => over }
            final over;
        } => done
        final done;
    }
}

const FIXES: [&str; 3] = ["batch.fixes#0", "batch.fixes#1", "batch.fixes#2"];

fn backlog(issues: u32) -> Sim<Backlog> {
    Sim::start(BacklogArgs { issues: (1..=issues).map(|id| Issue { id, title: format!("bug {id}") }).collect() })
}

fn state(item: usize, name: &str) -> String {
    format!("{}.{name}", FIXES[item])
}

#[test]
fn they_are_written_to_chart_json_and_read_back() {
    assert_round_trip::<Backlog>();
    assert_round_trip::<BestOf>();
    assert_round_trip::<Steps>();
    assert_round_trip::<Spared>();
    let graph = mermaid(Backlog::TABLES);
    assert!(
        graph.contains("map fixes (4 at a time, own checkout)") && graph.contains("merge land (validated)"),
        "{graph}"
    );
}

#[test]
fn a_job_names_its_checkouts() {
    let run = backlog(2);
    let specs = &run.job(&state(1, "fix")).checkouts;
    let owners: Vec<_> = specs.iter().map(|spec| spec.id.owner.as_str()).collect();
    assert_eq!(owners, ["batch", FIXES[1]]);
    assert_eq!(specs[1].setup, ["cargo", "fetch"]);
    assert_eq!(specs[1].protect, ["tests/**"]);
}

#[test]
fn merges_into_one_parent_take_turns_in_the_order_of_asking() {
    let mut run = backlog(3);
    for item in [2, 0, 1] {
        run.emit(&state(item, "fix"), "FIXED");
    }
    assert_eq!(run.crash().pending(), [state(2, "land")]);
    assert_eq!(run.prompt(&state(2, "land")), "Fix #3: bug 3");
    assert_eq!(run.command(&state(2, "land")), ["cargo", "test"]);
    let queue: Vec<_> = run.machine().merge_queue().into_iter().map(|it| (it.state.to_string(), it.ahead)).collect();
    assert_eq!(queue, [(state(2, "land"), 0), (state(0, "land"), 1), (state(1, "land"), 2)]);

    run.reply(&state(2, "land"), Merge::Rejected { reason: "A test fails.".into() });
    assert_eq!(run.prompt(&state(2, "fix")), "Fix #3: bug 3. A test fails.");
    run.emit(&state(2, "fix"), "FIXED");
    assert_eq!(run.pending(), [state(0, "land")]);
    run.reply(&state(0, "land"), Merge::Conflict { files: vec!["a.rs".into()] });
    assert_eq!(run.prompt(&state(0, "resolve")), r#"Resolve the conflicts in ["a.rs"]."#);
    assert_eq!(run.pending(), [state(0, "resolve"), state(1, "land")]);
    assert_eq!(run.reply(&state(1, "land"), Merge::Merged).pending(), [state(0, "resolve"), state(2, "land")]);
}

#[test]
fn a_parent_holds_what_was_merged_into_it() {
    let mut run = backlog(2);
    run.edit(&state(0, "fix"), ["a.rs"]).edit(&state(1, "fix"), ["b.rs"]).emit(&state(0, "fix"), "FIXED");
    let first = run.job(&state(0, "land")).checkout();
    assert!(run.machine().is_checkout_live(&first));
    run.reply(&state(0, "land"), Merge::Merged);
    assert!(!run.machine().is_checkout_live(&first));
    for _ in 0..3 {
        run.emit(&state(1, "fix"), "FIXED").reply(&state(1, "land"), Merge::Rejected { reason: "No.".into() });
    }
    assert_eq!(run.files_in_diff(run.prompt("batch.approve")), ["a.rs"]);
    check_log::<Backlog>(run.log()).unwrap();

    let WorkSpec::Merge(ship) = &run.emit("batch.approve", "SHIP").job("batch.ship").work else { panic!() };
    assert!(ship.target.is_empty() && ship.commit == MergeCommit::Each && ship.guards.is_empty());
}

#[test]
fn explore_tries_each_variant_that_can_occur() {
    let answers = |run: &Sim<Backlog>| -> Vec<String> {
        let name = |next| if let Move::Answer(_, event) = next { Some(event.name.to_string()) } else { None };
        run.moves().into_iter().filter_map(name).collect()
    };
    assert_eq!(answers(backlog(1).emit(&state(0, "fix"), "FIXED")), ["MERGED", "CONFLICT", "REJECTED"]);
    assert_eq!(answers(backlog(0).emit("batch.approve", "SHIP")), ["MERGED", "CONFLICT"]);
    let explored = backlog(2)
        .explore()
        .depth(7)
        .always("one merge runs at a time", |run| run.pending().iter().filter(|it| it.ends_with("land")).count() < 2)
        .check();
    assert!(explored.ended > 0);
}

#[test]
fn a_loaded_merge_has_the_same_variants() {
    let chart = describe(Backlog::TABLES).to_string();
    let mut run = Sim::load(&chart, BacklogArgs { issues: vec![Issue { id: 1, title: "bug".into() }] });
    run.emit(&state(0, "fix"), "FIXED").reply(&state(0, "land"), Merge::Conflict { files: vec!["a".into()] });
    assert_eq!(run.pending(), [state(0, "resolve")]);
}

fn judged() -> Sim<BestOf> {
    let mut run = Sim::<BestOf>::start(BestOfArgs { models: vec!["small".into(), "large".into()] });
    for (item, file) in [("tries#0.attempt", "a.rs"), ("tries#1.attempt", "b.rs")] {
        run.edit(item, [file]).write(item, "notes", file).emit(item, "DONE");
    }
    run
}

#[test]
fn a_judge_reads_each_item_and_a_merge_takes_one() {
    let mut run = judged();
    let paths = |name| -> Vec<String> { hyperchart::serde_json::from_str(&run.env("judge", name)).unwrap() };
    let patches: Vec<_> = paths("PATCHES").iter().map(|patch| run.files_in_diff(patch)).collect();
    assert_eq!(patches, [["a.rs"], ["b.rs"]]);

    // Both items wrote `notes.md`, each in its own checkout. The judge gets a copy of each.
    let notes = paths("NOTES");
    let exports = run.machine().exports_for(run.job("judge"));
    let copies: Vec<_> = exports.iter().filter(|it| matches!(it.content, ExportContent::Artifact(_))).collect();
    assert_eq!([copies[0].path.as_str(), copies[1].path.as_str()].map(|it| notes.contains(&it.to_owned())), [true; 2]);
    assert_ne!(copies[0].content, copies[1].content);
    assert!(run.machine().pins().is_empty() && run.job("judge").needs.is_empty());

    run.reply("judge", Ruling { winner: 1 }).reply("keep", Merge::Merged);
    assert_eq!(run.output(), Merge::Merged);
    assert_eq!(run.files_in_diff(&run.machine().notice().unwrap().artifacts[0]), ["b.rs"]);
}

#[test]
fn an_item_that_is_not_there_fails_the_merge() {
    let mut run = judged();
    assert_eq!(run.reply("judge", Ruling { winner: 2 }).outcome(), Some(Outcome::Failed));
    assert_eq!(run.error().unwrap(), "the map `tries` has no item `2`; it has `0`, `1`");
}

#[test]
fn changed_gives_the_paths_of_a_visit_or_of_the_checkout() {
    let mut run = Sim::<Steps>::start(StepsArgs::new());
    run.edit("first", ["a.rs"]).emit("first", "DONE").emit("inner.say", "DONE").emit("inner.show", "DONE");
    run.edit("second", ["b.rs"]);
    let exports = run.machine().exports_for(run.job("second"));
    assert_eq!(exports.len(), 1, "`changed(first)` and `diff(first)` are one patch");
    assert_eq!(run.files_in_diff(&exports[0].path), ["a.rs"]);
    let (paths, how_many): (Vec<String>, u32) = run.emit("second", "DONE").args("tally");
    assert_eq!((paths, how_many), (vec!["a.rs".into(), "b.rs".into()], 2));
}

#[test]
fn a_patch_holds_the_last_edits_of_a_step_that_timed_out() {
    let run = Sim::<Steps>::start(StepsArgs::new());
    let mut machine = Machine::new(run.machine().program().clone());
    let mut turn = Turn { next_seq: 1, ..Turn::default() };
    let snapshot = |when, id: &str| Snapshot {
        when,
        id: id.into(),
        checkout: CheckoutId::default(),
        state: Some("first".into()),
        invoke: Some(2),
        ..Snapshot::default()
    };
    machine.start(run.machine().args(), &mut turn).unwrap();
    machine.record_snapshot(snapshot(Occasion::Before, "clean"), &mut turn).unwrap();
    turn.now = Duration::from_secs(3600).as_millis() as u64;
    machine.advance(&mut turn);
    assert!(turn.records.iter().any(|record| matches!(record.fact, Fact::TimerFired { .. })));
    assert_eq!(machine.open_steps().len(), 1);

    machine.record_snapshot(snapshot(Occasion::After, "edited"), &mut turn).unwrap();
    let exports = machine.exports_for(&machine.gates()[0]);
    assert_eq!(exports[0].content, ExportContent::Patch(Some(("clean".into(), "edited".into()))));
    assert_eq!(machine.open_steps(), []);
}

#[test]
fn a_changed_argument_reaches_what_is_active_and_moves_no_finished_artifact() {
    let mut run = Sim::<Steps>::start(StepsArgs::new());
    assert_eq!(run.change_arg("goal", "size").prompt("first"), "size");
    run.emit("first", "DONE").change_arg("goal", "safety");
    assert_eq!(run.command("inner.say"), ["echo", "safety"]);
    run.emit("inner.say", "DONE").change_arg("goal", "ease");
    assert_eq!(run.command("inner.show"), ["cat", "safety.txt"]);
    run.emit("inner.show", "DONE").change_arg("goal", "style");
    assert_eq!(run.prompt("second"), "style");
    assert_eq!(Sim::<Steps>::resume(run.log()).unwrap().prompt("second"), "style");
}
