//! Compiled charts on the real machine: each selector gives the value that its Rust spelling promises.

use crate::charts::{Book, BookArgs, Edits, EditsArgs, Everything, EverythingArgs, Judged, JudgedArgs};
use crate::json;
use hyperchart::log::{Event, Verdict};
use hyperchart::machine::{Effect, Job, Machine, Operand, Outcome, Program, Report, Turn, WorkSpec};
use hyperchart::model::Cancellation;
use hyperchart::model::chart::{Function, Work};
use hyperchart::{Chart, Context, Value};
use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, Waker};

/// Runs `C` to its end, and gives the machine and a line for each job. A `fn` is really called,
/// a script guard accepts, and anything else gets the next of `replies`.
fn run<C: Chart>(args: &C::Args, replies: &[&str]) -> (Machine, Vec<String>) {
    let mut machine = Machine::new(Arc::new(Program::new(C::TABLES).with_asset_dir("assets")));
    let (mut turn, mut jobs, mut lines, mut replies) = (Turn::default(), VecDeque::new(), Vec::new(), replies.iter());
    machine.start(Value::encode(args).unwrap().as_object().unwrap().clone(), &mut turn).unwrap();
    loop {
        machine.advance(&mut turn);
        jobs.extend(
            turn.effects.drain(..).filter_map(|effect| if let Effect::Start(job) = effect { Some(*job) } else { None }),
        );
        let Some(job) = jobs.pop_front() else { break };
        // As if it were done on another machine.
        let sent = Value::encode(&job.spec).unwrap().to_string();
        let job = Job::from_spec(json(&sent).decode().unwrap(), machine.program()).unwrap();
        lines.push(format!("{}: {}", job.state, describe(&job)));
        let returned = match &job.contract.task().work {
            Work::Function(function) => Some(call(function, &job)),
            _ => None,
        };
        let report = if job.claim.is_some() {
            Report::Judged { verdict: Verdict::Accepted, artifacts: Default::default() }
        } else {
            let event = match (returned, job.contract.implicit_event()) {
                (Some(output), Some(name)) => Event { name, output: Some(output) },
                (Some(event), None) => event.decode().unwrap(),
                (None, _) => {
                    json(replies.next().unwrap_or_else(|| panic!("no reply left: {lines:#?}"))).decode().unwrap()
                }
            };
            Report::Completed { event: job.contract.check(event).unwrap(), artifacts: Default::default() }
        };
        machine.report(job.id, report, &mut turn);
    }
    assert_eq!(machine.outcome(), Some(Outcome::Complete), "{:?} after {lines:#?}", machine.failure());
    (machine, lines)
}

