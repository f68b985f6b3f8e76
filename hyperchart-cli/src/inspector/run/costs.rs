//! Where a branch's time and money went, by state.

use super::BranchView;
use crate::inspector::error::Result;
use crate::inspector::query::Query;
use hyperchart::log::{Millis, Usage};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// What all the visits to one state of the chart add up to.
#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(in crate::inspector) struct StateCost {
    /// Its template path.
    state: String,
    visits: usize,
    /// How long they have worked, together.
    duration_ms: Millis,
    /// How long they have waited for a person, a signal or a time.
    waited_ms: Millis,
    usage: Usage,
}

impl BranchView {
    /// The states that have been visited, those that took longest first.
    pub(in crate::inspector) fn costs(&mut self, query: &Query) -> Result<Vec<StateCost>> {
        let moment = self.moment(query)?;
        let mut states = BTreeMap::<usize, StateCost>::new();
        for visit in moment.index.visits_until(moment.at) {
            let Some(instance) = visit.instance.filter(|&instance| moment.focus.shows(instance)) else { continue };
            let cost = states.entry(instance.node_number()).or_insert_with_key(|&state| StateCost {
                state: moment.index.tree.states[state].path.clone(),
                ..StateCost::default()
            });
            cost.visits += 1;
            cost.usage += visit.usage_by(moment.at);
            if visit.only_waits() {
                cost.waited_ms += moment.duration(visit);
            } else {
                cost.duration_ms += moment.duration(visit);
            }
        }
        let mut states: Vec<_> = states.into_values().collect();
        states.sort_by_key(|state| Reverse(state.duration_ms));
        Ok(states)
    }
}
