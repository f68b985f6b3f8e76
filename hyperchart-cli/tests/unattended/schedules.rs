//! Schedules, in virtual time and for real.

use crate::site::*;
use hyperchart::log::Millis;
use hyperchart_runner::cli::words::timestamp;
use hyperchart_runner::run::{Answer, RunState};
use hyperchart_runner::schedule::{NewSchedule, Overlap, Scheduler, TickOutcome};
use hyperchart_runner::store::PostgresStore;
use hyperchart_runner::{Options, Run, Runnable, Worker};
use serde_json::json;
use std::collections::HashSet;
use test_support::{assert_has, eventually};

const MINUTE: Millis = 60_000;
const HOUR: Millis = 60 * MINUTE;
const DAY: Millis = 24 * HOUR;

/// Midnight in UTC on the days of 2090 when Berlin's clocks go forward, and back. They do so an hour later.
const SPRING: Millis = 3_794_169_600_000;
const AUTUMN: Millis = SPRING + 217 * DAY;

/// A schedule whose clock the test moves. Each of its runs waits at a gate.
struct Virtual {
    scheduler: Scheduler,
    /// How many runs there were before the test's own time began.
    earlier: usize,
    site: Site,
    _jobs: tokio::runtime::Runtime,
}

impl Virtual {
    /// One that has counted its ticks up to `start`, and has no run going on.
    fn new(cron: &str, overlap: Overlap, start: Millis) -> Self {
        let (site, jobs) = (Site::new(), tokio::runtime::Runtime::new().unwrap());
        let options = Options { work_dir: Some(site.path("work")), ..Options::default() };
        let new =
            NewSchedule { tz: Some("Europe/Berlin".into()), overlap, options, ..NewSchedule::new("nightly", cron) };
        site.runner().add_schedule(&Runnable::of::<Ask>(), new).unwrap();
        let scheduler = Scheduler::new(site.runner().clone()).chart::<Ask>().jobs_on(jobs.handle().clone());
        if let Some(url) = &site.url {
            // It fires nothing, since its clock is decades behind.
            let worker = Worker::new(PostgresStore::connect(url, &site.path("worker")).unwrap()).chart::<Ask>();
            jobs.spawn(worker.run_until(std::future::pending()));
        }
        let mut this = Self { scheduler, earlier: 0, site, _jobs: jobs };
        this.at(start);
        this.finish_runs();
        this.earlier = this.site.runs().len();
        this
    }

    fn at(&self, now: Millis) -> Millis {
        self.scheduler.fire_due(now).unwrap().unwrap()
    }

    /// Looks every ten minutes, and also at each time that the scheduler asks for.
    fn pass(&self, from: Millis, to: Millis) {
        let mut now = from;
        while now <= to {
            now = self.at(now).min(now + 10 * MINUTE);
        }
    }

    /// The tick of each run, oldest first.
    fn ticks(&self) -> Vec<String> {
        let tick = |run: &Run| run.meta().unwrap().key.unwrap().strip_prefix("schedule:nightly:").unwrap().to_owned();
        let mut ticks: Vec<_> = self.site.runs().iter().map(tick).collect();
        ticks.sort();
        ticks.split_off(self.earlier)
    }

    fn finish_runs(&self) {
        for run in self.site.runs().iter().filter(|run| run.summary().state != RunState::Complete) {
            eventually("its gate", || run.summary().needs_answer);
            run.respond(&Answer::new("YES", None)).unwrap();
            let is_queued = || run.store().queue().is_some_and(|queue| queue.queued().unwrap().is_some());
            eventually("its end", || {
                run.summary().state == RunState::Complete && !run.store().is_locked().unwrap() && !is_queued()
            });
        }
    }

    fn last_outcome(&self) -> TickOutcome {
        self.site.runner().schedules(false).unwrap()[0].last.as_ref().unwrap().outcome
    }
}

fn times<const N: usize>(day: Millis, minutes: [Millis; N]) -> [String; N] {
    minutes.map(|minutes| timestamp(day + minutes * MINUTE))
}

