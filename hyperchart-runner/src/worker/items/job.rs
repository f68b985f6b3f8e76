//! One job of an item, from its claim until the worker lets go of it.

use super::bench::{Bench, Benches, SharedBench};
use crate::agents::SessionProgress;
use crate::blocking::blocking;
use crate::engine::protocol::{End, Order, ToWorker, ToWriter, decode, encode};
use crate::engine::{perform_here, without_secrets};
use crate::error::{Error, Result};
use crate::events::RunEvent;
use crate::jobs::{JobContext, JobEnd, JobError, JobHost, JobSource, Reporting};
use crate::secrets::Secrets;
use crate::store::StoreError;
use crate::store::postgres::ItemClaim;
use crate::{clock, platform};
use hyperchart::log::{Seq, Snapshot};
use hyperchart::machine::{Job, JobId, Report};
use hyperchart::model::Cancellation;
use hyperchart::model::value::ValueError;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};

/// How often an agent's progress is passed on, and messages are asked for without a notification.
const PERIOD: Duration = Duration::from_millis(500);

/// A message for the run's writer, with whoever waits for its answer.
type Outgoing = (ToWriter, Option<oneshot::Sender<bool>>);

/// The run's writer, as the job sees it.
struct RemoteHost {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    /// This machine's, which the writer does not know.
    secrets: Arc<Secrets>,
}

impl RemoteHost {
    fn tell(&self, message: ToWriter) {
        _ = self.outgoing.send((message, None));
    }

    fn ask(&self, report: Option<Report>) -> Reporting {
        let (answer, answered) = oneshot::channel();
        let report = report.map(|report| without_secrets(report, &self.secrets).into());
        _ = self.outgoing.send((ToWriter::Sync(report), Some(answer)));
        Box::pin(async { answered.await.unwrap_or(false) })
    }
}

impl JobHost for RemoteHost {
    fn report(&self, _: JobId, report: Report) -> Reporting {
        self.ask(Some(report))
    }

    fn record_snapshot(&self, snapshot: Snapshot) {
        self.tell(ToWriter::Snapshot(Box::new(snapshot)));
    }

    fn sync(&self) -> Reporting {
        self.ask(None)
    }

    fn announce(&self, event: RunEvent) {
        if let RunEvent::Warning { text, .. } = event {
            self.tell(ToWriter::Warning(text));
        }
    }

    fn stop_run(&self, reason: String) {
        self.tell(ToWriter::StopRun(self.secrets.hide(reason)));
    }
}

