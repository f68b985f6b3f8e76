//! Conditions, and a script's `exit` arms.

use super::{Checker, Code};
use crate::chart::*;
use std::collections::HashMap;

impl Checker<'_> {
    /// Each event's last arm has no condition, and every other has one.
    pub(super) fn check_arms(&self, node: &Node) {
        let arms = || node.edges().filter_map(|(trigger, _)| trigger.transition());
        let mut last_arms: HashMap<&str, &Transition> = HashMap::new();
        for arm in arms() {
            let last = last_arms.entry(&arm.event).or_insert(arm);
            if last.condition.is_some() {
                *last = arm;
            } else if !std::ptr::eq(*last, arm) {
                let message = format!(
                    "an earlier arm takes every `{}`, so this one is never tried; put the arm with no `if` last",
                    arm.event
                );
                self.bend(Code::InvalidCondition, arm.mark, message);
            }
        }
        for arm in arms().filter(|&arm| arm.condition.is_some() && std::ptr::eq(last_arms[arm.event.as_str()], arm)) {
            let message = format!(
                "`{}` leads nowhere when this condition is false; add an arm for it with no `if` after this one",
                arm.event
            );
            self.bend(Code::InvalidCondition, arm.mark, message);
        }
    }

    pub(super) fn check_exits(&self, id: NodeId, action: &Action) {
        let Some(first) = action.exits.first() else { return };
        let declared = self.declared(id);
        if action.task.work.kind() != ActionKind::Script {
            return self.report(Code::InvalidExit, first.mark, format!("{declared} has no status; only a script does"));
        }
        for exit in &action.exits {
            let status = exit.event.strip_prefix(EXIT).unwrap_or_default();
            match status.parse::<u8>().ok().filter(|number| number.to_string() == status) {
                Some(0) => {
                    self.report(Code::InvalidExit, exit.mark, "status 0 is success, which takes an `on` transition");
                }
                None if status != ANY_STATUS => {
                    self.report(Code::InvalidExit, exit.mark, "a status is a number from 1 to 255, or `_` for any");
                }
                _ => {}
            }
        }
        if self.chart.handlers(id).next().is_none() {
            let message = format!("{declared} leads nowhere when it succeeds; add `on DONE => …`");
            self.bend(Code::InvalidExit, self.chart[id].mark, message);
        }
    }
}
