//! A run's place among those that are left to workers.

use super::StoreResult;
use hyperchart::Str;
use hyperchart::log::Millis;

/// What workers are asked to do with a run.
#[derive(Clone, Debug, PartialEq)]
pub struct WorkOrder {
    /// Its chart's id.
    pub chart: Str,
    /// The hash of its `chart.json`, if only a program that was built with the chart can run it.
    pub revision: Option<String>,
    /// The branches to drive.
    pub branches: Vec<Str>,
    /// The branches whose failure is to be cleared first.
    pub retry: Vec<Str>,
}

/// How a run that is left to workers stands.
#[derive(Clone, Debug, PartialEq)]
pub struct Queued {
    /// What they are asked to do.
    pub order: WorkOrder,
    /// Whether there is work to do now.
    pub is_due: bool,
    /// When there will be, unless it waits only for a person.
    pub due_at: Option<Millis>,
    /// Whether any worker that is alive may take it.
    pub has_worker: bool,
    /// Why the last worker that tried could not go on with it.
    pub refusal: Option<String>,
}

/// The way to hand one run to workers, and to take it back.
pub trait Queue {
    /// Has a worker go on with the run, on these branches and any that it was asked for before.
    fn submit(&self, order: &WorkOrder) -> StoreResult<()>;

    /// The same, for a writer that has nothing more to write. Its lock may end with this.
    fn hand_over(&self, order: &WorkOrder) -> StoreResult<()> {
        self.submit(order)
    }

    /// Keeps workers from taking the run again. Says whether they would have.
    fn withdraw(&self) -> StoreResult<bool>;

    /// How the run stands, if it is left to workers.
    fn queued(&self) -> StoreResult<Option<Queued>>;

    /// Wakes the run's writer. A run that is left to workers is looked at again, whatever it waits for.
    fn call(&self) -> StoreResult<()>;
}
