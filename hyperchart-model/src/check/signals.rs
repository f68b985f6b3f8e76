//! Signals, and the states that take and send them.

use super::actors::NAME_RULE;
use super::states::{FAILED, is_identifier};
use super::{Checker, Code, listed};
use crate::chart::*;

impl Checker<'_> {
    pub(super) fn check_signals(&self) {
        let chart = self.chart;
        let mistakes_before = self.found.borrow().len();
        for (id, node) in chart.iter() {
            match &node.kind {
                NodeKind::Action(action) => match &action.task.work {
                    Work::Wait(wait) => self.check_wait(id, action, wait),
                    // The events of a `match` are its enum's, whatever else has their names.
                    _ if matches!(action.task.reply, Reply::Event(_)) => {}
                    _ => self.refuse_signal_events(id),
                },
                NodeKind::SendSignal(send) => self.check_send_signal(id, send),
                _ => {}
            }
        }
        // After such a mistake, a signal may only seem to be unused.
        let is_use_known = self.found.borrow().len() == mistakes_before;
        for SignalDeclaration { name, mark, .. } in &chart.signals {
            let takes_it = |(id, _)| chart.signal_transitions(id).any(|on| on.event == *name);
            if !is_identifier(name) || name == FAILED {
                self.report(Code::InvalidSignal, *mark, format!("`{name}` cannot name a signal; {NAME_RULE}"));
            } else if is_use_known && !chart.iter().any(takes_it) {
                let fix = format!("add `on {name} => …` to a `wait` or a container, or remove it");
                self.report(Code::UnusedSignal, *mark, format!("no state takes the signal `{name}`; {fix}"));
            }
        }
    }

    /// The signal called `name`, or a report that there is none.
    fn declared_signal(&self, name: &str, mark: Mark) -> Option<&SignalDeclaration> {
        let signal = self.chart.signal(name);
        if signal.is_none() {
            let known = || self.chart.signals.iter().map(|signal| signal.name.as_str());
            let mut fix = self.hint(name, known());
            if fix.is_empty() {
                let others = if known().next().is_some() { format!(", beside {}", listed(known())) } else { "".into() };
                fix = format!("; declare it in the chart, as `signal {name};`{others}");
            }
            self.bend(Code::UnknownSignal, mark, format!("the chart has no signal `{name}`{fix}"));
        }
        signal
    }

    fn check_wait(&self, id: NodeId, action: &Action, wait: &Wait) {
        let node = &self.chart[id];
        for on in node.on.iter().filter(|on| on.condition.is_none()) {
            self.declared_signal(&on.event, on.mark);
        }
        let problem = if wait.subject.is_some() && node.on.is_empty() {
            "takes no signal, so it has no use for a subject; add `on SIGNAL => …`, or remove `for`"
        } else if !action.guards.is_empty() || action.retry.is_some() || !action.task.artifacts.is_empty() {
            "does no work, so it has no guard, `retry` or artifact; remove that"
        } else if !matches!(action.task.reply, Reply::Any) {
            "has no reply; a signal's payload is `event` in its transition"
        } else {
            return;
        };
        self.report(Code::InvalidWait, node.mark, format!("{} {problem}", self.declared(id)));
    }

    fn refuse_signal_events(&self, id: NodeId) {
        for on in self.chart[id].on.iter().filter(|on| self.chart.signal(&on.event).is_some()) {
            let message = format!(
                "`{}` is a signal, which only a `wait` or a container takes; \
                 put {} in a compound that has this `on`, or rename the event",
                on.event,
                self.declared(id),
            );
            self.report(Code::InvalidSignal, on.mark, message);
        }
    }

    fn check_send_signal(&self, id: NodeId, send: &SendSignal) {
        let mark = self.chart[id].mark;
        let Some(signal) = self.declared_signal(&send.signal, mark) else { return };
        let name = &signal.name;
        let message = match (&signal.payload, &send.payload) {
            (Some(_), None) => format!("`{name}` carries a value; write `chart.{name}(…)`"),
            (None, Some(_)) => format!("`{name}` carries no value; remove it, or declare `signal {name}(Type);`"),
            _ => return,
        };
        self.report(Code::InvalidSignal, mark, message);
    }

    /// Whether only the outside world can make `node` take `transition`, so that a loop through it is in its hands.
    pub(super) fn awaits_outside(&self, node: NodeId, transition: &Transition) -> bool {
        let sends_it = |node: &Node| matches!(&node.kind, NodeKind::SendSignal(it) if it.signal == transition.event);
        self.chart.is_signal_transition(node, transition) && !self.chart.nodes.iter().any(sends_it)
    }
}
