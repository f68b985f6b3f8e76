//! Signals from outside a run, and the states that wait for them or send them.

use super::{Chart, Expr, Mark, Node, NodeId, NodeKind, Target, Transition, Type, Work};
use crate::Str;

/// A signal that a chart takes: `signal CI(Report);`.
#[derive(Clone, Debug)]
pub struct SignalDeclaration {
    /// What it is sent as.
    pub name: Str,
    /// The author's description; may be empty.
    pub doc: Str,
    /// The type of its payload; absent if it carries none.
    pub payload: Option<Type>,
    /// Where its name was written.
    pub mark: Mark,
}

/// A `wait` state's work, which is to do nothing until one of its signals or its deadline comes.
#[derive(Clone, Debug)]
pub struct Wait {
    /// `for:`, the only subject that it takes signals for.
    pub subject: Option<Expr>,
}

/// A state that sends a signal to its own run: `send tell = chart.NAME(value) => next;`.
#[derive(Clone, Debug)]
pub struct SendSignal {
    /// The signal's name.
    pub signal: Str,
    /// Its payload, if it carries one.
    pub payload: Option<Expr>,
    /// Its subject, if it has one.
    pub subject: Option<Expr>,
    /// Where it leads.
    pub done: Target,
}

impl Node {
    /// The wait, if this is a `wait` state.
    pub fn wait(&self) -> Option<&Wait> {
        if let Work::Wait(wait) = &self.action()?.task.work { Some(wait) } else { None }
    }

    /// Whether it is a compound, a region, a parallel or a map.
    pub fn is_container(&self) -> bool {
        matches!(
            self.kind,
            NodeKind::Compound { .. } | NodeKind::Region { .. } | NodeKind::Parallel { .. } | NodeKind::Map(_)
        )
    }
}

impl Chart {
    /// The signal called `name`.
    pub fn signal(&self, name: &str) -> Option<&SignalDeclaration> {
        self.signals.iter().find(|signal| signal.name == name)
    }

    /// Whether `transition`, which `node` declares, is taken by a signal and not by an action's event.
    pub fn is_signal_transition(&self, node: NodeId, transition: &Transition) -> bool {
        self[node].wait().is_some() || self[node].is_container() && self.signal(&transition.event).is_some()
    }

    /// The transitions of `node` that signals take.
    pub fn signal_transitions(&self, node: NodeId) -> impl Iterator<Item = &Transition> {
        self[node].on.iter().filter(move |transition| self.is_signal_transition(node, transition))
    }
}
