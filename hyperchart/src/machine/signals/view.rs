//! The signals that are kept and the states that wait, as plain data.

use crate::Str;
use crate::log::{Millis, Seq, StatePath};
use crate::machine::Machine;
use crate::machine::tree::{Activity, Inst};
use serde::Serialize;

/// A signal that no state has taken yet.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct KeptSignal {
    /// The record that received it, which has its payload.
    pub seq_id: Seq,
    /// Its name.
    pub name: Str,
    /// What it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<Str>,
    /// The id that it was sent with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<Str>,
    /// When it arrived.
    pub arrived_at: Millis,
}

/// A `wait` that has begun, or an active container that takes signals.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct WaitView {
    /// Its instance.
    pub state: StatePath,
    /// The signals that it takes; none if it only lets time pass.
    pub signals: Vec<Str>,
    /// The only subject that it takes them for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<Str>,
    /// When it stops waiting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Millis>,
    /// Whether it is a container, which goes on with its work meanwhile.
    #[serde(rename = "container", skip_serializing_if = "std::ops::Not::not")]
    pub is_container: bool,
}

impl Machine {
    /// The signals that no state has taken yet, oldest first.
    pub fn kept_signals(&self) -> impl ExactSizeIterator<Item = KeptSignal> {
        self.signals.by_record.iter().map(|(&seq_id, signal)| KeptSignal {
            seq_id,
            name: signal.name.clone(),
            subject: signal.subject.clone(),
            id: signal.id.clone(),
            arrived_at: signal.arrived_at,
        })
    }

    /// The states that wait for a signal or for time to pass, in the chart's order. The machine need not be live.
    pub fn waits(&self) -> Vec<WaitView> {
        let mut waits = Vec::new();
        let can_wait = self.program.has_signals() || self.program.has_waits();
        if can_wait && self.outcome().is_none() {
            self.walk_all(&mut |inst| waits.extend(self.wait_view(inst)));
        }
        waits
    }

    fn wait_view(&self, inst: Inst) -> Option<WaitView> {
        let signals = &self.program[inst.site].signals;
        let is_waiting = match self.slot(inst).activity {
            Activity::Pending(_) => self.node(inst).wait().is_some(),
            _ => !signals.is_empty() && !self.is_leaf(inst) && !self.is_body(inst),
        };
        is_waiting.then(|| WaitView {
            state: self.path(inst),
            signals: signals.clone(),
            subject: self.subject_of(inst).ok().flatten(),
            deadline: self.deadline(inst),
            is_container: self.node(inst).is_container(),
        })
    }
}
