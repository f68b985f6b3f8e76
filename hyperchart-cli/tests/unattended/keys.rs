//! `run --key`.

use crate::site::*;
use hyperchart_runner::run::KeyError;
use hyperchart_runner::{Error, Options, Runnable, Session};
use std::collections::HashSet;

#[test]
fn a_key_starts_one_run_for_each_chart_and_project() {
    let site = Site::new();
    let start = "run shell code='echo ran >> trace' --key 'pr 7'";
    let ids: HashSet<_> = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| site.ok(start)["runId"].to_string())).map(|racer| racer.join().unwrap()).into()
    });
    assert_eq!((ids.len(), site.lines("trace").len()), (1, 1));
    assert!(ids.contains(&site.ok("status 'key:pr 7'")["runId"].to_string()));
    site.refuses("run shell code=false --key 'pr 7'", "another `code`");
    site.refuses("run shell --key ' '", "must not be blank");
    site.refuses("status key:none", "no run of this project has the key");

    std::fs::create_dir_all(site.path("other/.git")).unwrap();
    let mut elsewhere = site.command(&["run", "../work/.hypercharts/shell.json", "--key", "pr 7"]);
    assert!(elsewhere.current_dir(site.path("other")).output().unwrap().status.success());
    site.exits(3, "run ask --key 'pr 7' --no-wait");
    assert_eq!(site.runs().len(), 3);
    site.refuses("status 'key:pr 7'", "several charts");
}

#[test]
fn a_repeat_ends_as_the_run_did_until_that_is_deleted() {
    let site = Site::new();
    let start = "run shell code='echo ran >> trace; false' --key k";
    assert_eq!(site.json(1, start)["runId"], site.json(1, start)["runId"]);
    site.ok("delete key:k");
    site.json(1, start);
    assert_eq!(site.lines("trace").len(), 2);

    let waiting = "run land --key k --no-wait";
    assert_eq!(site.json(3, waiting)["runId"], site.json(3, waiting)["runId"]);
}

#[test]
fn a_repeat_is_not_told_of_success_while_the_first_has_yet_to_set_the_run_going() {
    let site = Site::new();
    let options = Options { key: Some("k".into()), work_dir: Some(site.path("work")), ..Options::default() };
    let args = [("code", "true".into())].into_iter().collect();
    let start = || Session::create(site.runner(), &Runnable::of::<Shell>(), &args, options.clone());
    let first = start().unwrap();
    assert!(matches!(start(), Err(Error::Key(KeyError::Unconfirmed { .. }))));

    drop(first);
    start().unwrap();
    assert_eq!(site.runs().len(), 1);
}
