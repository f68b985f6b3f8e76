//! Signals: how they are checked, kept and taken.
//!
//! The kept signals follow from the log. Which states are listening is worked out only by a live machine, in
//! [`delivery`]. Both are indexed by [`Topic`], so taking a signal costs the same however many signals or states wait.

mod delivery;
mod view;

pub(super) use delivery::Listeners;
pub use view::{KeptSignal, WaitView};

use super::eval::RenderError;
use super::fold::{Folded, Replayed, refuse, undecodable};
use super::schedule::Turn;
use super::tree::{Activity, Inst};
use super::{Machine, Program};
use crate::limits::{MAX_KEPT_SIGNALS, MAX_SIGNAL_LABEL_BYTES};
use crate::log::{Event, Fact, Seq, Signal, StatePath};
use crate::{Str, Value};
use foldhash::{HashMap, HashSet};
use hyperchart_model::chart::{NodeKind, SignalDeclaration};
use hyperchart_model::check::suggest;
use hyperchart_model::value::ValueError;
use std::collections::{BTreeMap, BTreeSet};

/// What became of a signal that was not refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignalReceipt {
    /// It is among the turn's records.
    Recorded,
    /// The history already has a signal with its id, so nothing was recorded.
    Repeated,
}

/// Why a signal was refused. The run is as it was.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum SignalRefused {
    /// The chart declares no such signal.
    #[error("the chart has no signal `{name}`; {hint}")]
    Unknown {
        /// What was given.
        name: Str,
        /// A near name, or the list of names.
        hint: String,
    },
    /// The payload is missing, unwanted, too large or not of the signal's type.
    #[error("the payload of `{name}` does not fit: {error}")]
    BadPayload {
        /// The signal.
        name: Str,
        /// How it does not fit.
        error: ValueError,
    },
    /// The `subject` or the `id` is too long.
    #[error("a signal's {0} may have {MAX_SIGNAL_LABEL_BYTES} bytes; use a shorter one, such as a hash")]
    TooLong(&'static str),
    /// The history has no record yet.
    #[error("the run has not begun; resume it first")]
    NotBegun,
    /// The run has completed or failed.
    #[error("the run has finished, so it takes no more signals")]
    Finished,
    /// As many signals are kept as a run may keep.
    #[error(
        "{MAX_KEPT_SIGNALS} signals already wait for a state to take them; send it again once the run has caught up"
    )]
    Full,
}

/// The signals with one name and, if it is given, one subject.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Topic {
    name: Str,
    subject: Option<Str>,
}

/// The topics that a signal belongs to, the narrower first.
fn topics(signal: &Signal) -> impl Iterator<Item = Topic> {
    let subjects = signal.subject.clone().map(Some).into_iter().chain([None]);
    subjects.map(|subject| Topic { name: signal.name.clone(), subject })
}

/// The signals that have come and that no state has taken.
#[derive(Clone, Default)]
pub(super) struct KeptSignals {
    /// By the record that received them.
    by_record: BTreeMap<Seq, Signal>,
    by_topic: HashMap<Topic, BTreeSet<Seq>>,
    /// Of every signal in the history, taken or not.
    ids: HashSet<Str>,
}

impl KeptSignals {
    fn oldest(&self, topic: &Topic) -> Option<Seq> {
        self.by_topic.get(topic)?.first().copied()
    }

    fn keep(&mut self, received: Seq, signal: Signal) {
        for topic in topics(&signal) {
            self.by_topic.entry(topic).or_default().insert(received);
        }
        self.ids.extend(signal.id.clone());
        self.by_record.insert(received, signal);
    }

    fn remove(&mut self, received: Seq) -> Option<Signal> {
        let signal = self.by_record.remove(&received)?;
        for topic in topics(&signal) {
            remove_from(&mut self.by_topic, topic, &received);
        }
        Some(signal)
    }
}

/// Drops a topic with its last member, since a run can see any number of subjects.
fn remove_from<T: Ord>(sets: &mut HashMap<Topic, BTreeSet<T>>, topic: Topic, member: &T) {
    let Some(set) = sets.get_mut(&topic) else { return };
    set.remove(member);
    if set.is_empty() {
        sets.remove(&topic);
    }
}

impl Program {
    /// The signals that the chart and the charts inside it declare, each name once.
    pub fn signals(&self) -> impl Iterator<Item = &SignalDeclaration> {
        let mut seen = HashSet::default();
        self.signal_declarations().filter(move |signal| seen.insert(&signal.name))
    }

    /// Whether a run of this chart takes any signal.
    pub fn has_signals(&self) -> bool {
        self.signal_declarations().next().is_some()
    }

    /// `signal` as the log would hold it, if its name, payload, subject and id are sound.
    pub fn check_signal(&self, mut signal: Signal) -> Result<Signal, SignalRefused> {
        let mut declarations = self.signal_declarations().filter(|declared| declared.name == signal.name);
        let Some(first) = declarations.next() else { return Err(self.unknown_signal(&signal.name)) };
        for (what, label) in [("subject", &signal.subject), ("id", &signal.id)] {
            if label.as_ref().is_some_and(|label| label.len() > MAX_SIGNAL_LABEL_BYTES) {
                return Err(SignalRefused::TooLong(what));
            }
        }
        let bad_payload = |error| SignalRefused::BadPayload { name: first.name.clone(), error };
        let payload = self.conform_payload(first, signal.payload.as_ref()).map_err(bad_payload)?;
        // The log holds one form of the payload, and a state of any of these charts may take it.
        for other in declarations {
            if self.conform_payload(other, payload.as_ref()).map_err(bad_payload)? != payload {
                let problem = "two charts of this run declare the signal with different types; rename one";
                return Err(bad_payload(ValueError::new(problem)));
            }
        }
        signal.payload = payload;
        Ok(signal)
    }

