//! One job that another worker does, as its run's writer sees it.

use super::protocol::{End, Order, SentReport, ToWorker, ToWriter, decode, encode};
use super::{Item, Spread};
use crate::agents::{Agents, RemoteSession};
use crate::blocking::blocking;
use crate::clock;
use crate::error::{Error, SourceError};
use crate::jobs::{JobContext, JobEnd, JobResult, JobSource};
use crate::store::{Ticket, layout};
use hyperchart::log::{Occasion, Seq, Snapshot};
use hyperchart::machine::{Job, JobHistory, Report, WorkSpec};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;

/// A job that has been lost with this many workers in a row may be what ends them.
const MOST_LOSSES: u32 = 5;

/// A job that workers have refused is offered to them again after this long, since the cause may have passed.
const REFUSAL_LASTS: Duration = Duration::from_secs(15);

struct PostedJob<'a> {
    spread: &'a Spread,
    agents: &'a Agents,
    job: &'a Job,
    context: &'a JobContext,
    source: Arc<JobSource>,
    history: JobHistory,
    pinned_by_writer: Seq,
    /// The snapshot before the step, until there is one after it.
    open_step: Option<Snapshot>,
    /// Whether the log has its answer, though its worker has not let go.
    has_answered: bool,
    /// How many messages have gone to its present worker.
    sent: i64,
    session: Option<RemoteSession>,
    /// Why a worker last refused it.
    refusal: Option<String>,
}

/// Has a worker do `job`, which is one of `item`. `None` if it must be done here.
pub(in crate::engine) async fn perform(
    spread: &Spread,
    agents: &Agents,
    item: &mut Item,
    job: &Job,
    context: &JobContext,
) -> JobResult<Option<JobEnd>> {
    let is_portable = matches!(job.work, WorkSpec::Agent { .. } | WorkSpec::Script { .. } | WorkSpec::Function { .. });
    let (Some(source), true) = (context.source.clone(), is_portable && !item.stays) else {
        if !job.artifacts.is_empty() {
            item.pinned_by_writer = job.attempt;
        }
        if item.slot.is_some() {
            spread.pause(context.branch(), &job.checkout());
        }
        return Ok(None);
    };
    if !context.send_checkout_away(job).await? {
        item.stays = true;
        return Ok(None);
    }
    let slot = match item.slot {
        Some(slot) => slot,
        None => *item.slot.insert(free_slot(spread, &source).await?),
    };
    let history = source.history.clone();
    let mut posted = PostedJob {
        spread,
        agents,
        job,
        context,
        source,
        history,
        pinned_by_writer: item.pinned_by_writer,
        open_step: None,
        has_answered: false,
        sent: 0,
        session: None,
        refusal: None,
    };
    let mut losses = 0;
    while !context.cancellation.is_cancelled() && !posted.has_answered {
        let end = posted.post(slot).await?;
        posted.session = None;
        posted.close_step().await?;
        match end {
            Some(End::Report(report, ago)) => {
                context.note_end(clock::now().saturating_sub(ago));
                return Ok(Some(JobEnd::Report(report.checked(job)?)));
            }
            Some(End::Silent) if context.cancellation.is_cancelled() || posted.has_answered => break,
            Some(End::HandedBack) => {}
            Some(End::Silent) | None => losses += 1,
        }
        if losses == MOST_LOSSES {
            context.host.stop_run(format!(
                "{MOST_LOSSES} workers in a row crashed or froze while they had `{}`, which may be the cause",
                job.state
            ));
            context.cancellation.cancelled().await;
        }
    }
    Ok(Some(JobEnd::Silent))
}

/// A number that no other live checkout of the run has, on any machine.
async fn free_slot(spread: &Spread, source: &JobSource) -> JobResult<u32> {
    let run = source.branch.run().clone();
    if spread.table().free_slots.is_none() {
        let reserved = run.clone();
        let reserved = blocking(move || reserved.reserved_slots()).await.map_err(Error::from)?;
        spread.table().free_slots.get_or_insert(reserved);
    }
    let free = spread.table().free_slots.as_mut().and_then(Vec::pop);
    match free {
        Some(slot) => Ok(slot),
        None => Ok(blocking(move || run.reserve_slot()).await.map_err(Error::from)?),
    }
}

/// Above any run's key, since notifications name both.
fn new_ticket() -> Ticket {
    (RandomState::new().hash_one(()) >> 1 | 1 << 62).cast_signed()
}

