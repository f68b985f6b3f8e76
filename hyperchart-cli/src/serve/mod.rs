//! `hyperchart serve`: the inspector, webhooks, and the runner's [`Server`].

mod service;
mod webhooks;

pub(crate) use service::install_service;

use crate::hosts::current_dir;
use crate::inspector::{Inspector, InspectorOptions};
use crate::project;
use hyperchart_runner::cli::CliContext;
use hyperchart_runner::cli::words::timestamp;
use hyperchart_runner::schedule::Scheduler;
use hyperchart_runner::{Error, Result, Server};
use serde::Serialize;
use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;
use tokio::signal::unix::{SignalKind, signal};
use webhooks::Webhooks;

#[derive(clap::Args)]
pub(crate) struct ServeArgs {
    /// Only print the inspector's URL
    #[arg(long)]
    no_open: bool,
    /// Where to take the project's webhooks, if it has any
    #[arg(long, value_name = "HOST:PORT", env = "HYPERCHART_WEBHOOK_ADDRESS", default_value = "127.0.0.1:7390")]
    webhook_address: String,
}

/// What `serve` prints once it is ready.
#[derive(Serialize)]
struct Addresses<'a> {
    /// The inspector's.
    url: &'a str,
    /// The URL of each webhook, by its name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    webhooks: BTreeMap<String, String>,
}

/// Writes a line of the server's log.
fn log(line: &str) {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    project::on_stderr(&format!("{} {}", timestamp(now.try_into().unwrap_or_default()), line.replace('\n', "\n  ")));
}

pub(crate) fn serve(cli: &CliContext, args: &ServeArgs) -> Result<()> {
    let (cwd, runner) = (current_dir()?, cli.runner()?);
    let webhooks = Webhooks::of_project(&cwd, &runner)?;
    let system = |doing: &'static str| move |source| Error::System { doing: doing.into(), source };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(system("start tokio"))?;
    let served = runtime.block_on(async {
        let listen = |kind| signal(kind).map_err(system("listen for signals"));
        let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        let webhooks = match webhooks {
            Some(webhooks) => webhooks.listen(&args.webhook_address).await?,
            None => BTreeMap::new(),
        };
        let project = Some(project::root(&cwd).unwrap_or(&cwd).to_owned());
        let inspector = Inspector::open(runner.clone(), InspectorOptions { project, ..InspectorOptions::from_env()? })?;
        let _server = Server::start(Scheduler::new(runner).log_to(log))?;

        let addresses = Addresses { url: inspector.url(), webhooks };
        cli.answer(&addresses, || addresses.url.into())?;
        if !args.no_open {
            inspector.launch_browser(addresses.url);
        }
        addresses.webhooks.iter().for_each(|(name, url)| log(&format!("webhook {name}: listening at {url}")));
        log("serving; whoever has the inspector's URL can steer your runs, and they go on if this is stopped");
        tokio::select! {
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    });
    // A delivery that is cut short gets no answer, and can be sent again.
    runtime.shutdown_background();
    served
}
