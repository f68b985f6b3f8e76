//! Words notices, and keeps them in the run until they have been delivered.

use super::{Kind, Notice, OUTBOX, notifier_of};
use crate::error::{NextStep, Result};
use crate::events::Gate;
use crate::secrets::Secrets;
use crate::store::{Durability, layout, safe_dir_name};
use crate::stored::{JsonDocuments, StoredRun};
use crate::{clock, platform, text};
use hyperchart::log::{Failure, Millis, Seq};
use hyperchart::machine::{Machine, Outcome};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::OnceLock;

/// The registry's folder of the runs that have notices to deliver, so that a server or a worker finds them.
pub(crate) const PENDING_RUNS: &str = "notices";

/// Chat services refuse much more than this.
const TEXT_CHARS: usize = 1500;

/// A person is told of an action that is parked for longer than this, at once or in several waits in a row.
const LONG_PARKING: Millis = 5 * 60_000;

/// An action that is parked again this soon after its last wait has been parked all along.
const PARKING_GAP: Millis = 2 * 60_000;

/// An entry of [`PENDING_RUNS`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PendingRun {
    pub run_id: String,
    /// Where the last notice was posted, and when.
    pub host: String,
    pub posted_at: Millis,
    /// The document that holds that notice.
    batch: String,
}

impl PendingRun {
    pub(super) fn entry_name(run: &StoredRun) -> String {
        format!("{PENDING_RUNS}/{}", safe_dir_name(run.id()))
    }
}

/// How long a state has been parked.
#[derive(Serialize, Deserialize)]
struct Parking {
    /// The record that first parked it, and its time.
    first: Seq,
    since: Millis,
    until: Millis,
}

pub(crate) fn has_notices(run: &StoredRun) -> Result<bool> {
    Ok(!run.store.list(OUTBOX)?.is_empty())
}

/// The way to post one run's notices. With no notifier, it does nothing.
pub(crate) struct Outbox {
    run: StoredRun,
    /// The run's own variables, among which there may be secrets.
    variables: BTreeMap<String, String>,
    is_wanted: OnceLock<bool>,
    start_delivery: Option<Box<dyn Fn() + Send + Sync>>,
}

impl Outbox {
    /// `start_delivery` must not block. Without it, nothing is posted.
    pub fn new(
        run: StoredRun,
        variables: BTreeMap<String, String>,
        start_delivery: Option<Box<dyn Fn() + Send + Sync>>,
    ) -> Self {
        Self { run, variables, is_wanted: OnceLock::new(), start_delivery }
    }

    fn is_wanted(&self) -> bool {
        // A setting that cannot be read counts, so that delivery reports it and the notice is not lost.
        let has_notifier = || !matches!(notifier_of(&self.run), Ok(None));
        *self.is_wanted.get_or_init(|| self.start_delivery.is_some() && has_notifier())
    }

    /// Tells of gates that are open.
    pub fn gates(&self, gates: &[Gate]) -> Result<()> {
        let draft = |gate: &Gate| {
            let event = if let [only] = &gate.choices[..] { Some(only.event.clone()) } else { None };
            let (run, branch) = (gate.run_id.clone(), gate.branch_id.clone());
            Draft {
                kind: Kind::Gate,
                branch: gate.branch_id.to_string(),
                seq: gate.seq_id,
                what: format!("asks at `{}`: {}", gate.state, gate.prompt),
                next: match event.filter(|_| gate.choices.iter().all(|choice| choice.schema.is_none())) {
                    Some(event) => NextStep::respond(gate, &event, None),
                    // This shows the command for each answer.
                    None => NextStep::Status { run, branch },
                },
            }
        };
        if self.is_wanted() { self.post(gates.iter().map(draft).collect()) } else { Ok(()) }
    }

    /// Tells that a branch is over, if it is.
    pub fn ended(&self, branch: &str, machine: &Machine) -> Result<()> {
        let Some(outcome) = machine.outcome().filter(|_| self.is_wanted()) else { return Ok(()) };
        let said = machine.notice().and_then(|notice| notice.text).map(|text| format!(": {text}")).unwrap_or_default();
        let (kind, what) = match (outcome, machine.failure()) {
            (Outcome::Complete, _) => (Kind::Complete, format!("is complete{said}")),
            (_, Some(failure)) => (Kind::Failed, format!("failed at `{}`: {}", failure.origin, failure.message())),
            (_, None) => (Kind::Failed, format!("ended in `{}`{said}", machine.active().pop().unwrap_or_default())),
        };
        let next = match outcome {
            Outcome::Complete => NextStep::status(self.run.id(), branch),
            Outcome::Failed => NextStep::after_failure(self.run.id(), branch, machine),
        };
        self.post(vec![Draft { kind, branch: branch.into(), seq: machine.head().unwrap_or(0), what, next }])
    }

