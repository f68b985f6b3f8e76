//! Signals, and the states that send them.

use super::value::Slot;
use super::{Graph, Lowerer, Scope};
use crate::syntax::{self, Body, State, word};
use hyperchart_model::chart::*;
use proc_macro2::Ident;

impl<'a> Lowerer<'a> {
    pub(super) fn signals(&mut self) -> List<SignalDeclaration> {
        let signals = &self.chart.body.signals;
        if !self.report.distinct("signal", signals.iter().map(|signal| &signal.name)) {
            self.lose(Graph::Partial);
        }
        let declaration = |signal: &syntax::Signal| SignalDeclaration {
            name: word(&signal.name).into(),
            doc: signal.doc.as_str().into(),
            payload: signal.payload.as_ref().map(|payload| self.rust.stored(payload)),
            mark: self.mark(&signal.name),
        };
        signals.iter().map(declaration).collect()
    }

    pub(super) fn signal_called(&self, name: &Ident) -> Option<&'a syntax::Signal> {
        self.chart.body.signals.iter().find(|signal| word(&signal.name) == word(name))
    }

    /// The `for:` of a `wait` or a `send`.
    pub(super) fn subject(&mut self, id: NodeId, body: &'a Body) -> Option<Expr> {
        body.subject.as_ref().map(|subject| self.text(Scope::at(id), subject))
    }

    /// Whether `post` goes to the run itself. An actor that was placed as `chart` comes first.
    pub(super) fn is_signal_post(&self, id: NodeId, post: &syntax::Post) -> bool {
        post.actor == "chart" && self.recipient(id, &post.actor).is_none()
    }

    pub(super) fn send_signal(&mut self, id: NodeId, state: &'a State, post: &'a syntax::Post) -> SendSignal {
        if post.call {
            self.error(&state.name, "a signal has no reply; write `send` in place of `call`");
        } else if post.batch {
            self.error(&post.message, "signals are sent one at a time; remove the `..`, and send from a `map`");
        }
        let declared = self.signal_called(&post.message).and_then(|signal| signal.payload.as_ref());
        let slot = declared.filter(|_| !post.batch).map(|payload| Slot::of(self, payload));
        SendSignal {
            signal: word(&post.message).into(),
            payload: post.content.as_ref().map(|content| self.value(Scope::at(id), content, slot.as_ref())),
            subject: self.subject(id, &state.body),
            done: self.done(id, state),
        }
    }
}