pub(super) async fn work(benches: Arc<Benches>, claim: ItemClaim) {
    let claim = Arc::new(claim);
    let say = |what: String| benches.context.say(&format!("{} {}: {what}", claim.chart, claim.run_id));
    let (order, job, shared) = match read_order(&benches, &claim).await {
        Ok(read) => read,
        // The job is freed with the next look for jobs, and posted again.
        Err(error @ Error::Store(StoreError::Lapsed(_))) => {
            say(format!("put off an item: {error}"));
            return tokio::time::sleep(super::RETRY_PAUSE).await;
        }
        Err(error) => {
            say(format!("left its items to other workers: {error}"));
            let reason = format!("a worker on {} cannot do the run's items: {error}", platform::host_name());
            let claim = claim.clone();
            return blocking(move || _ = claim.refuse(&reason)).await;
        }
    };
    let Some(bench) = shared.get() else { return };
    let (sender, outgoing) = mpsc::unbounded_channel();
    let host = Arc::new(RemoteHost { outgoing: sender, secrets: bench.resources.secrets.clone() });
    let mut link = Link {
        claim: claim.clone(),
        run_dir: bench.run.dir().into(),
        invoke: job.invoke,
        cancellation: Cancellation::default(),
        outgoing,
        unanswered: VecDeque::new(),
        sent: 0,
        received: 0,
        shown: bench.agents.progress_of(job.invoke),
    };

    let state = job.state.clone();
    let mut leaving = benches.context.leaving.subscribe();
    let cancellation = link.cancellation.clone();
    let mut task = tokio::spawn(perform(shared.clone(), order, job, host, cancellation.clone()));
    let (mut is_handed_back, mut is_cut_off) = (false, false);
    let mut ticks = tokio::time::interval(PERIOD);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let end = loop {
        let exchanged = tokio::select! {
            end = &mut task => break end.unwrap_or(End::Silent),
            () = async { _ = leaving.wait_for(|leaving| *leaving).await }, if !is_handed_back => {
                is_handed_back = true;
                cancellation.cancel();
                continue;
            }
            Some(first) = link.outgoing.recv(), if !is_cut_off => link.send(vec![first]).await,
            () = claim.wakeup.notified(), if !is_cut_off => link.receive(bench).await,
            _ = ticks.tick(), if !is_cut_off => link.tick(bench).await,
        };
        if let Err(error) = exchanged {
            say(format!("ended `{state}`: {error}"));
            is_cut_off = true;
            link.cut();
        }
    };

    let end = if is_handed_back && matches!(end, End::Silent) { End::HandedBack } else { end };
    let last: Vec<_> = link.progress(bench).into_iter().chain([ToWriter::End(end)]).collect();
    // The item's next job may come from another writer, and need the directory.
    drop(shared);
    // If this fails, the job is freed with the next look for jobs, or else with the lease.
    _ = link.finish(last, is_cut_off).await;
}

async fn read_order(benches: &Arc<Benches>, claim: &Arc<ItemClaim>) -> Result<(Order, Job, SharedBench)> {
    let shared = benches.for_claim(claim).await?;
    let bench = shared.get().ok_or(Error::Over)?;
    let order: Order = decode(&claim.job, bench.run.dir())?;
    let job = Job::from_spec(order.spec.clone(), &bench.program);
    let job = job.ok_or_else(|| Error::invalid("the job")(ValueError::new("it is of another chart")))?;
    Ok((order, job, shared))
}

/// Does the job in its checkout.
async fn perform(
    shared: SharedBench,
    order: Order,
    job: Job,
    host: Arc<RemoteHost>,
    cancellation: Cancellation,
) -> End {
    let Some(bench) = shared.get() else { return End::Silent };
    bench.agents.note_spent(order.spent_usd);
    let (history, exports, pins) = (order.history.clone(), order.exports.clone(), order.pins.clone());
    let source = JobSource::for_item(bench.source.clone(), history, exports, pins, order.slot);
    let order = Arc::new(order);
    let ended_at = Arc::new(OnceLock::new());
    let mut context = JobContext {
        host: host.clone(),
        resources: bench.resources.clone(),
        workspace: bench.workspace.clone(),
        job: job.id,
        cancellation: cancellation.clone(),
        ended_at: Some(ended_at.clone()),
        files: None,
        source: Some(Arc::new(source)),
    };

    let result: Result<_, JobError> = async {
        let (taker, taken) = (shared.clone(), order.clone());
        let lease = blocking(move || taker.get().ok_or(Error::Over)?.take_checkout(&taken)).await?;
        let done = perform_here(&bench.agents, None, bench.run.store(), &job, &mut context).await;
        let done = context.leave_checkout(&job).await.and(done);
        let is_in_order = matches!(done, Ok(_) | Err(JobError::Failed(_)));
        let leaver = shared.clone();
        blocking(move || leaver.get().ok_or(Error::Over)?.leave_checkout(lease, &order, is_in_order)).await?;
        done
    }
    .await;

    let report = match result {
        Err(JobError::Storage(Error::Store(StoreError::Lapsed(_)))) => return End::Silent,
        Err(JobError::Storage(error)) => {
            host.stop_run(format!("on {}: {error}", platform::host_name()));
            return End::Silent;
        }
        // What an action says on being told to stop is not its answer.
        _ if cancellation.is_cancelled() => return End::Silent,
        Ok(JobEnd::Report(report)) => report,
        Err(JobError::Failed(error)) => Report::Failed(error),
        Ok(_) | Err(JobError::Cancelled) => return End::Silent,
    };
    let ago = ended_at.get().map_or(0, |at| clock::now().saturating_sub(*at));
    End::Report(without_secrets(report, &host.secrets).into(), ago)
}