fn value(job: &Job, operand: &Operand) -> Value {
    match operand {
        Operand::Value(value) => value.clone(),
        Operand::Changed(changed) => changed.select(&[]).unwrap(),
        Operand::Read(read) => read.select(&json(r#"{"total":7}"#), &job.contract).unwrap(),
    }
}

fn describe(job: &Job) -> String {
    let values = |operands: &[Operand]| operands.iter().map(|operand| value(job, operand)).collect::<Value>();
    match &job.work {
        WorkSpec::Agent { task, reads, .. } => format!("{:?} {}", task.as_deref().unwrap_or_default(), values(reads)),
        WorkSpec::Script { run, env, stdin } => {
            let env = Value::object(env.iter().map(|(name, operand)| (name.clone(), value(job, operand))));
            format!("{run:?} {env} {:?}", stdin.as_deref().unwrap_or_default())
        }
        WorkSpec::User { prompt } => prompt.clone(),
        WorkSpec::Merge(_) => "merge".into(),
        WorkSpec::Function { args } => values(args).to_string(),
    }
}

fn call(function: &Function, job: &Job) -> Value {
    let WorkSpec::Function { args } = &job.work else { unreachable!() };
    let context = Context::new("key", std::path::Path::new("."), Cancellation::default());
    let mut future = function.call.unwrap()(args.iter().map(|arg| value(job, arg)).collect(), context);
    match future.as_mut().poll(&mut std::task::Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => outcome.unwrap(),
        Poll::Pending => unreachable!("these functions wait for nothing"),
    }
}

#[test]
fn a_pattern_binding_reaches_the_next_prompt() {
    let replies = [
        r#"{"type":"PLANNED","output":{"title":"T","chapters":[{"workingTitle":"Nests"}]}}"#,
        r#"{"type":"WRITTEN"}"#,
        r#"{"type":"REVISE","output":{"notes":"Shorter."}}"#,
        r#"{"type":"PLANNED","output":{"title":"T","chapters":[]}}"#,
        r#"{"type":"APPROVE"}"#,
    ];
    let (_, lines) = run::<Book>(&BookArgs::new("owls".into()), &replies);
    insta::assert_snapshot!(lines.join("\n"), @r#"
    plan: "Plan a plain book on owls. " []
    chapters#0.write: "Write Nests." []
    chapters#0.write: ["vale", "out/0.md"] {} ""
    review: Publish the book on owls?
    plan: "Plan a plain book on owls. Shorter." []
    review: Publish the book on owls?
    "#);
}

#[test]
fn selectors_follow_serde() {
    let replies = [
        r#"{"type":"SCANNED","output":{"names":["a"],"sizes":{"p":2},"by":"me","id":"i","score":5,"type":"careful"}}"#,
        r#"{"type":"PASSED","output":{"total":3}}"#,
        r#"{"type":"DONE"}"#,
        r#"{"type":"DONE","output":4}"#,
        r#"{"type":"YES"}"#,
    ];
    let (machine, lines) = run::<Everything>(&EverythingArgs::new("owls".into()), &replies);
    assert_eq!(machine.output(), Some(&json(r#"{"total":3}"#)));
    insta::assert_snapshot!(lines.join("\n"), @r#"
    scan: "Plan owls.\nUse {braces}.\n" ["docs/owls.md","assets/0/tests/language/files/check.sh"]
    scan: [{"names":["a"],"sizes":{"p":2},"by":"me","id":"i","score":5,"type":"careful","parent":null},1]
    build.test: ["sh", "-c", "echo {not a hole}", "me", "[\"a\"]", "3"] {"NAME":"me","TOTAL":7,"ALL":{"names":["a"],"sizes":{"p":2},"by":"me","id":"i","score":5,"type":"careful","parent":null},"LEVEL":"2"} "i 5 5 careful none\n  [\"a\"] 1 fast false\n"
    build.test: ["assets/0/tests/language/files/check.sh"] {"REPORT":"scan.json"} ""
    checks.sums.sum: [{"total":7},1,"scan.json"]
    checks.rest.idle: []
    redo#0.pages#p.draw: ["draw", "a", "2"] {} ""
    redo#0.measure: ["wc", "[\"0/p.png\"]"] {} ""
    route: [[4],[["0/p.png"]],"fast"]
    ask: Fast 0/p.png {"type":"NEEDS_WORK","output":{"toDo":{"workingTitle":"Fast 0/p.png"},"effort":1}} 7 1 key scan.json
    "#);
}

#[test]
fn messages_and_replies_are_typed_values() {
    let replies = [
        r#"{"type":"DONE","output":{"title":"T","queries":[{"pattern":"a"},{"pattern":"b"}],"edit":{"patch":"p"}}}"#,
        r#"{"type":"DONE","output":"A"}"#,
        r#"{"type":"DONE","output":"B"}"#,
        r#"{"type":"APPLIED","output":{"lines":1}}"#,
    ];
    let (_, lines) = run::<Edits>(&EditsArgs::new("f.rs".into()), &replies);
    insta::assert_snapshot!(lines.join("\n"), @r#"
    prepare: ["sh", "prepare.sh"] {} ""
    @pool.$worker-0.look: ["sh", "look.sh", "a"] {} ""
    @pool.$worker-1.look: ["sh", "look.sh", "b"] {} ""
    @editor.apply: "Apply p to f.rs" []
    "#);

    let [yes, hmm] = [r#"{"type":"YES"}"#, r#"{"type":"HMM"}"#];
    let (machine, _) = run::<Judged>(&JudgedArgs::new(vec![5]), &[yes, yes, hmm, hmm]);
    assert_eq!(machine.output(), Some(&json(r#"[{"type":"REVISE","output":{"notes":"no"}}]"#)));
}

#[hyperchart::data]
struct Labels {
    #[serde(flatten)]
    all: std::collections::BTreeMap<String, u32>,
    count: u32,
}

#[hyperchart::data]
#[serde(tag = "kind", rename_all = "UPPERCASE")]
struct Tagged {
    name: String,
    #[serde(flatten)]
    labels: Labels,
}

/// Has no `Debug` and no `Clone`.
#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
struct Bare(u8);

hyperchart::chart! {
    chart Flat(tagged: Tagged, bare: Bare) {
        user show { prompt: "{tagged.labels:json} {tagged.labels.all:json} {tagged.labels.count} {bare:json}", on YES => done }
        final done;
    }
}

#[test]
fn a_flattened_field_is_selected_without_its_neighbours() {
    let labels = Labels { all: [("a".into(), 1)].into(), count: 2 };
    let (_, lines) = run::<Flat>(&FlatArgs::new(Tagged { name: "n".into(), labels }, Bare(3)), &[r#"{"type":"YES"}"#]);
    assert_eq!(lines, [r#"show: {"a":1,"count":2} {"a":1} 2 3"#]);
    crate::round_trip::assert_round_trip::<Flat>();
}

#[test]
fn a_generic_function_gets_the_usual_type_of_a_count_a_path_or_a_literal() {
    use std::fmt::Debug;
    use std::path::Path;

    async fn show<N: Debug>(visit: N, size: N, file: impl AsRef<Path>, all: Vec<impl Debug>) -> Result<String, String> {
        Ok(format!("{visit:?} {size:?} {} {all:?}", file.as_ref().display()))
    }
    async fn join(a: impl Into<String>, b: impl Debug, c: impl Debug, d: u8) -> Result<String, String> {
        Ok(format!("{} {b:?} {c:?} {d}", a.into()))
    }
    hyperchart::chart! {
        chart Generic(names: Vec<String>) -> Vec<String> {
            map each for name in names {
                script write { run: ["write"], artifact text = "{name}.md", on DONE => ok }
                final ok;
            } => index
            script index { run: ["index"], artifact text = "index.md", on DONE => selected }
            fn selected -> String {
                run: show(visit(), names.len(), file(index.text), files(each.write.text)),
                on DONE => written,
            }
            fn written -> String { run: join("a", -2, 0.5, visit()), on DONE => done }
            final done = [selected, written];
        }
    }
    let (machine, _) = run::<Generic>(&GenericArgs::new(vec!["a".into()]), &[r#"{"type":"DONE"}"#; 2]);
    assert_eq!(machine.output(), Some(&json(r#"["1 1 index.md [\"a.md\"]", "a -2 0.5 1"]"#)));
}
