//! Charts that are really compiled, by a `hyperchart` that was really installed. `.ci/suites/projects` runs this.

mod support;

use std::path::Path;
use support::{Place, Ran};
use test_support::eventually;

const HELLO: &str = "app/.hypercharts/src/bin/hello.rs";
const GATED: &str = "app/.hypercharts/src/bin/gated.rs";

const PUBLISHED: [&str; 5] =
    ["hyperchart-model", "hyperchart-macros", "hyperchart", "hyperchart-runner", "hyperchart-cli"];

const GATED_SOURCE: &str = r#"
hyperchart::chart! {
    chart Gated -> String {
        user first { prompt: include "prompt.md", on GO => check }
        script check { run: ["test", "-e", "ready"], on DONE => second }
        user second { prompt: "Again?", on END => done }
        final done = "as written";
    }
}

fn main() -> std::process::ExitCode {
    hyperchart_runner::main::<Gated>()
}
"#;

fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn gated() -> Place {
    let place = Place::new();
    place.hyperchart("app", "new gated").ends(0);
    place.write(GATED, GATED_SOURCE);
    place.write("app/.hypercharts/prompt.md", "Begin?");
    place
}

fn until(place: &Place, text: &str) {
    eventually(text, || place.hyperchart("app", "status last").ends(0).out.contains(text));
}

/// Runs a command outside the project, with the id of the project's newest run in place of `RUN`.
fn from_outside(place: &Place, command: &str) -> Ran {
    let status = place.hyperchart("app", "status last --json").ends(0).json();
    place.hyperchart("", &command.replace("RUN", status["runId"].as_str().unwrap()))
}

#[test]
fn a_new_chart_runs_and_is_built_again_only_when_it_changes() {
    let place = Place::new();
    place.write("app/Cargo.toml", "[package]\nname = \"app\"\nedition = \"2024\"\n[workspace]\n");
    place.write("app/src/lib.rs", "");
    place.hyperchart("app", "new hello").ends(0);
    place.write("app/.hypercharts/src/bin/broken.rs", &place.read(HELLO).replace("greet.text", "greet.txet"));
    let first = place.hyperchart("app/src", "run hello who=Ada").ends(0).says("building hello");
    assert_eq!(first.out, "Hello, Ada!\n");
    assert!(!first.err.contains("warning"), "{}", first.err);
    Ran::of(place.command(&place.program, "app", "run hello").env("PATH", "/usr/bin:/bin"))
        .ends(0)
        .says("Hello, world!");

    let ours = std::fs::read_to_string(workspace().join("Cargo.lock")).unwrap();
    let lock = place.read("app/.hypercharts/Cargo.lock");
    assert!(lock.lines().filter(|line| line.starts_with("checksum")).all(|line| ours.contains(line)));

    let error = place.hyperchart("app", "check broken --json").ends(2).json()["error"].to_string();
    assert!(
        error.contains("no field `txet`") && error.contains("src/bin/broken.rs:") && !error.contains("u001b"),
        "{error}"
    );

    place.write("backup.rs", &place.read(HELLO).replace("Hello,", "Restored,"));
    place.edit(HELLO, "Hello,", "Goodbye,");
    assert_eq!(place.hyperchart("app", "run hello --json").ends(0).json()["output"], "Goodbye, world!");
    std::fs::rename(place.root.join("backup.rs"), place.root.join(HELLO)).unwrap();
    place.hyperchart("app", &format!("run ../{HELLO}")).ends(0).says("Restored, world!");

    // What the template offers in comments compiles too.
    let offered = place.read(HELLO).replace("PASSED => done", "PASSED => polish");
    let (before, rest) = offered.split_once("//\n").unwrap();
    place.write(HELLO, &format!("{before}{}", rest.replace("        // ", "        ")));
    place.hyperchart("app", "describe hello").ends(0).says("Is this better?");
}

#[test]
fn charts_of_one_name_that_share_a_target_directory_stay_apart() {
    let place = Place::new();
    place.hyperchart("", "new hello --user").ends(0);
    place.hyperchart("app", "new hello").ends(0);
    place.edit(HELLO, "Hello,", "Hi,");
    for _ in 0..2 {
        place.hyperchart("app", "run hello").ends(0).says("Hi, world!");
        place.hyperchart("elsewhere", "run hello").ends(0).says("Hello, world!");
    }
}

#[test]
fn a_run_goes_on_with_its_chart_as_it_is_now() {
    let place = gated();
    place.hyperchart("app", "run gated --no-wait").ends(3).says("Begin?");
    place.cargo("app/.hypercharts", "clean --package hypercharts").ends(0);
    std::fs::remove_dir_all(place.root.join("app/.hypercharts/target")).unwrap();
    place.write("app/.hypercharts/prompt.md", "Start?");
    from_outside(&place, "resume RUN --no-wait").ends(3).says("Start?");

    place.edit(GATED, "\"ready\"", "\"later\"");
    from_outside(&place, "respond RUN GO").ends(0).says("building gated");
    until(&place, "is failed");
    place.edit(GATED, "\"later\"", "\".hypercharts\"");
    from_outside(&place, "retry RUN --no-wait").ends(3).says("Again?");

    place.edit(GATED, "on DONE => second", "on CHECKED => second");
    from_outside(&place, "resume RUN --no-wait").ends(2).says("--compatible");
    place.edit(GATED, "as written", "as edited");
    from_outside(&place, "rewind RUN --compatible").ends(0).says("building gated");
    from_outside(&place, "resume RUN --no-wait").ends(3);
    from_outside(&place, "respond RUN END").ends(0);
    until(&place, "as edited");
}

