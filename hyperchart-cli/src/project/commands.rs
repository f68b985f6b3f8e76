//! `new`, and the charts in `list`.

use super::{KnownChart, Scope, all_charts, charts, new_chart};
use crate::ready_made;
use clap::builder::{PossibleValue, PossibleValuesParser};
use hyperchart_runner::Result;
use hyperchart_runner::cli::CliContext;
use hyperchart_runner::cli::words::{shortened, table};
use std::path::Path;

#[derive(clap::Args)]
pub struct NewArgs {
    /// What to call it, such as release-notes
    name: String,
    /// Start from a copy of this ready-made chart
    #[arg(long, value_name = "CHART", value_parser = ready_made_names())]
    from: Option<String>,
    /// Keep it with your own charts, which every project sees
    #[arg(long)]
    user: bool,
}

fn ready_made_names() -> PossibleValuesParser {
    PossibleValuesParser::new(ready_made::ALL.iter().map(|chart| PossibleValue::new(chart.name)))
}

/// The current directory.
const HERE: &str = "";

pub fn new(cli: &CliContext, args: &NewArgs) -> Result<()> {
    let from = args.from.as_deref().and_then(ready_made::named);
    let made = new_chart(&args.name, from, HERE.as_ref(), if args.user { Scope::User } else { Scope::Project })?;
    cli.answer(&made, || {
        let files: String = made.created.iter().map(|file| format!("created {}\n", nearby(file))).collect();
        let manifest = made.created.iter().find(|file| file.ends_with("Cargo.toml"));
        let editor = manifest.map(|manifest| {
            format!("  editor: add \"{}\" to the setting rust-analyzer.linkedProjects\n", nearby(manifest))
        });
        format!(
            "{files}{}  next: {}",
            editor.unwrap_or_default(),
            cli.command_line(&format!("run {}", made.chart.name))
        )
    })
}

pub fn list_charts(cli: &CliContext) -> Result<()> {
    let charts = all_charts(HERE.as_ref());
    cli.answer(&charts, || listing(&charts))
}

/// What `list` shows above the runs. Its JSON has only the runs.
pub fn list_heading(cli: &CliContext) -> Result<()> {
    match &charts(HERE.as_ref())[..] {
        charts if charts.is_empty() || cli.wants_json() => Ok(()),
        charts => cli.answer(&(), || listing(charts)).and_then(|()| cli.answer(&(), String::new)),
    }
}

fn listing(charts: &[KnownChart]) -> String {
    let row = |chart: &KnownChart| {
        vec![chart.name.clone(), chart.scope.name().into(), nearby(&chart.path), shortened(&chart.doc, 100)]
    };
    table(["CHART", "SCOPE", "FILE", "ABOUT"], charts.iter().map(row))
}

fn nearby(path: &Path) -> String {
    std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(path).display().to_string()
}
