//! Containers with a value, and races.

use crate::round_trip::assert_replays_without_code;
use hyperchart::Merge;
use hyperchart::log::Fact;
use hyperchart::machine::Outcome;
use hyperchart::testing::Sim;

#[hyperchart::data]
#[derive(PartialEq)]
struct Fate {
    id: u32,
    landed: bool,
}

hyperchart::chart! {
    chart Backlog(ids: Vec<u32>) -> Vec<Fate> {
        map work for id in ids -> Fate {
            script fix { run: ["true"], on DONE => landed, exit _ => gave_up }
            final landed = Fate { id, landed: true };
            final gave_up = Fate { id, landed: false };
        } => report
        final report = work;
    }

    chart Draft -> String {
        compound draft -> Fate {
            script write -> u32 { run: ["true"], on DONE => landed }
            final landed = Fate { id: write, landed: true };
        } => review(id: event.id)
        final review(id: u32) = { format!("{id} {} {}", draft.landed, draft.write) };
    }

    chart Race(task: String = "fix", models: Vec<String> = ["a", "b", "c"]) -> String {
        race tries for model in models -> String {
            checkout: own,
            agent attempt { task: "{task}", model: model, validate: script { run: ["cargo", "test"] }, on DONE => land }
            merge land { match { Merged => won, Conflict { .. } => lost } }
            final won = { model.to_uppercase() };
            failed lost;
        } => announce
        final announce = tries;
    }

    chart Mirrors(hosts: Vec<String>) -> String {
        race fetch for host in hosts -> String {
            concurrency: 1,
            script get { run: ["curl", host], on DONE => got }
            final got = host;
        } => done
        final done = fetch;
    }
}

#[test]
fn a_map_gives_its_items_values_in_their_order() {
    let mut run = Sim::<Backlog>::start(BacklogArgs::new(vec![7, 8]));
    run.exit("work#1.fix", 3, "").emit("work#0.fix", "DONE");
    assert_eq!(run.output(), [Fate { id: 7, landed: true }, Fate { id: 8, landed: false }]);
    assert_replays_without_code(&run);
    assert_eq!(Sim::<Backlog>::start(BacklogArgs::new(vec![])).output(), []);
}

#[test]
fn a_compound_gives_the_value_of_its_final() {
    let mut run = Sim::<Draft>::start(DraftArgs::new());
    assert_eq!(run.reply("draft.write", 4).output(), "4 true 4");
    assert_eq!(run.result::<Fate>("draft").id, 4);
    assert_replays_without_code(&run);
}

#[test]
fn the_first_item_to_finish_wins_and_one_that_fails_drops_out() {
    let mut run = Sim::<Race>::start(RaceArgs::new());
    assert_eq!(run.choices("tries#1.attempt").model.as_deref(), Some("b"));
    run.fail("tries#0.attempt", "no");
    let race = &run.machine().maps()[0];
    assert_eq!((race.failed, race.running, run.active().len()), (1, 2, 2));
    for attempt in ["tries#2.attempt", "tries#1.attempt"] {
        run.emit(attempt, "DONE").accept(attempt);
    }
    assert_eq!(run.reply("tries#2.land", Merge::Merged).output(), "C");
    assert!(run.pending().is_empty());
    assert_replays_without_code(&run);
}

#[test]
fn exactly_one_item_lands_in_every_order_and_after_any_kill() {
    let landed = |run: &Sim<Race>| {
        let is_landing = |fact: &Fact| matches!(fact, Fact::Completed { event, .. } if event.name == "MERGED");
        run.records().iter().filter(|record| is_landing(&record.fact)).count()
    };
    let start = Sim::<Race>::start(RaceArgs { models: vec!["a".into(), "b".into()], ..RaceArgs::new() });
    let explored = (start.explore().depth(7).crashes(1).failures(1))
        .always("nothing is at work once one has landed", |run| landed(run) == 0 || run.pending().is_empty())
        .at_end("it completes if one has landed", |run| {
            landed(run) == usize::from(run.outcome() == Some(Outcome::Complete))
        })
        .check();
    assert!(explored.ended > 0);
}

#[test]
fn a_race_fails_when_all_have_and_a_retry_runs_it_again() {
    let mut run = Sim::<Mirrors>::start(MirrorsArgs::new(vec!["a".into(), "b".into()]));
    assert_eq!(run.fail("fetch#0.get", "down").pending(), ["fetch#1.get"]);
    let error = run.fail("fetch#1.get", "gone").error().unwrap();
    assert_eq!(error, "every item of the race failed; the last at `fetch#1.get`: gone");
    assert_eq!(run.retry().emit("fetch#0.get", "DONE").output(), "a");
    assert_replays_without_code(&run);
    assert_eq!(Sim::<Mirrors>::start(MirrorsArgs::new(vec![])).error().unwrap(), "the race has no items");
}