#[test]
fn a_fixed_time_fires_once_when_the_clocks_go_forward_and_once_when_they_go_back() {
    assert_eq!([timestamp(SPRING), timestamp(AUTUMN)], ["2090-03-26T00:00:00Z", "2090-10-29T00:00:00Z"]);
    // There is no 02:30 in spring, so it fires at 03:00. In autumn there are two.
    for (day, expected) in [(SPRING, [90, 24 * 60 + 60, 48 * 60 + 30]), (AUTUMN, [30, 24 * 60 + 30, 48 * 60 + 90])] {
        for cron in ["30 2 * * *", "0 30 2 1-31 * *"] {
            let schedule = Virtual::new(cron, Overlap::Allow, day - DAY);
            schedule.pass(day - DAY, day + DAY + 12 * HOUR);
            assert_eq!(schedule.ticks(), times(day - DAY, expected));
        }
    }
    let twice_a_day = Virtual::new("30 2,14 * * *", Overlap::Allow, AUTUMN);
    twice_a_day.pass(AUTUMN, AUTUMN + 20 * HOUR);
    assert_eq!(twice_a_day.ticks(), times(AUTUMN, [30, 13 * 60 + 30]));
}

#[test]
fn an_hourly_schedule_keeps_its_pace_when_the_clocks_change() {
    for day in [SPRING, AUTUMN] {
        let schedule = Virtual::new("15 * * * *", Overlap::Allow, day - HOUR);
        schedule.pass(day - HOUR, day + 3 * HOUR);
        assert_eq!(schedule.ticks(), times(day - HOUR, [15, 75, 135, 195]));
    }
}

#[test]
fn missed_ticks_are_made_up_for_once() {
    let schedule = Virtual::new("0 6 * * *", Overlap::Allow, SPRING + DAY);
    assert_eq!(schedule.at(SPRING + 11 * DAY), SPRING + 11 * DAY + 4 * HOUR);
    schedule.at(SPRING + 11 * DAY + MINUTE);
    // A clock that is put back repeats nothing.
    schedule.at(SPRING + 5 * DAY);
    assert_eq!(schedule.ticks(), times(SPRING + 10 * DAY, [4 * 60]));

    // The server comes back during the second 02:45 of the night.
    let schedule = Virtual::new("30 2 * * *", Overlap::Allow, AUTUMN - 3 * DAY);
    schedule.pass(AUTUMN + 105 * MINUTE, AUTUMN + 5 * HOUR);
    assert_eq!(schedule.ticks(), times(AUTUMN, [30]));
}

#[test]
fn a_tick_is_skipped_while_the_last_run_goes_on_but_not_once_that_is_stopped() {
    let schedule = Virtual::new("0 * * * *", Overlap::Skip, SPRING);
    schedule.pass(SPRING, SPRING + 3 * HOUR);
    assert_eq!((schedule.ticks(), schedule.last_outcome()), (times(SPRING, [60]).into(), TickOutcome::Skipped));
    schedule.finish_runs();
    schedule.pass(SPRING + 3 * HOUR, SPRING + 4 * HOUR);
    let last = &schedule.site.runs()[0];
    eventually("its gate", || last.summary().needs_answer);
    last.stop().unwrap();
    schedule.at(SPRING + 5 * HOUR);
    assert_eq!(
        (schedule.ticks(), schedule.last_outcome()),
        (times(SPRING, [60, 240, 300]).into(), TickOutcome::Started)
    );
}

#[test]
fn queued_ticks_start_one_at_a_time_and_in_order() {
    let schedule = Virtual::new("0 * * * *", Overlap::Queue, SPRING);
    (1..=3).for_each(|hours| _ = schedule.at(SPRING + hours * HOUR));
    assert_eq!(schedule.site.runner().schedules(false).unwrap()[0].queued, 2);
    for started in 1..=3 {
        assert_eq!(schedule.ticks(), times(SPRING, [60, 120, 180])[..started]);
        schedule.finish_runs();
        schedule.at(SPRING + 3 * HOUR + MINUTE);
    }
    assert_eq!(schedule.ticks().len(), 3);
}

#[test]
fn schedulers_that_race_start_one_run_for_a_tick() {
    let schedule = Virtual::new("0 * * * *", Overlap::Allow, SPRING);
    for hours in 1..=3 {
        // Their clocks differ by more than a claim lasts, so each takes the tick for its own.
        std::thread::scope(|scope| {
            for minutes in 0..4 {
                let schedule = &schedule;
                scope.spawn(move || schedule.at(SPRING + hours * HOUR + minutes * MINUTE));
            }
        });
    }
    assert_eq!(schedule.ticks(), times(SPRING, [60, 120, 180]));
}

