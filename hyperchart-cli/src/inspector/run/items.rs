//! A map's items: how each stands, where it ended, and what it took.

use super::{BranchView, Moment, Status};
use crate::inspector::error::{InspectorError, Result};
use crate::inspector::query::{Order, Query, required};
use crate::label::label;
use hyperchart::log::{Millis, Seq, StatePath};
use hyperchart::machine::{ItemView, StateStatus};
use hyperchart::{Str, Value};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(in crate::inspector) struct ItemRow {
    path: StatePath,
    key: Str,
    label: String,
    status: Status,
    /// The state that it is in, or that it ended in.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<String>,
    /// Whether an error in it was caught.
    caught: bool,
    /// How long its steps have worked, together.
    duration_ms: Millis,
    cost_usd: f64,
    /// Its content, if it is the one that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Value>,
}

/// Some of a map's items, and what all of them can be filtered by.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(in crate::inspector) struct ItemPage {
    total: usize,
    rows: Vec<ItemRow>,
    statuses: BTreeMap<Status, usize>,
    /// How many have finished in each state.
    endings: BTreeMap<String, usize>,
    /// How many had an error that was caught.
    caught: usize,
}

/// What the visits in one item add up to, since its map last got its items.
#[derive(Clone, Copy, Default)]
pub(super) struct ItemTotals {
    duration_ms: Millis,
    cost_usd: f64,
    last_start: Option<Seq>,
    last_caught: Option<Seq>,
}

pub(super) type ItemTotalsByPath<'a> = foldhash::HashMap<&'a str, ItemTotals>;

struct Item<'a> {
    view: ItemView<'a>,
    status: Status,
    state: Option<&'a str>,
    totals: ItemTotals,
}

impl Item<'_> {
    fn row(&self, query: &Query) -> ItemRow {
        let is_asked_for = query.item.as_deref() == Some(self.view.path.as_str());
        ItemRow {
            path: self.view.path.clone(),
            key: self.view.key.clone(),
            label: label(self.view.value),
            status: self.status,
            state: self.state.map(str::to_owned),
            caught: self.totals.last_caught.is_some(),
            duration_ms: self.totals.duration_ms,
            cost_usd: self.totals.cost_usd,
            value: is_asked_for.then(|| self.view.value.clone()),
        }
    }

    fn ending(&self) -> Option<&str> {
        if self.status == Status::Done { self.state } else { None }
    }

    fn is_wanted(&self, query: &Query) -> bool {
        let has_caught = self.totals.last_caught.is_some();
        let text = || {
            let state = self.state.and_then(|path| path.rsplit('.').next()).unwrap_or_default();
            let caught = if has_caught { "error caught" } else { "" };
            format!("{} {} {} {state} {caught}", self.view.key, self.view.value.to_text(), self.status.words())
        };
        query.status.is_none_or(|status| status == self.status)
            && query.ended.as_deref().is_none_or(|state| self.ending() == Some(state))
            && (has_caught || !query.caught)
            && query.finds(text)
    }
}

/// The items that a state is in, outermost first.
fn items_around(state: &StatePath) -> impl Iterator<Item = &str> {
    let path = state.as_str();
    let containers = path.match_indices('.').map(|(dot, _)| &path[..dot]);
    containers.filter(|container| container.rsplit('.').next().is_some_and(|name| name.contains('#')))
}

