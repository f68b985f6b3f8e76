//! The charts that are built into `hyperchart`.
//!
//! `new --from` copies these sources into a project, so a chart and its modules use only `std`, `hyperchart` and
//! `hyperchart_runner`, name each other through `super::`, and give their `id` on a line of its own.

mod backlog;
mod best_of;
mod common;
mod fix_tests;
mod issues;
mod review;
#[cfg(test)]
mod tests;
mod unit_tests;
mod until_done;

use hyperchart_runner::Runnable;
use hyperchart_runner::run::Meta;

/// Where the prompts are, from the root of this crate.
const PROMPTS_DIR: &str = "src/ready_made/prompts/";

/// One of the charts.
pub(crate) struct ReadyMade {
    pub name: &'static str,
    type_name: &'static str,
    runnable: fn() -> Runnable,
    source: &'static str,
    /// The modules that it uses, each with its source.
    modules: &'static [(&'static str, &'static str)],
    prompts: &'static [(&'static str, &'static str)],
}

macro_rules! ready_made {
    ($($name:literal: $file:ident::$chart:ident, [$($module:ident),*], [$($prompt:literal),*];)*) => {
        &[$(ReadyMade {
            name: $name,
            type_name: stringify!($chart),
            runnable: || Runnable::built_in::<$file::$chart>(common::BUDGET_USD),
            source: include_str!(concat!(stringify!($file), ".rs")),
            modules: &[$((stringify!($module), include_str!(concat!(stringify!($module), ".rs")))),*],
            prompts: &[$(($prompt, include_str!(concat!("prompts/", $prompt)))),*],
        }),*]
    };
}

pub(crate) const ALL: &[ReadyMade] = ready_made! {
    "fix-tests": fix_tests::FixTests, [common, unit_tests], ["diagnose.md", "fix-cause.md", "revise.md"];
    "backlog": backlog::Backlog, [common, issues], ["fix-issue.md", "revise.md"];
    "best-of": best_of::BestOf, [common], ["attempt.md", "judge.md", "revise.md"];
    "review": review::Review, [common], ["find.md", "combine.md", "verify.md"];
    "until-done": until_done::UntilDone, [common], ["round.md", "audit.md", "revise.md"];
};

pub(crate) fn named(name: &str) -> Option<&'static ReadyMade> {
    ALL.iter().find(|chart| chart.name == name)
}

/// The one that a run is of. Any other compiled chart has a directory.
pub(crate) fn of_run(meta: &Meta) -> Option<&'static ReadyMade> {
    named(meta.chart_id.as_deref()?).filter(|_| meta.compiled && meta.chart_dir.is_none())
}

impl ReadyMade {
    pub fn runnable(&self) -> Runnable {
        (self.runnable)()
    }

    /// The first line of its documentation.
    pub fn doc(&self) -> String {
        self.runnable().chart().doc.lines().next().unwrap_or_default().into()
    }

    /// The files of a program `name` that does the same, by their paths in a package. The chart's comes first.
    pub fn copy(&self, name: &str) -> Vec<(String, String)> {
        let dir = format!("src/bin/{name}");
        let chart = (self.source.replace("use super::", "use crate::"))
            .replace(PROMPTS_DIR, &format!("{dir}/prompts/"))
            .replace(&format!("id: {:?},", self.name), &format!("id: {name:?},"));
        let main = include_str!("main.rs.in").replace("TheChart", self.type_name);
        let declarations: String = self.modules.iter().map(|(module, _)| format!("mod {module};\n")).collect();
        let modules = self.modules.iter().map(|(module, source)| (format!("{dir}/{module}.rs"), source.to_string()));
        let prompts = self.prompts.iter().map(|(file, text)| (format!("{dir}/prompts/{file}"), text.to_string()));
        let program = (format!("{dir}/main.rs"), format!("{chart}\n{declarations}\n{main}"));
        [program].into_iter().chain(modules).chain(prompts).collect()
    }
}
