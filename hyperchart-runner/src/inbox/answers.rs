//! The files of a gate, which people and other programs may read and write too.
//!
//! The runner posts `request.json`. An answer is left in `resolution.json`. Whoever holds the run's lock checks it,
//! and either journals it or replaces it with `refusal.json`.

use super::Inbox;
use crate::error::{Error, Result};
use crate::events::Gate;
use crate::store::{Durability, layout};
use crate::stored::{JsonDocuments, StoredRun, document};
use hyperchart::log::{Event, Millis, Pins, Seq, present};
use hyperchart::machine::Job;
use hyperchart::{Str, Value};
use serde::{Deserialize, Serialize};

const REQUEST: &str = "request.json";
const RESOLUTION: &str = "resolution.json";
const REFUSAL: &str = "refusal.json";

/// `resolution.json`.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredAnswer {
    pub event: Str,
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    /// What the person edited on another machine than the run's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Pins,
    /// When it was given. Without this, the file's time counts.
    #[serde(default, rename = "answeredAt", skip_serializing_if = "Option::is_none")]
    pub answered_at: Option<Millis>,
}

impl StoredAnswer {
    pub fn event(self) -> Event {
        Event::new(self.event, self.output)
    }
}

#[derive(Serialize, Deserialize)]
struct Refusal {
    reason: String,
}

/// The files of one gate.
pub(crate) struct GateFiles<'a> {
    pub(super) run: &'a StoredRun,
    pub(super) branch: &'a str,
    pub(super) number: Seq,
}

impl Inbox<'_> {
    /// Writes each gate's question.
    pub fn post(&self, gates: &[Gate]) -> Result<()> {
        let request = |gate: &Gate| Ok((layout::interaction(&gate.branch_id, gate.seq_id, REQUEST), document(gate)?));
        Ok(self.run.store.put_all(&gates.iter().map(request).collect::<Result<Vec<_>>>()?)?)
    }

    /// Whether an answer has been left for each of these gates.
    pub fn has_answers(&self, branch: &str, gates: &[Job]) -> Result<Vec<bool>> {
        let names: Vec<_> = gates.iter().map(|job| layout::interaction(branch, job.attempt, RESOLUTION)).collect();
        Ok(self.run.store.holds(&names)?)
    }
}

impl GateFiles<'_> {
    fn name(&self, file: &str) -> String {
        layout::interaction(self.branch, self.number, file)
    }

    /// The question, as it was last posted.
    pub fn question(&self) -> Result<Option<Gate>> {
        self.run.store.read(&self.name(REQUEST))
    }

    /// Leaves an answer, unless the gate has one already. That one is then returned.
    pub fn leave_answer(&self, answer: &StoredAnswer) -> Result<Option<StoredAnswer>> {
        // A file that is no answer would be refused, and must not stand in the way of one that is.
        if matches!(self.run.store.read::<StoredAnswer>(&self.name(RESOLUTION)), Err(Error::Invalid { .. })) {
            self.forget_answer()?;
        }
        if self.run.store.put_new(&self.name(RESOLUTION), &document(answer)?)? { Ok(None) } else { self.answer() }
    }

    pub fn has_answer(&self) -> Result<bool> {
        Ok(self.run.store.size(&self.name(RESOLUTION))?.is_some())
    }

    /// The answer that has been left. An empty file is none, since it may be being written.
    pub fn answer(&self) -> Result<Option<StoredAnswer>> {
        let bytes = self.run.store.get(&self.name(RESOLUTION), 0)?.filter(|bytes| !bytes.is_empty());
        bytes.map(|bytes| self.run.store.parse(RESOLUTION, &bytes)).transpose()
    }

    /// When the answer that has been left was given, if that is known.
    pub fn answered_at(&self) -> Result<Option<Millis>> {
        let stated = self.answer().ok().flatten().and_then(|answer| answer.answered_at);
        Ok(stated.or(self.run.store.written_at(&self.name(RESOLUTION))?))
    }

    /// Replaces the answer with the reason why it is not taken.
    pub fn refuse_answer(&self, reason: String) -> Result<()> {
        self.run.store.write(&self.name(REFUSAL), &Refusal { reason }, Durability::Cached)?;
        self.forget_answer()
    }

    /// Why the last answer was not taken.
    pub fn refusal(&self) -> Result<Option<String>> {
        Ok(self.run.store.read::<Refusal>(&self.name(REFUSAL))?.map(|refusal| refusal.reason))
    }

    /// Drops an answer that the run must not take.
    pub fn forget_answer(&self) -> Result<()> {
        Ok(self.run.store.remove(&self.name(RESOLUTION))?)
    }
}