    fn unknown_signal(&self, name: &Str) -> SignalRefused {
        let names: Vec<_> = self.signals().map(|signal| signal.name.as_str()).collect();
        let hint = match suggest(name, names.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if names.is_empty() => "it takes none".into(),
            None => format!("it takes {}", names.join(", ")),
        };
        SignalRefused::Unknown { name: name.clone(), hint }
    }

    fn conform_payload(
        &self,
        declared: &SignalDeclaration,
        given: Option<&Value>,
    ) -> Result<Option<Value>, ValueError> {
        match (&declared.payload, given) {
            (Some(ty), Some(given)) => self.conform(ty, given).map(Some),
            // An `Option` may be left out.
            (Some(ty), None) => self.conform(ty, &Value::Null).map(Some).map_err(|_| ValueError::new("it is missing")),
            (None, None | Some(Value::Null)) => Ok(None),
            (None, Some(Value::Object(fields))) if fields.is_empty() => Ok(None),
            (None, Some(_)) => Err(ValueError::new("this signal carries none")),
        }
    }
}

impl Machine {
    /// Records a signal from outside, and starts nothing, so the machine need not be live or have the chart's code.
    /// A live one hands the signal to a state at the next [`advance`](Self::advance).
    pub fn receive_signal(&mut self, signal: Signal, turn: &mut Turn) -> Result<SignalReceipt, SignalRefused> {
        if signal.id.as_ref().is_some_and(|id| self.has_received(id)) {
            return Ok(SignalReceipt::Repeated);
        }
        let signal = Box::new(self.check_signal(signal)?);
        self.write(Fact::SignalReceived { signal, sender: None }, turn).expect("a checked signal can be recorded");
        Ok(SignalReceipt::Recorded)
    }

    /// Whether this history has a signal with `id`, taken or not.
    pub fn has_received(&self, id: &str) -> bool {
        self.signals.ids.contains(id)
    }

    /// Like [`Program::check_signal`], and also whether the run can keep the signal now.
    pub fn check_signal(&self, signal: Signal) -> Result<Signal, SignalRefused> {
        let signal = self.program.check_signal(signal)?;
        if self.head.is_none() {
            Err(SignalRefused::NotBegun)
        } else if self.outcome().is_some() {
            Err(SignalRefused::Finished)
        } else if self.signals.by_record.len() >= MAX_KEPT_SIGNALS {
            Err(SignalRefused::Full)
        } else {
            Ok(signal)
        }
    }

    /// Has a `send` state send its signal.
    pub(super) fn write_sent_signal(&mut self, sender: Inst, turn: &mut Turn) -> Replayed<()> {
        let NodeKind::SendSignal(send) = &self.node(sender).kind else { return Ok(()) };
        let mut scope = self.evaluating_scope(sender);
        let signal = Signal {
            name: send.signal.clone(),
            payload: send.payload.as_ref().map(|payload| scope.value(payload)).transpose()?,
            subject: send.subject.as_ref().map(|subject| scope.word(subject)).transpose()?.map(Str::from),
            id: None,
            arrived_at: turn.now,
        };
        let signal = Box::new(self.check_signal(signal).or_else(|refused| refuse(refused.to_string()))?);
        if self.is_spinning(sender) {
            self.stop_spin(sender, None, turn);
            return Ok(());
        }
        self.write(Fact::SignalReceived { signal, sender: Some(self.path(sender)) }, turn)
    }

    pub(super) fn fold_received_signal(&mut self, signal: &Signal, sender: Option<&StatePath>) -> Replayed {
        let program = self.program.clone();
        let Some(declared) = program.signal_declarations().find(|declared| declared.name == signal.name) else {
            return refuse(format!("the chart no longer has the signal `{}`", signal.name));
        };
        let mut signal = signal.clone();
        if let Some(ty) = &declared.payload {
            let payload = self.retyped(ty, &signal.payload.unwrap_or_default());
            signal.payload = Some(payload.map_err(|error| undecodable("the signal's payload", error))?);
        }
        match sender.map(|sender| self.active_leaf(sender)) {
            None => self.cascade.progress += 1,
            Some(None) => return Ok(Folded::Skipped),
            Some(Some(sender)) => match (&program.node(sender.site).kind, &self.slot(sender).activity) {
                (NodeKind::SendSignal(send), Activity::Entered) if send.signal == signal.name => {
                    self.follow(sender, &send.done);
                }
                _ => return refuse(format!("the state no longer sends the signal `{}`", signal.name)),
            },
        }
        self.signals.keep(self.cascade.seq, signal.clone());
        self.offer_oldest_like(&signal);
        Ok(Folded::Applied)
    }

    pub(super) fn fold_taken_signal(&mut self, state: &StatePath, name: &Str, subject: &Option<Str>) -> Replayed {
        let Some(taker) = self.named.get(state).copied().filter(|&taker| self.is_active(taker)) else {
            return Ok(Folded::Skipped);
        };
        let program = self.program.clone();
        let mut transitions = program.chart_of(taker.site).signal_transitions(program.id(taker.site));
        let Some(transition) = transitions.find(|transition| transition.event == *name) else {
            return refuse(format!("the state no longer takes the signal `{name}`"));
        };
        let oldest = self.signals.oldest(&Topic { name: name.clone(), subject: subject.clone() });
        let Some(signal) = oldest.and_then(|received| self.signals.remove(received)) else {
            return refuse(format!("no signal `{name}` is waiting"));
        };
        self.offer_oldest_like(&signal);
        let event = Event::new(signal.name, signal.payload);
        if let Err(error) = self.take_transition(taker, transition, &event) {
            self.fault(taker, RenderError(error.0));
        }
        Ok(Folded::Applied)
    }
}