#[test]
fn two_servers_start_one_run_for_each_tick() {
    let site = Site::new();
    let _servers = (site.serve(), site.serve(), site.worker(), site.worker());
    let code = r#"code='echo "$GREETING" >> trace'"#;
    site.ok(&format!("schedule add often shell --cron '* * * * * *' --overlap allow --env GREETING=hello {code}"));
    site.await_lines("trace", 4);
    assert_eq!(site.ok("schedule pause often")["nextTick"], json!(null));
    let keys: Vec<_> = site.runs().iter().map(|run| run.meta().unwrap().key.unwrap()).collect();
    assert_eq!(keys.iter().collect::<HashSet<_>>().len(), keys.len(), "{keys:?}");
    let trace = site.lines("trace");
    assert!(trace.len() <= site.runs().len() && trace.iter().all(|line| line == "hello"), "{trace:?}");

    site.ok("schedule resume often");
    site.await_lines("trace", keys.len() + 2);
    site.ok("schedule remove often");
    assert_eq!(site.ok("schedule list"), json!([]));
}

#[test]
fn a_schedule_is_listed_and_can_be_run_by_hand() {
    let site = Site::new();
    let _worker = site.worker();
    let (added, _) = site.exits(0, "schedule add 'new year' shell --cron '0 0 1 1 *' --tz Asia/Tokyo code=false");
    assert_has(&added, "-01-01 00:00:00 JST");
    site.ok("schedule pause 'new year'");
    let run = site.ok("schedule run 'new year'")["runId"].as_str().unwrap().to_owned();
    site.reaches(&run, "state", "failed");
    assert_has(&site.exits(0, "status last").0, "key:   schedule:new year:");
    let for_a_model = test_support::hosts::Client::new(&site, None).call("list", json!({}))["schedules"][0].clone();
    assert_eq!((&for_a_model["name"], &for_a_model["nextTick"]), (&json!("new year"), &json!("paused")));
    let (listed, _) = site.exits(0, "schedule list");
    assert!(listed.contains("paused") && listed.contains(&format!("started run {run} (failed)")), "{listed}");
}

#[test]
fn a_schedules_runs_have_the_options_that_it_was_added_with() {
    let site = Site::new();
    site.ok("schedule add yearly shell --cron '0 0 1 1 *' --no-sandbox --idle-timeout 90m");
    site.ok("schedule run yearly");
    let options = site.runs()[0].kept_options().unwrap();
    assert_eq!((options.no_sandbox, options.agent.idle_timeout), (true, Some(std::time::Duration::from_secs(90 * 60))));
}

#[test]
fn a_tick_that_cannot_start_its_run_says_why() {
    let site = Site::new();
    let _server = site.serve();
    site.ok("schedule add broken shell --cron '* * * * * *' --checkout own --no-snapshots");
    let last =
        eventually("an outcome", || Some(site.ok("schedule list")[0]["last"].clone()).filter(|last| last.is_object()));
    assert_eq!((&last["outcome"], site.runs().len()), (&json!("failed"), 0));
    assert_has(last["error"].as_str().unwrap(), "snapshots");
}

#[test]
fn a_bad_schedule_is_refused_and_changes_nothing() {
    let site = Site::new();
    let before = json!([site.ok("schedule add taken shell --cron '0 0 * * *'")]);
    for (words, reason) in [
        ("a shell --cron '* * * *'", "five fields"),
        ("a shell --cron '* * * * * * *'", "five fields"),
        ("a shell --cron '61 * * * *'", "is not valid"),
        ("a shell --cron '*/0 * * * *'", "is not valid"),
        ("a shell --cron '0 0 30 2 *'", "never comes"),
        ("a shell --cron '0 0 * * *' --tz Mars/Olympus", "no time zone `Mars/Olympus`"),
        ("a shell --cron '0 0 * * *' --overlap never", "queue"),
        ("a shell --cron '0 0 * * *' cod=true", "cod"),
        ("a shel --cron '0 0 * * *'", "shel"),
        ("' ' shell --cron '0 0 * * *'", "must not be blank"),
        ("taken ask --cron '5 5 * * *'", "already a schedule"),
    ] {
        site.refuses(&format!("schedule add {words}"), reason);
    }
    for verb in ["remove", "pause", "resume", "run"] {
        site.refuses(&format!("schedule {verb} a"), "no schedule `a`");
    }
    assert_eq!(site.ok("schedule list"), before);
}
