//! Runs that a released version stored as files.

use hyperchart_runner::Runner;
use test_support::stored_runs;

fn with_copy_of(version: &str, check: fn(&Runner)) {
    let scratch = tempfile::tempdir().unwrap();
    let (stored, runs) =
        (format!("{}/../stored/{version}/files", env!("CARGO_MANIFEST_DIR")), scratch.path().join("runs"));
    assert!(std::process::Command::new("cp").args(["-R", &stored]).arg(&runs).status().unwrap().success());
    check(&Runner::in_dir(runs));
}

#[test]
fn runs_of_format_version_1_open_whole_and_go_on() {
    with_copy_of("v1", stored_runs::version_1_opens_whole_and_goes_on);
}

#[test]
fn runs_of_format_version_2_open_whole_and_go_on() {
    with_copy_of("v2", stored_runs::version_2_opens_whole_and_goes_on);
}