#[test]
fn a_chart_that_no_longer_compiles_does_not_block_its_live_run() {
    let place = gated();
    place.write("app/ready", "");
    place.hyperchart("app", "run gated --detach").ends(0);
    until(&place, "Begin?");
    place.edit(GATED, "=> done", "=> dome");
    from_outside(&place, "respond RUN GO").ends(0);
    until(&place, "Again?");
    from_outside(&place, "stop RUN").ends(0).says("stopped run");
    from_outside(&place, "respond RUN END").ends(2).says("dome");
    from_outside(&place, "status RUN").ends(0).says("Again?");
}

/// A repository with the workspace's files as they are now, committed or not.
fn copy_of_workspace(place: &Place) {
    let script = "git -C \"$0\" ls-files -z --cached --others --exclude-standard \
        | tar -C \"$0\" --null --ignore-failed-read -cf - -T - | tar -xf - \
        && git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm test";
    Ran::of(place.command("sh", "source", "-c").arg(script).arg(workspace())).ends(0);
}

/// Makes a fresh installation `place`'s program. It shares what is built already, and leaves the workspace's program alone.
fn install(place: &mut Place, source: impl IntoIterator<Item = String>) {
    // Cargo would take our own build of these crates for theirs, but for a wrapper whose path is new.
    std::os::unix::fs::symlink("/usr/bin/env", place.root.join("env")).unwrap();
    let mut cargo = place.command("cargo", "", "install --debug --locked --root installed --target-dir built");
    cargo.env("RUSTC_WORKSPACE_WRAPPER", place.root.join("env")).env("CARGO_PROFILE_DEV_DEBUG", "false");
    Ran::of(cargo.args(source).env("CARGO_BUILD_BUILD_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join(".."))).ends(0);
    place.program = place.root.join("installed/bin/hyperchart");
}

/// Where Cargo takes the runner from, for a chart that `place`'s program makes.
fn runner_of_new_chart(place: &Place, dir: &str) -> serde_json::Value {
    place.hyperchart(dir, "new hello").ends(0);
    let metadata = place
        .cargo(&format!("{dir}/.hypercharts"), "metadata --format-version=1 --filter-platform=host-tuple")
        .ends(0)
        .json();
    metadata["packages"]
        .as_array()
        .unwrap()
        .iter()
        .find(|package| package["name"] == "hyperchart-runner")
        .unwrap()
        .clone()
}

#[test]
fn an_installation_from_git_gives_charts_that_commit() {
    let mut place = Place::new();
    copy_of_workspace(&place);
    let url = format!("file://{}/source", place.root.display()).replace(' ', "%20");
    install(&mut place, ["--git", &url, "hyperchart-cli"].map(String::from));
    let revision = Ran::of(&mut place.command("git", "source", "rev-parse HEAD")).out.trim().to_owned();
    let expected = format!("git+{url}?rev={revision}#{revision}");

    assert_eq!(runner_of_new_chart(&place, "app")["source"], expected);
    // Away from Cargo's record of the installation, the program still knows.
    std::fs::remove_file(place.root.join("installed/.crates.toml")).unwrap();
    assert_eq!(runner_of_new_chart(&place, "other")["source"], expected);
}

#[test]
fn an_installation_from_packages_gives_charts_those_packages() {
    let mut place = Place::new();
    copy_of_workspace(&place);
    place
        .cargo(
            "source",
            &format!(
                "package {} --no-verify --target-dir ../packed",
                PUBLISHED.map(|name| format!("-p {name}")).join(" ")
            ),
        )
        .ends(0);
    Ran::of(
        place.command("sh", "unpacked", "-c").arg("for crate in ../packed/package/*.crate; do tar -xf $crate; done"),
    )
    .ends(0);
    let dir = |name: &str| place.root.join(format!("unpacked/{name}-{}", env!("CARGO_PKG_VERSION")));
    let patches = ["hyperchart", "hyperchart-runner", "hyperchart-macros", "hyperchart-model"]
        .map(|name| format!("--config=patch.crates-io.{name}.path='{}'", dir(name).display()));
    let (source, expected) = (dir("hyperchart-cli"), dir("hyperchart-runner").join("Cargo.toml"));
    install(&mut place, patches.into_iter().chain([format!("--path={}", source.display())]));
    assert_eq!(runner_of_new_chart(&place, "app")["manifest_path"], expected.to_str().unwrap());
}