impl PostedJob<'_> {
    async fn order(&self, slot: u32) -> JobResult<Vec<u8>> {
        let (branch, checkout) = (&self.source.branch, self.job.checkout());
        let mut spec = self.job.spec.clone();
        // Git may ignore these, and the step that made them may have run elsewhere.
        spec.needs.extend(self.job.claim.iter().flat_map(|claim| claim.artifacts.clone()));
        if let WorkSpec::Agent { session, .. } = &mut spec.work
            && branch.has_lost_step(&checkout, self.job.invoke)
        {
            // That conversation tells of edits which no snapshot has.
            *session = None;
        }
        let run = branch.run().clone();
        let order = Order {
            spec,
            history: self.history.clone(),
            exports: self.source.exports.clone(),
            checkout: branch.state(&checkout).ok_or(Error::from(SourceError::Cancelled))?,
            pins: self.source.pins.clone(),
            pinned_by_writer: self.pinned_by_writer,
            slot,
            project: blocking(move || run.project_key()).await.map_err(Error::from)?,
            project_dir: self.context.resources.project_dir.to_string_lossy().into_owned().into(),
            spent_usd: self.agents.spent_usd(),
        };
        Ok(encode(&order, self.context.run_dir())?)
    }

    /// Posts the job, and stands in for it until its worker has let go. `None` if that worker was lost.
    async fn post(&mut self, slot: u32) -> JobResult<Option<End>> {
        let (spread, context) = (self.spread, self.context);
        let (ticket, order) = (new_ticket(), self.order(slot).await?);
        let (taker, mut all_news) = mpsc::unbounded_channel();
        {
            let mut table = spread.table();
            if !table.is_broken {
                table.posted.insert(ticket, (0, taker));
            } else {
                drop(taker);
            }
        }
        let (branch, name) = (context.branch().clone(), layout::item(context.branch(), &self.job.checkout()));
        spread.ask(move |queue| queue.post(&branch, &name, ticket, &order)).await.map_err(Error::from)?;

        self.sent = 0;
        let (mut is_cancelled, mut refused_at, mut failure) = (false, None, None);
        loop {
            tokio::select! {
                () = context.cancellation.cancelled(), if !is_cancelled => {
                    is_cancelled = true;
                    if spread.ask(move |queue| queue.unpost(ticket)).await.map_err(Error::from)? {
                        return Ok(Some(End::Silent));
                    }
                    self.send(ticket, &ToWorker::Cancel).await?;
                }
                Some(text) = RemoteSession::next_steer(&mut self.session) => {
                    self.send(ticket, &ToWorker::Steer(text)).await?;
                }
                news = all_news.recv() => {
                    let news = news.ok_or_else(|| Error::from(spread.failure()))?;
                    let mut end = None;
                    for bytes in &news.messages {
                        match self.take(ticket, bytes).await {
                            Ok(said) => end = said,
                            // The job is ended first, so that it does not outlive its run.
                            Err(error) => {
                                failure.get_or_insert(error);
                                context.cancellation.cancel();
                            }
                        }
                    }
                    if news.is_let_go {
                        return failure.map_or(Ok(end), Err);
                    }
                    let Some(refusal) = news.refusal else { continue };
                    // A worker may have had the job, only to refuse it, when it was to be taken back.
                    let take_back = is_cancelled || refused_at.get_or_insert_with(Instant::now).elapsed() > REFUSAL_LASTS;
                    if take_back && spread.ask(move |queue| queue.unpost(ticket)).await.map_err(Error::from)? {
                        return Ok(Some(End::HandedBack));
                    }
                    if self.refusal.replace(refusal.clone()).as_ref() != Some(&refusal) {
                        context.warn(self.job, refusal);
                    }
                }
            }
        }
    }

    async fn send(&mut self, ticket: Ticket, message: &ToWorker) -> JobResult<()> {
        self.sent += 1;
        let (number, bytes) = (self.sent, encode(message, self.context.run_dir())?);
        Ok(self.spread.ask(move |queue| queue.send(ticket, number, &bytes)).await.map_err(Error::from)?)
    }

    /// Acts on one batch of messages, and gives the job's end if that is among them.
    async fn take(&mut self, ticket: Ticket, bytes: &[u8]) -> JobResult<Option<End>> {
        let (job, context) = (self.job, self.context);
        for message in decode::<Vec<ToWriter>>(bytes, context.run_dir())? {
            match message {
                ToWriter::Snapshot(snapshot) => self.record(*snapshot).await?,
                ToWriter::Sync(report) => {
                    let is_in_log = self.sync(report).await?;
                    self.send(ticket, &ToWorker::Synced { is_in_log, spent_usd: self.agents.spent_usd() }).await?;
                }
                ToWriter::Warning(text) => context.warn(job, text),
                ToWriter::StopRun(reason) => {
                    context.host.stop_run(reason);
                    context.cancellation.cancelled().await;
                }
                ToWriter::Progress(progress) => self.agents.show_remote(&mut self.session, *progress),
                ToWriter::End(end) => return Ok(Some(end)),
            }
        }
        Ok(None)
    }

    async fn sync(&mut self, report: Option<SentReport>) -> JobResult<bool> {
        let Some(report) = report else { return Ok(self.context.host.sync().await) };
        let report = report.checked(self.job)?;
        match &report {
            Report::Usage(usage) => self.agents.spend(usage.cost_usd),
            Report::Session(_) => {}
            _ => self.has_answered = true,
        }
        Ok(self.context.report(report).await.is_ok())
    }

    async fn record(&mut self, snapshot: Snapshot) -> JobResult<()> {
        if snapshot.checkout != self.job.checkout() {
            return Ok(());
        }
        match snapshot.when {
            Occasion::Before => {
                // An attempt that has started once goes on from its last snapshot.
                self.history.start_over_from = None;
                self.history.first_visit.get_or_insert_with(|| snapshot.id.clone());
                self.open_step = Some(snapshot.clone());
            }
            Occasion::After => self.open_step = None,
            _ => {}
        }
        self.context.adopt_snapshot(self.job, snapshot).await
    }

    /// Records that a step whose worker was lost has changed nothing.
    async fn close_step(&mut self) -> JobResult<()> {
        let Some(Snapshot { id, checkout, state, invoke, .. }) = self.open_step.take() else { return Ok(()) };
        let before = Some(id.clone());
        self.record(Snapshot { when: Occasion::After, id, checkout, state, invoke, before, ..Snapshot::default() })
            .await
    }
}
