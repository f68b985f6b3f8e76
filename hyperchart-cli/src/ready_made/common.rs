//! How to set a project up and check it, and what a person answers before work lands.

#![allow(dead_code, reason = "no one chart uses all of it")]

use hyperchart::Context;
use std::path::Path;

/// A run stops once its agents have spent this much, unless `--budget-usd` says otherwise.
pub const BUDGET_USD: f64 = 20.0;

#[hyperchart::events]
pub enum Decision {
    /// Bring the changes into your directory.
    Apply,
    /// Have an agent change them first.
    Revise {
        /// What should be different.
        notes: String,
    },
    /// Leave your directory as it is.
    Discard,
}

/// Each is a line of shell.
#[hyperchart::data]
pub struct Commands {
    /// Fetches the dependencies. It has the network, which nothing else has.
    pub setup: String,
    /// Succeeds if the project is in order.
    pub check: String,
}

/// The commands that were given, and for one that is empty, the usual one for this kind of project.
pub async fn commands(setup: String, check: String, cx: Context) -> Result<Commands, String> {
    let (usual_setup, usual_check) = usual_commands(cx.work_dir()).unwrap_or_default();
    let or = |given: String, usual: &str| if given.trim().is_empty() { usual.to_owned() } else { given };
    match or(check, usual_check) {
        check if check.is_empty() => Err(format!(
            "cannot tell how the project in {} is tested; start the chart with check='COMMAND', \
             and with setup='COMMAND' if it has dependencies to fetch",
            cx.work_dir().display()
        )),
        check => Ok(Commands { setup: or(setup, &usual_setup), check }),
    }
}

/// The same, for a chart that can do without a check.
pub async fn commands_if_known(setup: String, check: String, cx: Context) -> Result<Commands, String> {
    let unknown = Commands { setup: setup.clone(), check: "(not known)".into() };
    Ok(commands(setup, check, cx).await.unwrap_or(unknown))
}

/// Bytecode could hide an edit that is made within a second of the last, and would show as a change.
const PYTEST: &str = "PYTHONDONTWRITEBYTECODE=1 .venv/bin/python -m pytest -q";

/// The set-up and the check of the first kind of project that `dir` is.
pub fn usual_commands(dir: &Path) -> Option<(String, &'static str)> {
    let has = |name: &str| dir.join(name).exists();
    let read = |name: &str| hyperchart_runner::read_text(dir.join(name)).unwrap_or_default();
    let holds = |name: &str, text: &str| read(name).contains(text);
    let can_make = |target: &str| read("Makefile").lines().any(|line| line.starts_with(target));
    // In a workspace, the lock file is in a folder above.
    let repository = dir.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(dir);
    let is_locked_by =
        |name: &str| dir.ancestors().take_while(|it| it.starts_with(repository)).any(|it| it.join(name).exists());
    let is_node = holds("package.json", "\"test\"") && !holds("package.json", "no test specified");
    let is_python = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini"].into_iter().any(has);

    let (setup, check) = match () {
        () if has("Cargo.toml") => ("cargo fetch", "cargo test --workspace --no-fail-fast"),
        () if has("go.mod") => ("go mod download", "GOCACHE=\"${TMPDIR:-/tmp}/go-build\" go test ./..."),
        () if is_node && is_locked_by("pnpm-lock.yaml") => ("pnpm install --frozen-lockfile", "pnpm test"),
        () if is_node && is_locked_by("yarn.lock") => ("yarn install --frozen-lockfile", "yarn test"),
        () if is_node && (is_locked_by("bun.lock") || is_locked_by("bun.lockb")) => {
            ("bun install --frozen-lockfile", "bun run test")
        }
        () if is_node && is_locked_by("package-lock.json") => ("npm ci --no-audit", "npm test"),
        () if is_node => ("npm install --no-audit --no-package-lock", "npm test"),
        () if is_python && has("uv.lock") => ("uv sync --frozen --all-extras", PYTEST),
        // An active environment is the person's, and points at their directory.
        () if is_python && has("poetry.lock") => {
            ("unset VIRTUAL_ENV CONDA_PREFIX; POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --all-extras", PYTEST)
        }
        () if is_python => {
            let is_package =
                has("setup.py") || holds("pyproject.toml", "[project]") || holds("pyproject.toml", "[build-system]");
            let lists = ["", "-dev", "_dev", "-test", "_test"].map(|kind| format!("requirements{kind}.txt"));
            let lists: String = lists.iter().filter(|list| has(list)).map(|list| format!(" -r {list}")).collect();
            let package = if is_package { " -e '.[test,tests,testing,dev]'" } else { "" };
            let install = format!(".venv/bin/pip install -q pytest{lists}{package}");
            return Some((format!("python3 -m venv .venv && echo '*' > .venv/.gitignore && {install}"), PYTEST));
        }
        () if can_make("test:") => ("", "make test"),
        () if can_make("check:") => ("", "make check"),
        () => return None,
    };
    Some((setup.into(), check))
}

/// One line for each of `entries`, under a heading. Nothing if there are none.
pub fn listed(heading: &str, entries: impl IntoIterator<Item = String>) -> String {
    let lines: String =
        entries.into_iter().map(|entry| format!("- {}\n", entry.trim().replace('\n', "\n  "))).collect();
    if lines.is_empty() { lines } else { format!("{heading}\n{lines}\n") }
}

/// What an agent is told when a merge has left markers in `files`.
pub fn conflicts(files: &[String]) -> String {
    format!(
        "Other changes were made meanwhile. They have been merged into this checkout, and conflict with it in: {}. \
         Read both sides of each conflict, keep the purpose of both, and remove the markers. A file with no markers \
         was deleted on one side or is not text, so decide what it should be.",
        files.join(", ")
    )
}