/// The job's messages, to and from the run's writer.
struct Link {
    claim: Arc<ItemClaim>,
    run_dir: PathBuf,
    invoke: Seq,
    cancellation: Cancellation,
    outgoing: mpsc::UnboundedReceiver<Outgoing>,
    unanswered: VecDeque<oneshot::Sender<bool>>,
    sent: i64,
    received: i64,
    /// Its agent's progress, as the writer last heard it.
    shown: Option<SessionProgress>,
}

impl Link {
    /// Numbers and encodes one batch: `first`, all that the job has said since, and `last`.
    fn batch(&mut self, mut first: Vec<Outgoing>, last: Vec<ToWriter>) -> Result<(i64, Vec<u8>)> {
        first.extend(std::iter::from_fn(|| self.outgoing.try_recv().ok()));
        let (mut messages, answers): (Vec<_>, Vec<_>) = first.into_iter().unzip();
        self.unanswered.extend(answers.into_iter().flatten());
        messages.extend(last);
        self.sent += 1;
        Ok((self.sent, encode(&messages, &self.run_dir)?))
    }

    async fn send(&mut self, first: Vec<Outgoing>) -> Result<()> {
        let ((number, bytes), claim) = (self.batch(first, Vec::new())?, self.claim.clone());
        Ok(blocking(move || claim.send(number, &bytes)).await?)
    }

    async fn finish(mut self, last: Vec<ToWriter>, is_cut_off: bool) -> Result<()> {
        // After a message that may have been lost, no answer counts.
        let last = if is_cut_off { vec![ToWriter::End(End::Silent)] } else { last };
        let (number, bytes) = self.batch(Vec::new(), last)?;
        Ok(blocking(move || self.claim.finish(number, &bytes)).await?)
    }

    async fn receive(&mut self, bench: &Bench) -> Result<()> {
        let (claim, count) = (self.claim.clone(), self.received);
        for bytes in blocking(move || claim.receive(count)).await?.ok_or(Error::Over)? {
            self.received += 1;
            match decode(&bytes, &self.run_dir)? {
                ToWorker::Synced { is_in_log, spent_usd } => {
                    bench.agents.note_spent(spent_usd);
                    _ = self.unanswered.pop_front().map(|answer| answer.send(is_in_log));
                }
                ToWorker::Steer(text) => {
                    if !bench.agents.pass_steering(self.invoke, text) {
                        let warning = ToWriter::Warning("the agent ended before a message reached it".into());
                        self.send(vec![(warning, None)]).await?;
                    }
                }
                ToWorker::Cancel => self.cancellation.cancel(),
            }
        }
        Ok(())
    }

    /// The agent's progress, if that has changed.
    fn progress(&mut self, bench: &Bench) -> Option<ToWriter> {
        let now = bench.agents.progress_of(self.invoke).filter(|now| self.shown.as_ref() != Some(now))?;
        self.shown = Some(now.clone());
        Some(ToWriter::Progress(Box::new(now)))
    }

    async fn tick(&mut self, bench: &Bench) -> Result<()> {
        if let Some(progress) = self.progress(bench) {
            self.send(vec![(progress, None)]).await?;
        }
        self.receive(bench).await
    }

    /// Ends the job, whose writer can no longer be reached.
    fn cut(&mut self) {
        self.cancellation.cancel();
        self.outgoing.close();
        while self.outgoing.try_recv().is_ok() {}
        self.unanswered.clear();
    }
}
