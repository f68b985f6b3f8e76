//! Everything that could happen next.

use super::{Sim, sample};
use crate::log::{Event, Seq, Signal, StatePath};
use crate::machine::Job;
use hyperchart_model::chart::exit_event;
use std::time::Duration;

/// One thing that the world does to a run.
#[derive(Clone, Debug, PartialEq)]
pub enum Move {
    /// An action answers.
    Answer(StatePath, Event),
    /// A script exits with a status that its state branches on.
    Exit(StatePath, u8),
    /// The condition that this record decided takes the arm at this place instead.
    Arm(Seq, usize),
    /// An action fails.
    Fail(StatePath),
    /// A guard accepts.
    Accept(StatePath),
    /// A guard rejects.
    Reject(StatePath),
    /// A signal arrives.
    Signal(Signal),
    /// Time passes, up to the next deadline or retry.
    Wait(Duration),
    /// The runner dies just after writing this record, and is resumed.
    Crash(Seq),
}

/// Each of the job's events, with an output made up from its schema.
fn made_up_answers(job: &Job) -> Vec<Event> {
    let answer = |name: crate::Str| {
        let output = job.contract.output_schema(&name).map(|schema| sample::of(&schema));
        Event::new(name, output)
    };
    job.contract.events().into_iter().map(answer).collect()
}

/// One status for each `exit` of the job's state.
fn exit_statuses(job: &Job) -> Vec<u8> {
    let action = job.contract.action();
    let status_for =
        |event| (1..=u8::MAX).find(|status| action.exit_for(&exit_event(status)).map(|it| &it.event) == Some(event));
    action.exits.iter().filter(|exit| exit.condition.is_none()).filter_map(|exit| status_for(&exit.event)).collect()
}

impl<C> Sim<C> {
    /// Every answer, failure, verdict, signal and timer that could come next. Outputs are made up from their schemas.
    pub fn moves(&self) -> Vec<Move> {
        self.moves_with(|_| Vec::new())
    }

    /// `samples` replace the made-up answers of the events that they name.
    pub(super) fn moves_with(&self, samples: impl Fn(&StatePath) -> Vec<Event>) -> Vec<Move> {
        let mut moves = Vec::new();
        for job in &self.jobs {
            let state = || job.state.clone();
            if job.claim.is_some() {
                moves.extend([Move::Accept(state()), Move::Reject(state())]);
                continue;
            }
            let given = samples(&job.state);
            let mut made_up = made_up_answers(job);
            made_up.retain(|event| given.iter().all(|sample| sample.name != event.name));
            moves.extend(given.into_iter().chain(made_up).map(|event| Move::Answer(state(), event)));
            moves.extend(exit_statuses(job).into_iter().map(|status| Move::Exit(state(), status)));
            moves.push(Move::Fail(state()));
        }
        moves.extend(self.signal_moves(samples));
        moves.extend(self.machine.next_wake().map(|wake| Move::Wait(Duration::from_millis(wake - self.now))));
        moves
    }

    /// Makes a move. Typed artifacts that have not been written get made-up content.
    #[track_caller]
    pub fn play(&mut self, next: &Move) -> &mut Self {
        if let Move::Answer(state, _) | Move::Accept(state) = next {
            let job = self.job(state.as_str()).clone();
            self.files.fill(&job);
        }
        match next {
            Move::Answer(state, event) => match self.try_answer(state.as_str(), event.clone()) {
                Ok(()) => self,
                Err(error) => self.stuck(format_args!("`{state}` needs a `sample` that it takes: {error}")),
            },
            Move::Exit(state, status) => self.exit(state.as_str(), *status, "made-up output"),
            Move::Arm(seq, arm) => {
                let Some(other) = self.with_arm(*seq, *arm) else {
                    self.stuck(format_args!("record {seq} is no condition that can take its arm {arm}"))
                };
                *self = other;
                self
            }
            Move::Fail(state) => self.fail(state.as_str(), "a made-up failure"),
            Move::Accept(state) => self.accept(state.as_str()),
            Move::Reject(state) => self.reject(state.as_str(), "a made-up reason"),
            Move::Signal(signal) => self.send(signal.clone()),
            Move::Wait(time) => self.advance(*time),
            Move::Crash(seq) => {
                *self = self.crashed_at(*seq);
                self
            }
        }
    }
}
