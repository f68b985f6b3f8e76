//! `list`, `delete`, `prune`, `log --branch` and completions.

use crate::site::*;
use serde_json::Value;
use test_support::assert_has;

fn charts(listed: &Value) -> Vec<&str> {
    listed.as_array().unwrap().iter().map(|run| run["chartId"].as_str().unwrap()).collect()
}

#[test]
fn a_list_is_of_this_project_and_can_be_narrowed() {
    let site = Site::new();
    std::fs::create_dir_all(site.path("other/.git")).unwrap();
    let mut elsewhere = site.command(&["run", "../work/.hypercharts/tally.json", "--no-wait"]);
    elsewhere.current_dir(site.path("other")).output().unwrap();
    site.ok("run shell");
    site.json(3, "run land --no-wait");
    assert_eq!(charts(&site.ok("list")), ["land", "shell"]);
    assert_eq!(charts(&site.ok("list --all")), ["land", "shell", "tally"]);
    assert_eq!(charts(&site.ok("list --state waiting")), ["land"]);
    assert_eq!(charts(&site.ok("list --all --chart tally")), ["tally"]);
    assert_has(&site.exits(0, "list").0, "COST");
}

#[test]
fn prune_removes_only_old_finished_runs_and_delete_takes_all_or_none() {
    let site = Site::new();
    site.ok("run shell");
    site.json(1, "run shell code=false");
    site.json(3, "run ask --key a --no-wait");
    site.json(3, "run land --key b --no-wait");
    let removed = |options: &str| site.ok(&format!("prune {options}"))["removed"].as_array().unwrap().len();
    assert_eq!([removed("--older-than 30d"), removed("--older-than 0s --dry-run"), site.runs().len()], [0, 2, 4]);
    assert_has(&site.exits(0, "prune --older-than 0s").0, "deleted 2 runs, and freed");
    site.refuses("prune --older-than soon", "soon");

    site.refuses("delete key:a key:none", "none");
    assert_eq!(site.runs().len(), 2);
    site.ok("delete key:a key:b");
    assert_eq!(site.runs().len(), 0);
}

#[test]
fn the_log_of_a_branch_has_what_it_inherited_and_nothing_of_the_others() {
    let site = Site::new();
    let at = site.json(3, "run tally --no-wait")["at"].clone();
    site.ok(&format!("fork last other --at {at}"));
    site.ok("signal last ADD --data 1 --no-resume");
    site.ok("signal last STOP --branch other");
    let (log, _) = site.exits(0, "log last --branch other");
    assert!(log.contains("prepare: DONE") && log.contains("STOP arrived") && !log.contains("ADD"), "{log}");
}

#[test]
fn a_shell_completes_runs_charts_states_events_and_signals() {
    let site = Site::new();
    site.json(3, "run land --key land --no-wait");
    let asking = site.json(3, "run ask --no-wait")["runId"].as_str().unwrap().to_owned();
    site.ok("schedule add nightly shell --cron '0 0 * * *'");
    assert_has(&site.exits(0, "completions bash").0, "HYPERCHART_COMPLETE=\"bash\"");
    // As the script for fish does.
    let complete = |line: &str| {
        let mut command = site.command(&["--", "hyperchart"]);
        let printed = command.args(line.split(' ')).env("HYPERCHART_COMPLETE", "fish").output().unwrap().stdout;
        let words = String::from_utf8(printed).unwrap();
        words.lines().filter(|word| !word.starts_with('-')).collect::<Vec<_>>().join(" ")
    };
    assert!(complete("status ").starts_with(&asking) && complete("status ").ends_with(" last"));
    assert_eq!(complete("run "), "ask land shell tally fix-tests backlog best-of review until-done");
    assert_eq!(complete("schedule add weekly ta"), "tally");
    assert_eq!(complete("respond last "), "YES");
    assert_eq!(complete("signal key:land C"), "CI CANCEL");
    assert_eq!(complete("rewind key:land --state each.j"), "each.judge");
    assert_eq!(complete("transcript key:land each#"), "each#0.ci");
    assert_eq!(complete("log last --branch "), "main");
    assert_eq!(complete("schedule pause "), "nightly");
}
