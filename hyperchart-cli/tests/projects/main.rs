//! Making, listing and finding charts. Whatever compiles a chart is in `building.rs`.

mod ready_made;
mod support;

use hyperchart_runner::Runnable;
use support::{Place, Ran};

hyperchart::chart! {
    /// Asks once.
    ///
    /// More.
    chart Ask -> String {
        user ask { prompt: "Go?", on GO => done }
        final done = "first";
    }
}

fn chart_json() -> String {
    Runnable::of::<Ask>().describe().to_string()
}

/// Each chart that has a file, as `name scope: doc`.
fn listed(ran: Ran) -> Vec<String> {
    let word = |chart: &serde_json::Value, key: &str| chart[key].as_str().unwrap().to_owned();
    let line = |chart| format!("{} {}: {}", word(chart, "name"), word(chart, "scope"), word(chart, "doc"));
    ran.ends(0).json().as_array().unwrap().iter().filter(|chart| chart["scope"] != "built-in").map(line).collect()
}

#[test]
fn new_makes_a_package_once_and_overwrites_nothing() {
    let place = Place::new();
    place.write("app/.hypercharts/.gitignore", "mine\n");
    place.hyperchart("app", "new fix-tests").ends(0).says("run fix-tests").says("rust-analyzer");
    assert!(place.read("app/.hypercharts/src/bin/fix-tests.rs").contains("main::<FixTests>"));
    assert!(place.read("app/.hypercharts/Cargo.lock").contains("name = \"tokio\""));
    assert_eq!(place.read("app/.hypercharts/.gitignore"), "mine\n");

    place.edit("app/.hypercharts/Cargo.toml", "[dependencies]", "# mine\n[dependencies]");
    let second = place.hyperchart("app/deep/down", "new second --json").ends(0).json();
    assert_eq!(second["created"], serde_json::json!([place.root.join("app/.hypercharts/src/bin/second.rs")]));
    assert!(place.read("app/.hypercharts/Cargo.toml").contains("# mine"));

    place.write("app/.hypercharts/src/bin/second.rs", "mine");
    place.hyperchart("app", "new second").ends(2).says("exists");
    assert_eq!(place.read("app/.hypercharts/src/bin/second.rs"), "mine");

    place.write("app/other/.git/HEAD", "");
    place.hyperchart("app/other", "new second").ends(0).says("created .hypercharts/Cargo.toml");
}

#[test]
fn a_name_that_cannot_work_is_refused() {
    let place = Place::new();
    for name in ["../up", "9lives", "a.rs", "é", "build", &"x".repeat(65)] {
        place.hyperchart("app", &format!("new {name}")).ends(2).says("cannot name a chart");
    }
    assert!(!place.root.join("app/.hypercharts").exists());
}

#[test]
fn a_workspace_is_neither_changed_nor_broken() {
    let place = Place::new();
    place.write("app/crates/one/Cargo.toml", "[package]\nname = \"one\"\nedition = \"2024\"\n");
    place.write("app/crates/one/src/lib.rs", "");
    place.write("app/Cargo.toml", "[workspace]\nresolver = \"3\"\nmembers = [\"crates/*\"]\n");
    let members =
        |dir| place.cargo(dir, "metadata --no-deps --format-version=1").ends(0).json()["workspace_members"].clone();
    let before = members("app");

    place.hyperchart("app/crates", "new mine").ends(2).says("add \"crates/.hypercharts\" to `exclude`");
    assert!(!place.root.join("app/crates/.hypercharts").exists());
    place.hyperchart("app", "new mine").ends(0);
    assert_eq!(members("app"), before);
    assert_ne!(members("app/.hypercharts"), before);
}

#[test]
fn listing_needs_no_cargo_and_nearer_charts_hide_others() {
    let place = Place::new();
    place.hyperchart("", "new mine --user").ends(0);
    place.hyperchart("", "new ask --user").ends(0);
    place.write("app/.hypercharts/ask.json", &chart_json());
    place.write("app/.hypercharts/settings.json", "{}");
    place.write("app/.hypercharts/torn.json", "{");
    place.write("app/.hypercharts/Cargo.toml", "[[bin]]\nname = \"renamed\"\npath = \"src/bin/old.rs\"\n");
    place.write("app/.hypercharts/src/bin/old.rs", "\u{feff}//! On the file.\r\nnot Rust");
    let two =
        "/// Inner.\nchart A {}\n/// Outer.\n/// More.\n#[allow(dead_end)]\npub(crate) chart B(x: u8) {}\nmain::<B>()";
    place.write("app/.hypercharts/src/bin/two/main.rs", two);

    let list = || Ran::of(place.command(&place.program, "app/src", "list --charts --json").env("PATH", ""));
    let mine = "mine user: Greets someone. `hyperchart list` shows this line.";
    assert_eq!(
        listed(list()),
        ["ask project: Asks once.", "renamed project: On the file.", "torn project: ", "two project: Outer.", mine]
    );
    place.write("app/.hypercharts/Cargo.toml", "[broken");
    assert_eq!(listed(list()).len(), 5);
    Ran::of(place.command(&place.program, "app", "run mine").env("PATH", "")).ends(2).says("install Rust");
}