impl BranchView {
    pub(in crate::inspector) fn items(&mut self, query: &Query) -> Result<ItemPage> {
        let moment = self.moment(query)?;
        let mut items = moment.items(moment.state(required(&query.state, "state")?)?);
        let mut statuses = BTreeMap::new();
        let mut endings = BTreeMap::new();
        for item in &items {
            *statuses.entry(item.status).or_default() += 1;
            if let Some(state) = item.ending() {
                *endings.entry(state.to_owned()).or_default() += 1;
            }
        }
        let caught = items.iter().filter(|item| item.totals.last_caught.is_some()).count();

        items.retain(|item| item.is_wanted(query));
        match query.sort {
            Order::Start => {}
            Order::Time => items.sort_by_key(|item| Reverse(item.totals.duration_ms)),
            Order::Cost => items.sort_by(|a, b| b.totals.cost_usd.total_cmp(&a.totals.cost_usd)),
        }
        let page = query.page(&items, |item| item.row(query));
        Ok(ItemPage { total: page.total, rows: page.rows, statuses, endings, caught })
    }

    pub(in crate::inspector) fn item(&mut self, query: &Query) -> Result<ItemRow> {
        let path = StatePath::from(required(&query.item, "item")?.as_str());
        let moment = self.moment(query)?;
        let items = moment.items(moment.state(&path.template())?);
        let found = items.iter().find(|item| *item.view.path == path);
        found.map(|item| item.row(query)).ok_or_else(|| InspectorError::Missing(format!("item `{path}` at this point")))
    }
}

impl<'a> Moment<'a> {
    fn items(&self, map: usize) -> Vec<Item<'_>> {
        let states = &self.index.tree.states;
        let steps = self.index.steps.iter().take_while(|step| step.seq <= self.at);
        let entries = steps.filter(|step| states[step.instance.node_number()].parent == Some(map));
        let last_entered: foldhash::HashMap<_, _> =
            entries.map(|step| (step.instance.scope(), step.instance)).collect();

        let items = self.machine.items(map, &self.focus).map(|view| {
            let state = view.state.or_else(|| last_entered.get(&view.scope).copied());
            Item {
                status: self.status_of_item(&view),
                state: state.map(|state| states[state.node_number()].path.as_str()),
                totals: self.totals_of(view.path),
                view,
            }
        });
        items.collect()
    }

    pub(super) fn item_counts(&self, map: usize) -> BTreeMap<Status, usize> {
        let mut counts = BTreeMap::new();
        for item in self.machine.items(map, &self.focus) {
            *counts.entry(self.status_of_item(&item)).or_default() += 1;
        }
        counts
    }

    /// An item that was left because its own failure was caught outside it has failed, and was not cancelled.
    fn status_of_item(&self, item: &ItemView) -> Status {
        let has_failed = || {
            let totals = self.totals_of(item.path);
            totals.last_caught > totals.last_start
        };
        if item.status == StateStatus::Cancelled && has_failed() { Status::Failed } else { self.status(item.status) }
    }

    fn totals_of(&self, item: &StatePath) -> ItemTotals {
        self.item_totals.get_or_init(|| self.add_up_items()).get(item.as_str()).copied().unwrap_or_default()
    }

    fn add_up_items(&self) -> ItemTotalsByPath<'a> {
        let index = self.index;
        let spawns = index.spawns.iter().take_while(|(seq, _)| *seq <= self.at);
        let spawned: foldhash::HashMap<_, _> = spawns.map(|(seq, map)| (map.as_str(), *seq)).collect();
        let is_current = |item: &str, seq: Seq| {
            item.rsplit_once('#').and_then(|(map, _)| spawned.get(map)).is_none_or(|&spawn| spawn <= seq)
        };

        let mut all = ItemTotalsByPath::default();
        for visit in index.visits_until(self.at) {
            for item in items_around(&visit.state).filter(|item| is_current(item, visit.invoke)) {
                let totals = all.entry(item).or_default();
                totals.duration_ms += self.time_worked(visit);
                totals.cost_usd += visit.usage_by(self.at).cost_usd;
                totals.last_start = Some(visit.invoke);
            }
        }
        for (seq, state) in index.caught.iter().take_while(|(seq, _)| *seq <= self.at) {
            for item in items_around(state).filter(|item| is_current(item, *seq)) {
                all.entry(item).or_default().last_caught = Some(*seq);
            }
        }
        all
    }
}
