//! Races: maps that end with the first item to reach a `final`.

use super::Machine;
use super::eval::RenderError;
use super::tree::{Activity, Inst, Progress};
use crate::log::Failure;

impl Machine {
    /// Whether `inst` is an item of a race.
    pub(super) fn is_racing(&self, inst: Inst) -> bool {
        self.is_body(inst) && self.node(inst).is_race()
    }

    /// Cancels every other item at once, so that none can land a merge while the winner's actors finish.
    pub(super) fn win_race(&mut self, winner: Inst) {
        let Some(race) = self.parent(winner) else { return };
        for loser in self.children(race).filter(|&item| item != winner).collect::<Vec<_>>() {
            self.cancel_item(loser);
        }
        let spawn = self.spawn_mut(race);
        (spawn.winner, spawn.unfinished, spawn.next) = (Some(winner.frame), 1, spawn.items.len());
    }

    /// Takes an item that has failed out of its race, which fails if that was the last.
    pub(super) fn drop_out(&mut self, item: Inst, failure: &Failure) {
        let Some(race) = self.parent(item) else { return };
        self.cancel_item(item);
        self.end_item(item, Progress::DroppedOut);
        if self.spawn_mut(race).unfinished == 0 {
            let (origin, message) = (&failure.origin, failure.message());
            self.lose_race(race, format!("every item of the race failed; the last at `{origin}`: {message}"));
        }
    }

    pub(super) fn lose_race(&mut self, race: Inst, why: String) {
        self.fault(race, RenderError(why));
        self.spawn_mut(race).is_lost = true;
    }

    /// Has `inst` start over if it is a race that no item won.
    pub(super) fn restart_lost_race(&mut self, inst: Inst) {
        let slot = self.slot(inst);
        if matches!(slot.activity, Activity::Faulted(_)) && self.spawn(inst).is_some_and(|spawn| spawn.is_lost) {
            self.slot_mut(inst).activity = Activity::Entered;
        }
    }

    fn cancel_item(&mut self, item: Inst) {
        if self.slot(item).extra().is_some_and(|extra| extra.living_actors > 0) {
            self.abort_actors_under(item);
        }
        self.exit(item);
    }
}
