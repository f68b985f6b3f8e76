//! Typed actors, and charts as states.

use hyperchart::chart;
use hyperchart::machine::{ActorStatus, Outcome};
use hyperchart::testing::{Move, Sim};

#[hyperchart::events]
enum Edited {
    Applied(u32),
    Refused { why: String },
}

#[hyperchart::events]
enum Decision {
    Approve,
    Refuse,
}

chart! {
    actor Editor(path: String) {
        message APPLY(String) -> match Edited;
        message COUNT(String) -> u32;

        receive idle { APPLY => apply, COUNT => count }
        agent apply -> u32 { task: "Apply {APPLY} to {path}", on APPLIED => applied, catch => refused }
        reply applied = Applied(apply) => idle;
        reply refused = Refused { why: path } => idle;
        script count -> u32 { run: ["grep", "-c", COUNT, path], on DONE => counted }
        reply counted = count => idle;
    }

    chart Edits(path: String, words: Vec<String>) -> Vec<u32> {
        let editor = Editor(path);
        let pool = [Editor(path); 2];
        call survey = pool.COUNT(..words) => change;
        call change = editor.APPLY("patch") match { Applied(_) => done, Refused { .. } => gave_up }
        final done = survey;
        failed gave_up;
    }

    chart Review(task: String, tone: String = "kind") -> String {
        agent read -> String { task: "Review {task} in a {tone} tone", on DONE => decide }
        user decide -> Decision { prompt: "Is `{read}` fair?", match { Approve => done, Refuse => unfair } }
        final done = read;
        failed unfair;
    }

    chart Release(version: String) -> String {
        chart review = Review(task: version) { catch => apologise(error) } => done;
        agent apologise(error: String) { task: "Explain: {error}", on DONE => stopped }
        final done = review;
        failed stopped;
    }

    chart Caught(items: Vec<String>) {
        map each for item in items {
            compound inner {
                let pool = [Editor(path: item); 2];
                call all = pool.COUNT(..items) => done;
                final done;
                catch => done
            } => done
            final done;
        } => done
        final done;
    }

    chart Left(items: Vec<String>) {
        map each for item in items {
            compound inner {
                let editor = Editor(path: item);
                send note = editor.COUNT("x") => work;
                script work { run: ["true"], on DONE => done }
                final done;
                on QUIT => done
            } => done
            final done;
        } => report
        script report { run: ["true"], on DONE => done }
        final done;
    }

    chart Respawn(others: Vec<String>) {
        script list -> Vec<String> { run: ["ls"], on DONE => each(files: list) }
        map each(files: Vec<String>) for file in files {
            let editor = Editor(path: file);
            call count = editor.COUNT("x") => work;
            script work { run: ["true"], on DONE => done }
            final done;
            on AGAIN => each(files: others)
        } => done
        final done;
    }

    chart Rounds(items: Vec<String>) {
        map each for item in items {
            concurrency: 1,
            let editor = Editor(path: item);
            send note = editor.COUNT("x") => work;
            script work { run: ["true"], on DONE => done }
            final done;
            on SWAP => again
        } => done
        script again { run: ["true"], on DONE => each }
        final done;
    }
}

fn edits() -> Sim<Edits> {
    Sim::start(EditsArgs { path: "a.md".into(), words: ["x", "y", "z"].map(String::from).into() })
}

fn release() -> Sim<Release> {
    Sim::start(ReleaseArgs { version: "v2".into() })
}

#[test]
fn a_batch_gives_its_replies_in_the_order_of_its_messages() {
    let mut run = edits();
    assert_eq!(run.command("@pool.$worker-1.count"), ["grep", "-c", "y", "a.md"]);
    run.reply("@pool.$worker-1.count", 2).reply("@pool.$worker-1.count", 3).reply("@pool.$worker-0.count", 1);
    assert_eq!(run.prompt("@editor.apply"), "Apply patch to a.md");
    assert!(matches!(run.reply("@editor.apply", 9).result("change"), Edited::Applied(9)));
    assert_eq!(run.output(), [1, 2, 3]);
    let actors = run.machine().view("main").actors.unwrap();
    assert!(actors.values().all(|actor| actor.status == ActorStatus::Stopped && actor.mailbox.is_empty()));
}

