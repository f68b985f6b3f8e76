//! Which state of a live machine takes which signal, and when.
//!
//! A signal is handed over only when nothing else is due. By then every `wait` that the last record led to is
//! listening, so a container never takes a signal from a `wait` inside it. Signals go in the order of their arrival.

use super::{Topic, remove_from, topics};
use crate::Str;
use crate::log::{Fact, Millis, Seq, Signal};
use crate::machine::Machine;
use crate::machine::eval::Rendered;
use crate::machine::schedule::{Due, Turn};
use crate::machine::tree::Inst;
use foldhash::HashMap;
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// A state that takes signals. The least has the first claim: a `wait`, or else the innermost container.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Listener {
    /// Absent for a `wait`.
    container_depth: Option<Reverse<usize>>,
    arrival: u64,
    state: Inst,
}

#[derive(Clone, Default)]
pub(in crate::machine) struct Listeners {
    by_topic: HashMap<Topic, BTreeSet<Listener>>,
    /// Each with its subject.
    by_state: HashMap<Inst, (Listener, Option<Str>)>,
    /// Kept signals that may have a listener. It holds the oldest one of each topic that has.
    offered: BTreeSet<Seq>,
    /// Deadlines that have passed, and that wait for the signals which arrived before them.
    held_deadlines: BTreeSet<(Millis, Inst)>,
}

impl Listeners {
    /// Whether [`Machine::deliver_next_signal`] has anything to do.
    pub fn has_work(&self) -> bool {
        !self.offered.is_empty() || !self.held_deadlines.is_empty()
    }
}

impl Machine {
    /// The only subject that `state` takes signals for, if it has one.
    pub(super) fn subject_of(&self, state: Inst) -> Rendered<Option<Str>> {
        let subject = self.node(state).wait().and_then(|wait| wait.subject.as_ref());
        subject.map(|subject| self.scope(state).word(subject).map(Str::from)).transpose()
    }

    /// Has a pending `wait` or an active container take its signals from now on.
    pub(in crate::machine) fn listen(&mut self, state: Inst) -> Rendered<()> {
        let is_container = self.node(state).is_container();
        let listener = Listener {
            container_depth: is_container.then(|| Reverse(self.ancestry(state).count())),
            arrival: self.slot(state).arrival,
            state,
        };
        let subject = self.subject_of(state)?;
        self.stop_listening(state);
        let names = &self.program[state.site].signals;
        let Some(live) = self.live.as_mut().filter(|_| !names.is_empty()) else { return Ok(()) };
        for name in names {
            let topic = Topic { name: name.clone(), subject: subject.clone() };
            live.listeners.offered.extend(self.signals.oldest(&topic));
            live.listeners.by_topic.entry(topic).or_default().insert(listener);
        }
        live.listeners.by_state.insert(state, (listener, subject));
        Ok(())
    }

    #[inline]
    pub(in crate::machine) fn stop_listening(&mut self, state: Inst) {
        let Some(live) = self.live.as_mut().filter(|live| !live.listeners.by_state.is_empty()) else { return };
        let Some((listener, subject)) = live.listeners.by_state.remove(&state) else { return };
        for name in &self.program[state.site].signals {
            let topic = Topic { name: name.clone(), subject: subject.clone() };
            remove_from(&mut live.listeners.by_topic, topic, &listener);
        }
    }

    /// Offers the oldest kept signal of each topic that `signal` belongs to, where a state listens to that topic.
    pub(super) fn offer_oldest_like(&mut self, signal: &Signal) {
        let Some(live) = &mut self.live else { return };
        for topic in topics(signal).filter(|topic| live.listeners.by_topic.contains_key(topic)) {
            live.listeners.offered.extend(self.signals.oldest(&topic));
        }
    }

    /// The oldest signal that a state would take now, and that state.
    fn next_delivery(&mut self) -> Option<(&Signal, Inst)> {
        let listeners = &mut self.live.as_mut()?.listeners;
        loop {
            if let Some(signal) = self.signals.by_record.get(listeners.offered.first()?)
                && let Some(listener) = topics(signal).find_map(|topic| listeners.by_topic.get(&topic)?.first())
            {
                return Some((signal, listener.state));
            }
            listeners.offered.pop_first();
        }
    }

    /// Puts off a deadline that has passed if a signal which arrived before it is still to be taken, and says so.
    pub(in crate::machine) fn hold_deadline(&mut self, state: Inst, deadline: Millis) -> bool {
        let is_held = self.next_delivery().is_some_and(|(signal, _)| signal.arrived_at < deadline);
        if is_held && let Some(live) = &mut self.live {
            live.listeners.held_deadlines.insert((deadline, state));
        }
        is_held
    }

    /// Hands over one signal, or lets go of one held deadline, whichever came first.
    pub(in crate::machine) fn deliver_next_signal(&mut self, turn: &mut Turn) {
        let delivery = self.next_delivery().map(|(signal, taker)| (signal.clone(), taker));
        let Some(live) = &mut self.live else { return };
        if let Some(&(deadline, state)) = live.listeners.held_deadlines.first()
            && delivery.as_ref().is_none_or(|(signal, _)| deadline <= signal.arrived_at)
        {
            live.listeners.held_deadlines.pop_first();
            return self.schedule(Due::Run(state));
        }
        let Some((signal, taker)) = delivery else { return };
        // The host may not have fired the wait's timer yet, but a signal that came after it is still too late.
        let written = if self.deadline(taker).is_some_and(|deadline| deadline <= signal.arrived_at) {
            self.write_about(Some(taker), Fact::TimerFired { action: self.action_uid(taker) }, turn)
        } else {
            self.write(Fact::SignalTaken { state: self.path(taker), name: signal.name, subject: signal.subject }, turn)
        };
        if let Err(error) = written {
            self.fail(taker, error.0.into(), turn);
        }
    }

    /// Whether a state of a live machine would take a signal now.
    pub fn awaits_signal(&self) -> bool {
        self.outcome().is_none() && self.live.as_ref().is_some_and(|live| !live.listeners.by_state.is_empty())
    }
}
