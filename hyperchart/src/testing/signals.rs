//! Sending signals to a run.

use super::{Move, Sim, encoded, sample};
use crate::log::{Event, Signal, StatePath};
use crate::machine::{SignalReceipt, SignalRefused};
use serde::Serialize;

impl<C> Sim<C> {
    /// Sends a signal with no subject. For one that carries no value, `payload` is `()`.
    #[track_caller]
    pub fn signal(&mut self, name: &str, payload: impl Serialize) -> &mut Self {
        self.send(Signal { name: name.into(), payload: Some(encoded(&payload)), ..Signal::default() })
    }

    /// Sends a signal about `subject`, which a `wait` with that `for:` takes.
    #[track_caller]
    pub fn signal_for(&mut self, subject: &str, name: &str, payload: impl Serialize) -> &mut Self {
        let payload = Some(encoded(&payload));
        self.send(Signal { name: name.into(), payload, subject: Some(subject.into()), ..Signal::default() })
    }

    /// Sends any signal, which arrives now, or says why a real run would refuse it.
    pub fn try_signal(&mut self, signal: Signal) -> Result<SignalReceipt, SignalRefused> {
        let signal = Signal { arrived_at: self.now, ..signal };
        self.turn(|machine, turn| machine.receive_signal(signal, turn))
    }

    /// The `wait` states that have begun, sorted.
    pub fn waiting(&self) -> Vec<String> {
        let waits = self.machine.waits().into_iter().filter(|wait| !wait.is_container);
        let mut states: Vec<_> = waits.map(|wait| wait.state.to_string()).collect();
        states.sort_unstable();
        states
    }

    #[track_caller]
    pub(super) fn send(&mut self, signal: Signal) -> &mut Self {
        if let Err(refused) = self.try_signal(signal) {
            self.stuck(format_args!("the signal was refused: {refused}"));
        }
        self
    }

    /// Each signal that a state would take now. `samples` replace the made-up payloads of the signals that they name.
    pub(super) fn signal_moves(&self, samples: impl Fn(&StatePath) -> Vec<Event>) -> Vec<Move> {
        let mut moves = Vec::new();
        for wait in self.machine.waits() {
            let samples = samples(&wait.state);
            for declared in self.machine.program().signals().filter(|it| wait.signals.contains(&it.name)) {
                let given = samples.iter().filter(|sample| sample.name == declared.name);
                let mut payloads: Vec<_> = given.map(|sample| sample.output.clone()).collect();
                if payloads.is_empty() {
                    payloads.push(declared.payload.as_ref().map(|ty| sample::of(&ty.schema())));
                }
                for payload in payloads {
                    let subject = wait.subject.clone();
                    let next =
                        Move::Signal(Signal { name: declared.name.clone(), payload, subject, ..Signal::default() });
                    if !moves.contains(&next) {
                        moves.push(next);
                    }
                }
            }
        }
        moves
    }
}
