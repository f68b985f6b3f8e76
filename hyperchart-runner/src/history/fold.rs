//! Applies a history to a machine for viewing, and tolerates records that do not fit the chart.

use hyperchart::log::{Fact, Record};
use hyperchart::machine::{Folded, Machine, Program};
use std::sync::Arc;

/// Keeps its own account of a history as it is folded. A history that is folded afresh gets a new one.
pub trait Observer {
    /// One that has seen nothing of a history under `program`.
    fn new(program: &Arc<Program>) -> Self;

    /// Sees the next record, with the state after it unless the record does not fit the chart.
    fn see(&mut self, record: &Record, machine: Option<&Machine>);
}

impl Observer for () {
    fn new(_: &Arc<Program>) {}

    fn see(&mut self, _: &Record, _: Option<&Machine>) {}
}

/// A history under one chart, as far as it fits.
#[derive(Clone)]
pub(crate) struct FoldedHistory<W = ()> {
    pub machine: Machine,
    pub observer: W,
    /// The first record that was skipped or refused.
    pub misfit: Option<String>,
    /// Whether more is amiss than late answers, which TypeScript Hyperchart records for the losers of a race.
    pub has_real_misfit: bool,
    is_broken: bool,
}

impl FoldedHistory {
    pub fn new(program: &Arc<Program>) -> Self {
        Self::observed(program)
    }
}

impl<W: Observer> FoldedHistory<W> {
    pub fn observed(program: &Arc<Program>) -> Self {
        Self {
            machine: Machine::new(program.clone()),
            observer: W::new(program),
            misfit: None,
            has_real_misfit: false,
            is_broken: false,
        }
    }

    pub fn push(&mut self, record: &Record) {
        let fits = !self.is_broken && self.apply(record);
        self.observer.see(record, fits.then_some(&self.machine));
    }

    fn apply(&mut self, record: &Record) -> bool {
        let problem = match self.machine.apply(record) {
            Ok(Folded::Applied) => return true,
            Ok(Folded::Skipped) => "its state was not active".into(),
            Err(error) => {
                self.is_broken = true;
                error.to_string()
            }
        };
        self.has_real_misfit |=
            self.is_broken || !matches!(record.fact, Fact::Completed { .. } | Fact::TimerFired { .. });
        self.misfit.get_or_insert_with(|| format!("record {} does not fit the run's chart: {problem}", record.seq));
        false
    }
}