    /// Tells that a branch has stopped at record `head`, though no person asked.
    pub fn stopped(&self, branch: &str, head: Option<Seq>, reason: &str) -> Result<()> {
        if !self.is_wanted() {
            return Ok(());
        }
        let (what, next) = (format!("has stopped: {reason}"), NextStep::resume(self.run.id(), branch));
        self.post(vec![Draft { kind: Kind::Stopped, branch: branch.into(), seq: head.unwrap_or(0), what, next }])
    }

    /// Notes that record `seq` has parked an action `until` then, and tells of it if that makes a long wait.
    pub fn parked(&self, branch: &str, seq: Seq, failure: &Failure, until: Millis) -> Result<()> {
        if !self.is_wanted() {
            return Ok(());
        }
        let now = clock::now();
        // The items of a map are parked together, and one notice does for all of them.
        let name = format!("{}/.parked/{}", layout::interactions(branch), safe_dir_name(&failure.origin.template()));
        let earlier = self.run.store.read::<Parking>(&name).ok().flatten();
        let parking = match earlier.filter(|earlier| now <= earlier.until.saturating_add(PARKING_GAP)) {
            Some(earlier) => Parking { until: until.max(earlier.until), ..earlier },
            None => Parking { first: seq, since: now, until },
        };
        self.run.store.write(&name, &parking, Durability::Cached)?;
        if parking.until.saturating_sub(parking.since) <= LONG_PARKING {
            return Ok(());
        }
        let what =
            format!("is parked at `{}` until {}: {}", failure.origin, clock::timestamp(until), failure.message());
        let next = NextStep::status(self.run.id(), branch);
        self.post(vec![Draft { kind: Kind::Parked, branch: branch.into(), seq: parking.first, what, next }])
    }

    fn post(&self, drafts: Vec<Draft>) -> Result<()> {
        let (run, secrets) = (&self.run, Secrets::of_run(&self.variables));
        let chart_id = run.meta()?.chart_id.unwrap_or_default();
        let notice = |Draft { kind, branch, seq, what, next }| {
            let kind_name = hyperchart::Value::encode(&kind).unwrap_or_default().to_text();
            // Hidden before it is cut, which could leave the start of a secret.
            let what = text::printable(&secrets.hide(what)).into_owned();
            Notice {
                id: format!("{}:{branch}:{seq}:{kind_name}", run.id()),
                kind,
                run_id: run.id().into(),
                chart_id: chart_id.clone(),
                branch: branch.into(),
                text: text::shortened(&format!("{chart_id} {what}"), TEXT_CHARS),
                next: format!("hyperchart {next}"),
            }
        };
        let notices: Vec<_> = drafts.into_iter().map(notice).collect();
        let delivered = run.store.holds(&notices.iter().map(Notice::receipt).collect::<Vec<_>>())?;
        let notices: Vec<_> = notices.iter().zip(delivered).filter(|(_, is_delivered)| !is_delivered).collect();
        let Some((first, _)) = notices.first() else { return Ok(()) };

        // The names sort by time, and a batch that is posted again and again is dropped as soon as one is delivered.
        let posted_at = clock::now();
        let batch = format!("{OUTBOX}/{posted_at}-{}.json", safe_dir_name(&first.id));
        let notices: Vec<_> = notices.into_iter().map(|(notice, _)| notice).collect();
        run.store.write(&batch, &notices, Durability::Synced)?;
        // Delivery can do without the entry, which a store with outdated tables cannot keep.
        _ = run.runs.update_entry(&PendingRun::entry_name(run), |entry| {
            let (run_id, host) = (run.id().into(), platform::host_name());
            *entry = Some(PendingRun { run_id, host, posted_at, batch: batch.clone() });
            Ok(())
        });
        if let Some(start_delivery) = &self.start_delivery {
            start_delivery();
        }
        Ok(())
    }
}

/// A notice, less what is the same for all of a run's.
struct Draft {
    kind: Kind,
    branch: String,
    /// The record that it is about.
    seq: Seq,
    /// Goes on from the chart's name.
    what: String,
    next: NextStep,
}