#[test]
fn the_users_charts_are_in_their_home_by_default() {
    let place = Place::new();
    let at_home = |dir, line| {
        Ran::of(place.command(&place.program, dir, line).env_remove("HYPERCHART_HOME").env("HOME", &place.root))
    };
    at_home("app", "new mine --user").ends(0);
    assert!(place.root.join(".hypercharts/src/bin/mine.rs").is_file());
    at_home("app", "new ours").ends(0).says("created .hypercharts/Cargo.toml");
    assert!(listed(at_home("app", "list --charts --json"))[1].starts_with("mine user"));
}

#[test]
fn a_json_chart_runs_by_name_and_goes_on_as_edited() {
    let place = Place::new();
    place.hyperchart("app", "run ask").ends(2).says("no charts yet");
    place.write("app/.hypercharts/ask.json", &chart_json());
    place.write("app/.hypercharts/torn.json", "{");
    place.write("app/src/ask", "a file that is no chart");
    place.hyperchart("app", "run aks").ends(2).says("did you mean `ask`?");
    place.hyperchart("app", "run missing.json").ends(2).says("cannot read missing.json");
    place.hyperchart("app", "run torn").ends(2).says("not valid JSON");
    place.hyperchart("app/src", "run ask --no-wait").ends(3);

    place.hyperchart("app", "list").says("Asks once.").says("needs an answer");
    let runs = place.hyperchart("app", "list --json").json();
    assert!(runs.as_array().is_some_and(|runs| runs.len() == 1 && runs[0]["runId"].is_string()), "{runs}");

    place.edit("app/.hypercharts/ask.json", "first", "second");
    let id = runs[0]["runId"].as_str().unwrap();
    place.hyperchart("elsewhere", &format!("respond {id} GO --no-resume")).ends(0);
    assert_eq!(place.hyperchart("elsewhere", &format!("status {id} --json")).json()["output"], "second");
}

/// A package whose one program describes `chart.json`, with a dependency that every such package has.
fn write_plain_package(place: &Place, project: &str, chart: &str) {
    place.write("common/Cargo.toml", "[package]\nname = \"common\"\nedition = \"2024\"\n");
    let dependency = "[dependencies]\ncommon = { path = \"../../common\" }\n";
    let manifest = format!("[package]\nname = \"hypercharts\"\nedition = \"2024\"\n[workspace]\n{dependency}");
    place.write(&format!("{project}/.hypercharts/Cargo.toml"), &manifest);
    place.write(
        &format!("{project}/.hypercharts/src/bin/ask.rs"),
        &format!("fn main() {{ print!(\"{{}}\", {chart:?}) }}"),
    );
}

#[test]
fn projects_share_one_build_unless_cargo_is_told_otherwise() {
    let place = Place::new();
    place.write("common/src/lib.rs", "");
    for project in ["first", "second", "third", "fourth"] {
        write_plain_package(&place, project, &chart_json().replace("Asks once.", project));
    }
    let describe = |project: &str, home: &str| {
        let mut command = place.command(&place.program, project, "describe ask");
        command.env_remove("CARGO_TARGET_DIR").env("HYPERCHART_HOME", place.root.join(home));
        Ran::of(&mut command).ends(0).says(&format!("\"description\":\"{project}"))
    };
    let has_own_build =
        |project: &str| place.root.join(project).join(".hypercharts/target/debug/.fingerprint").exists();

    describe("first", "home").says("the first build");
    assert!(!describe("second", "home").err.contains("the first build"));
    assert!(!has_own_build("first") && !has_own_build("second"));
    std::fs::remove_dir_all(place.root.join("home/build")).unwrap();
    assert_eq!(describe("first", "home").err, "");

    place.write("third/.cargo/config.toml", "[build]\ntarget-dir = \"elsewhere\"\n");
    describe("third", "home");
    assert!(place.root.join("third/elsewhere/debug").exists() && !place.root.join("home/build").exists());

    place.write("blocked/build", "a file");
    describe("fourth", "blocked");
    assert!(has_own_build("fourth"));
}

#[test]
fn top_needs_a_terminal() {
    let ran = Place::new().hyperchart("", "top").ends(2).says("needs a terminal");
    assert_eq!(ran.out, "");
}
