//! `hyperchart view`.

use super::catalog::ChartOrigin;
use super::error::Result;
use super::{Inspector, InspectorOptions};
use crate::project;
use hyperchart_runner::Error;
use hyperchart_runner::cli::CliContext;
use hyperchart_runner::store::StoreError;
use std::path::Path;
use tokio::signal::unix::{SignalKind, signal};

#[derive(clap::Args)]
pub(crate) struct ViewArgs {
    /// A run or a chart; without one, the list of runs
    #[arg(value_name = "RUN | CHART")]
    subject: Option<String>,
    /// Only print the URL
    #[arg(long)]
    no_open: bool,
    /// Let pages of this origin call the API and frame the inspector; they still need the URL's token
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
}

pub(crate) fn view(cli: &CliContext, args: ViewArgs) -> Result<()> {
    let cwd = std::env::current_dir()?;
    let project = Some(project::root(&cwd).unwrap_or(&cwd).to_owned());
    let options = InspectorOptions { project, allowed_origins: args.allow_origin, ..InspectorOptions::from_env()? };
    let inspector = Inspector::open(cli.runner()?, options)?;
    let url = match &args.subject {
        Some(name) => url_of(cli, &inspector, name, &cwd)?,
        None => inspector.url().to_owned(),
    };
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        cli.answer(&hyperchart::Value::object([("url", url.as_str().into())]), || url.clone())?;
        let is_opened = !args.no_open && inspector.launch_browser(&url);
        let how = if is_opened { "If no browser shows it, open that URL" } else { "Open that URL in a browser" };
        project::on_stderr(&format!("{how}. Whoever has it can steer your runs. Ctrl-C closes the inspector."));
        tokio::select! {
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    })
}

fn url_of(cli: &CliContext, inspector: &Inspector, name: &str, cwd: &Path) -> Result<String> {
    let chart = || {
        let chart = project::describe_chart(name, cwd, &project::on_stderr)?;
        Ok(inspector.url_of_chart(&chart, Some(ChartOrigin { name: name.into(), dir: cwd.into() })))
    };
    // A chart's name may also be the start of a run's id.
    let names_chart = project::all_charts(cwd).iter().any(|chart| chart.name == name);
    match cli.find(name) {
        Ok(run) if run.id() == name || !names_chart => Ok(inspector.run_url(&run)),
        Err(Error::Store(StoreError::NoSuchRun(_))) if cwd.join(name).is_file() || name.ends_with(".json") => chart(),
        Err(Error::Store(StoreError::NoSuchRun(_))) if !names_chart => Err(Error::Delegated {
            message: format!("there is no run or chart `{name}`"),
            next: Some(hyperchart_runner::NextStep::List.into()),
        }
        .into()),
        Err(error) if !names_chart => Err(error.into()),
        _ => chart(),
    }
}
