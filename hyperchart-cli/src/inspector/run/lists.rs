//! The lists that grow with a run, a page at a time: facts, visits, items and branches.

use super::story::{Ending, Visit};
use super::{Look, Moment, Watched, past, required};
use crate::inspector::error::Result;
use crate::inspector::json::{encoded, merged, object};
use crate::label::label;
use hyperchart::Value;
use hyperchart::machine::{ItemView, StateStatus};
use hyperchart::model::chart::ActionKind;
use hyperchart_runner::cli::words::account;
use std::collections::{BTreeMap, HashSet};

/// `{total, rows}`, making only the rows that are asked for.
fn page<T>(look: &Look, all: impl Iterator<Item = T>, mut row: impl FnMut(T) -> Value) -> Value {
    let (wanted, mut rows, mut total) = (look.offset..look.offset.saturating_add(look.limit()), Vec::new(), 0_usize);
    for one in all {
        rows.extend(wanted.contains(&total).then(|| row(one)));
        total += 1;
    }
    object! { "total": total, "rows": rows }
}

impl Watched {
    pub fn facts(&self, look: &Look) -> Result<Value> {
        let story = self.follower.observer();
        let marks = story.marks.iter().skip(look.offset).take(look.limit());
        let rows = marks.clone().zip(past::read(&self.follower, marks.map(|mark| mark.seq))?).map(|(mark, found)| {
            object! {
                "seq": mark.seq,
                "time": mark.time,
                "text": account(&found.record.fact),
                "state": found.record.fact.state(),
                "visit": mark.visit.map(|visit| story.visits[visit].invoke),
            }
        });
        Ok(object! { "total": story.marks.len(), "rows": rows.collect::<Value>() })
    }

    pub fn visits(&mut self, look: &Look) -> Result<Value> {
        let moment = self.moment(look)?;
        let within = look.state.as_deref().map(|path| moment.state(path)).transpose()?;
        let is_wanted = |visit: &&Visit| match visit.instance {
            Some(instance) => {
                moment.focus.shows(instance)
                    && within.is_none_or(|within| {
                        moment.story.tree.ancestry(instance.node_number()).any(|state| state == within)
                    })
            }
            None => within.is_none(),
        };
        Ok(page(look, moment.story.visits_until(moment.at).iter().filter(is_wanted), |visit| moment.row(visit)))
    }

    pub fn items(&mut self, look: &Look) -> Result<Value> {
        let moment = self.moment(look)?;
        let search = look.search.as_deref().map(str::to_lowercase);
        let is_wanted = |(item, status): &(ItemView, &str)| {
            look.status.as_ref().is_none_or(|wanted| wanted == status)
                && search.as_ref().is_none_or(|search| {
                    format!("{} {}", item.key, item.value.to_text()).to_lowercase().contains(search)
                })
        };
        let items = moment.items(moment.state(required(&look.state, "state")?)?).filter(is_wanted);
        Ok(page(look, items, |(item, status)| {
            object! {
                "path": item.path,
                "key": item.key,
                "label": label(item.value),
                "status": status,
                "state": item.state.map(|state| moment.story.tree.states[state.node_number()].path.as_str()),
                "value": look.item.as_ref().filter(|path| *path == item.path.as_str()).map(|_| item.value.clone()),
            }
        }))
    }

    /// Each branch with the one that it was forked from, which is the first to have had its fork's record.
    pub fn branches(&self) -> Result<Value> {
        let (index, branches) = (self.follower.log().index(), self.follower.branches()?);
        let rows = branches.iter().enumerate().map(|(number, branch)| {
            let noted = |key| branch.metadata.as_ref()?.get(key);
            let at = noted("sourceSeqId").and_then(Value::as_u64);
            let holder = || {
                branches[..number].iter().find(|earlier| at.is_some_and(|at| index.in_history(earlier.head_seq_id, at)))
            };
            let source = noted("sourceBranchId").and_then(Value::as_str).or_else(|| Some(holder()?.branch_id.as_str()));
            merged(&encoded(branch), &object! { "source": source, "forkedAt": at })
        });
        Ok(rows.collect())
    }
}

impl Moment<'_> {
    /// A visit, in a line.
    pub(super) fn row(&self, visit: &Visit) -> Value {
        let end = visit.end.as_ref().filter(|end| end.seq <= self.at);
        let status = match (end, self.machine.failure()) {
            (Some(end), _) => end.how.word(),
            (None, Some(failure)) if failure.origin == visit.state => "failed",
            (None, Some(_)) => "stopped",
            (None, None) => {
                self.word(if visit.kind == ActionKind::User { StateStatus::Asking } else { StateStatus::Running })
            }
        };
        object! {
            "visit": visit.invoke,
            "state": &visit.state,
            "label": visit.instance.and_then(|instance| self.machine.item_around(instance)).map(label),
            "kind": visit.kind.name(),
            "number": visit.number,
            "status": status,
            "event": end.and_then(|end| if let Ending::Answered(event) = &end.how { Some(event) } else { None }),
            "startedAt": visit.started,
            "endedAt": end.map(|end| end.time),
            "from": self.story.elapsed(visit.invoke),
            "to": end.map(|end| self.story.elapsed(end.seq)),
        }
    }

    /// A map's items, each with its status. One whose failure was caught outside it still counts as failed.
    fn items(&self, map: usize) -> impl Iterator<Item = (ItemView<'_>, &'static str)> {
        let mut failed = None;
        self.machine.items(map, &self.focus).map(move |item| {
            let has_failed = item.status == StateStatus::Cancelled
                && failed.get_or_insert_with(|| self.failed_scopes()).contains(&item.scope);
            let status = if has_failed { "failed" } else { self.word(item.status) };
            (item, status)
        })
    }

    /// The items whose last visit ended in a caught failure.
    fn failed_scopes(&self) -> HashSet<usize> {
        let mut failed = HashSet::new();
        for visit in self.story.visits_until(self.at) {
            let Some(instance) = visit.instance else { continue };
            match &visit.end {
                Some(end) if end.seq <= self.at && matches!(end.how, Ending::Failed) => failed.insert(instance.scope()),
                _ => failed.remove(&instance.scope()),
            };
        }
        failed
    }

    pub(super) fn item_counts(&self, map: usize) -> BTreeMap<&'static str, u64> {
        let mut counts = BTreeMap::new();
        self.items(map).for_each(|(_, status)| *counts.entry(status).or_default() += 1);
        counts
    }
}
