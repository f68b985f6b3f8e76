//! `hyperchart doctor`: what this machine has for runs, and the fix for each gap.

use hyperchart_runner::Result;
use hyperchart_runner::cli::CliContext;
use hyperchart_runner::internal::{Finding, survey, text};
use serde::Serialize;
use std::process::Command;

/// The first version whose `merge-tree` does what checkouts need.
const OLDEST_GIT: [u32; 2] = [2, 39];

#[derive(Serialize)]
struct Report {
    clients: Vec<Finding>,
    git: Finding,
    sandbox: Finding,
}

pub(crate) fn report(cli: &CliContext) -> Result<()> {
    let (clients, sandbox) = survey(&crate::hosts::current_dir()?)?;
    let report = Report { clients, git: git(), sandbox };
    cli.answer(&report, || report.text())
}

fn git() -> Finding {
    let said =
        Command::new("git").arg("--version").output().map(|ran| String::from_utf8_lossy(&ran.stdout).into_owned());
    let version = said.ok().and_then(|said| said.split_whitespace().nth(2).map(String::from));
    let numbers: Vec<u32> = version.iter().flat_map(|it| it.split('.')).map_while(|part| part.parse().ok()).collect();
    let is_usable = numbers[..] >= OLDEST_GIT[..];
    let (problem, [major, minor]) = (if version.is_some() { "is too old" } else { "is not in PATH" }, OLDEST_GIT);
    let gap =
        format!("`git` {problem}, so runs cannot keep or merge source files; install git {major}.{minor} or later");
    Finding {
        name: "git".into(),
        is_usable,
        version,
        account: None,
        gaps: (!is_usable).then_some(gap).into_iter().collect(),
    }
}

impl Report {
    fn text(&self) -> String {
        let findings = || self.clients.iter().chain([&self.git, &self.sandbox]);
        let width = findings().map(|finding| finding.name.chars().count()).max().unwrap_or(0);
        let mut lines = Vec::new();
        for Finding { name, is_usable, version, account, gaps } in findings() {
            let state = version.as_deref().unwrap_or(if *is_usable { "installed" } else { "not usable" });
            let payer = account.as_ref().map(|account| format!(", paid for by {account}")).unwrap_or_default();
            lines.push(format!("{name:width$}  {state}{payer}"));
            lines.extend(gaps.iter().map(|gap| format!("{:width$}    {gap}", "")));
        }
        if !self.clients.iter().any(|client| client.is_usable) {
            lines.push(
                "No client can be used, so a chart with an agent state can only make a dry run. One is enough.".into(),
            );
        }
        lines.iter().map(|line| text::printable(line)).collect::<Vec<_>>().join("\n")
    }
}
