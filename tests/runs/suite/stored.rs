//! Runs that a released version stored as files.

#[test]
fn runs_of_format_version_1_open_whole_and_go_on() {
    let scratch = tempfile::tempdir().unwrap();
    let (stored, runs) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../stored/v1/files"), scratch.path().join("runs"));
    assert!(std::process::Command::new("cp").args(["-R", stored]).arg(&runs).status().unwrap().success());
    test_support::stored_runs::opens_whole_and_goes_on(&hyperchart_runner::Runner::in_dir(runs));
}
