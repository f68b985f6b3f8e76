//! Errors and next steps, in the words of a command line.

use super::context::{CliContext, tell};
use super::stores::store_flag;
use crate::error::{Error, NextStep, RunOption};
use crate::run::Run;
use crate::secrets::Secrets;
use crate::store::without_password;
use crate::text::quoted;
use serde::Serialize;

/// What a refused command prints under `--json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Refusal<'a> {
    error: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_step: Option<&'a NextStep>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unfit_input: bool,
}

/// An error's message, with the flag that would get round it.
pub fn explain(error: &Error) -> String {
    let flag = match error.option() {
        None => return error.to_string(),
        Some(RunOption::WorkDir) => "--work-dir",
        Some(RunOption::RunDir) => "--run-dir, such as --run-dir .run",
        Some(RunOption::Chart) => "--chart",
        Some(RunOption::Agent) => "--agent",
        Some(RunOption::NoSandbox) => "--no-sandbox",
        Some(RunOption::Replies) => "--replies FILE",
    };
    format!("{error} with {flag}")
}

impl CliContext {
    pub(super) fn program_name(&self) -> String {
        quoted(&self.args.first().map_or("hyperchart".into(), |name| name.to_string_lossy())).to_string()
    }

    /// `next` as a whole command that can be pasted.
    pub fn suggest(&self, next: &NextStep) -> String {
        // A run that its store does not list is found only by its directory.
        let is_unlisted = |run: &Run| {
            !run.has_workers() && !run.runner.runs.open(run.id()).is_ok_and(|listed| listed.dir() == run.dir())
        };
        self.command_line(&next.command(|id| match &*self.found.borrow() {
            Some(run) if run.id() == id && is_unlisted(run) => quoted(&run.dir().to_string_lossy()).into_owned(),
            _ => id.into(),
        }))
    }

    /// `words`, after this program's name and before the store that was chosen.
    pub fn command_line(&self, words: &str) -> String {
        let store = self.global.store.as_deref().map(store_flag).unwrap_or_default();
        format!("{} {words}{store}", self.program_name())
    }

    pub(super) fn report_error(&self, error: &Error, next: Option<&NextStep>) {
        let unfit_input = error.is_unfit_input();
        // A URL may have been typed where something else belongs.
        let urls = self.args.iter().filter_map(|arg| arg.to_str()).filter(|arg| arg.contains("://"));
        let error = urls.fold(explain(error), |text, url| text.replace(url, &without_password(url)));
        let error = Secrets::of_run(&Default::default()).hide_unmistakable(error);
        tell(&format!("error: {error}"));
        if let Some(next) = next {
            tell(&format!("  try: {}", self.suggest(next)));
        }
        if self.global.json {
            _ = self.answer(
                &Refusal { error, next: next.map(NextStep::to_string), next_step: next, unfit_input },
                String::new,
            );
        }
    }
}