#[test]
fn an_actor_can_turn_its_failure_into_a_reply() {
    let mut run = edits();
    (0..3).for_each(|count| _ = run.reply(&run.pending()[0], count));
    run.fail("@editor.apply", "conflict");
    assert_eq!((run.outcome(), run.active()), (Some(Outcome::Failed), vec!["gave_up".into()]));
}

#[test]
fn an_inner_chart_gets_defaults_asks_the_person_and_gives_its_output() {
    let mut run = release();
    assert_eq!(run.prompt("review.read"), "Review v2 in a kind tone");
    run.reply("review.read", "fine");
    assert_eq!(run.machine().gates()[0].state.as_str(), "review.decide");
    assert_eq!(run.reply("review.decide", Decision::Approve).output(), "fine");
}

#[test]
fn the_outer_chart_catches_an_inner_failure_or_failed_state() {
    assert_eq!(release().fail("review.read", "no model").prompt("apologise"), "Explain: no model");
    let mut run = release();
    run.reply("review.read", "harsh").reply("review.decide", Decision::Refuse);
    assert!(run.prompt("apologise").contains("review.unfair"), "{run:?}");
}

#[test]
fn a_draining_actor_takes_no_slot_on_resume() {
    let mut run = Sim::<Rounds>::start(RoundsArgs { items: vec!["a".into(), "b".into()] });
    run.emit("each#0.work", "DONE").reply("each#0.@editor.count", 1);
    run.emit("each#1.work", "SWAP").emit("again", "DONE");
    let pending = ["each#0.@editor~2.count", "each#0.work", "each#1.@editor.count"];
    assert_eq!(run.pending(), pending);
    assert_eq!(run.crash().pending(), pending);
}

#[test]
fn a_sender_waits_for_a_draining_actor_to_be_replaced() {
    let mut run = Sim::<Rounds>::start(RoundsArgs { items: vec!["a".into()] });
    run.emit("each#0.work", "SWAP").emit("again", "DONE");
    assert_eq!(run.crash().pending(), ["each#0.@editor.count"]);
    assert_eq!(run.reply("each#0.@editor.count", 1).pending(), ["each#0.@editor~2.count", "each#0.work"]);
}

#[test]
fn an_actor_never_keeps_the_input_of_an_earlier_entry() {
    let mut run = Sim::<Respawn>::start(RespawnArgs { others: vec!["new.md".into()] });
    run.reply("list", ["old.md"]).reply("each#0.@editor.count", 1).emit("each#0.work", "AGAIN");
    assert_eq!(run.command("each#0.@editor~2.count")[3], "new.md");
}

#[test]
fn a_failure_caught_outside_an_actor_ends_it_and_no_other() {
    let mut run = Sim::<Caught>::start(CaughtArgs { items: vec!["a".into(), "b".into()] });
    run.fail("each#0.inner.@pool.$worker-0.count", "broken");
    assert_eq!(run.crash().pending(), ["each#1.inner.@pool.$worker-0.count", "each#1.inner.@pool.$worker-1.count"]);
    assert_eq!(run.active()[0], "each#0.done");
}

#[test]
fn a_join_waits_for_the_actor_of_an_inner_owner_that_was_left() {
    let mut run = Sim::<Left>::start(LeftArgs { items: vec!["a".into()] });
    assert_eq!(run.emit("each#0.inner.work", "QUIT").crash().active(), ["each#0.done"]);
    assert_eq!(run.reply("each#0.inner.@editor.count", 1).pending(), ["report"]);
}

fn play_first_answers<C>(run: &mut Sim<C>) -> &Sim<C> {
    while let Some(next @ Move::Answer(..)) = run.moves().first() {
        run.play(next);
    }
    run
}

#[test]
fn a_crash_at_any_record_changes_no_output() {
    let (mut edits, mut release) = (edits(), release());
    for seq in 1..=play_first_answers(&mut edits).head() {
        assert_eq!(play_first_answers(&mut edits.crashed_at(seq)).output(), edits.output(), "record {seq}");
    }
    for seq in 1..=play_first_answers(&mut release).head() {
        assert_eq!(play_first_answers(&mut release.crashed_at(seq)).output(), release.output(), "record {seq}");
    }
}
