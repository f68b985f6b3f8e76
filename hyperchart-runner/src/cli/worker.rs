//! `worker`.

use super::commands::{ChartList, WorkerArgs};
use super::context::{Charts, CliContext, REFUSED, tell};
use crate::run::Executor;
use crate::store::StoreError;
use crate::variables::STORE_VARIABLE;
use crate::{Error, Result, Worker, clock};
use hyperchart::Value;
use std::path::Path;
use std::process::{ExitCode, Stdio};
use tokio::process::{Child, Command};
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;

impl CliContext {
    pub(super) fn work(&self, args: &WorkerArgs<impl ChartList>, charts: Charts<'_>) -> Result<ExitCode> {
        let missing =
            || StoreError::BadUrl(format!("a worker needs PostgreSQL; pass --store URL, or set {STORE_VARIABLE}"));
        let url = self.runner()?.url.ok_or_else(missing)?;
        let worker =
            Worker::connect(&url)?.max_runs(args.max_runs).slots(args.slots.into()).options(self.defaults.clone());
        let worker = worker.log_to(|line| tell(&format!("{} {line}", clock::timestamp(clock::now()))));
        let mut worker = match self.own.clone() {
            Some(own) => worker.compiled(own),
            None => worker.json_charts(),
        };
        let mut programs = Vec::new();
        for name in args.charts.names() {
            match charts(name)? {
                Executor::Program(program) => programs.push(program),
                Executor::Here(built_in) if built_in.is_compiled() => worker = worker.compiled(built_in),
                Executor::Here(_) => {}
            }
        }
        // A function that blocks must not keep the worker from hearing signals.
        let start = |mut builder: Builder| builder.enable_all().build().map_err(Error::system("start tokio"));
        let jobs = start(Builder::new_multi_thread())?;
        let main = start(Builder::new_current_thread())?;
        let ended = main.block_on(async {
            let listen = |kind| signal(kind).map_err(Error::system("listen for signals"));
            let mut interrupt = listen(SignalKind::interrupt())?;
            let mut terminate = listen(SignalKind::terminate())?;
            let leaving = watch::Sender::new(false);
            let mut children = JoinSet::new();
            for program in &programs {
                children.spawn(supervise(start_worker(program, &url, args)?, leaving.subscribe()));
            }
            let mut all_ended_well = true;
            let shutdown = async {
                tokio::select! {
                    _ = interrupt.recv() => {}
                    _ = terminate.recv() => {}
                    () = stdin_closed(), if args.child => {}
                    Some(ended) = children.join_next() => all_ended_well = ended.unwrap_or(false),
                }
                leaving.send_replace(true);
            };
            let worked = worker.jobs_on(jobs.handle().clone()).run_until(shutdown).await;
            leaving.send_replace(true);
            children.join_all().await;
            worked.map(|()| all_ended_well)
        });
        jobs.shutdown_background();
        main.shutdown_background();
        if !ended? {
            self.report_error(
                &Error::Delegated { message: "the worker of one of the charts failed".into(), next: None },
                None,
            );
            return Ok(REFUSED.into());
        }
        if self.wants_json() {
            self.answer(&Value::object([("stopped", true.into())]), String::new)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Returns when stdin closes, as it does when the parent is killed.
async fn stdin_closed() {
    crate::blocking::blocking(|| _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink())).await;
}

fn start_worker(program: &Path, url: &str, args: &WorkerArgs<impl ChartList>) -> Result<Child> {
    let limits = [format!("--max-runs={}", args.max_runs), format!("--slots={}", args.slots)];
    let mut command = Command::new(program);
    command.args(["worker", "--child"]).args(limits).env(STORE_VARIABLE, url);
    command.stdin(Stdio::piped()).spawn().map_err(Error::system(format!("start {}", program.display())))
}

/// Waits for a chart's own worker, and says whether it ended well.
async fn supervise(mut child: Child, mut leaving: watch::Receiver<bool>) -> bool {
    let lifeline = child.stdin.take();
    tokio::select! {
        ended = child.wait() => return ended.is_ok_and(|status| status.success()),
        _ = leaving.wait_for(|leaving| *leaving) => drop(lifeline),
    }
    child.wait().await.is_ok_and(|status| status.success())
}
