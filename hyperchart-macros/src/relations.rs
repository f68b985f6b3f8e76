//! Rules that span the charts and actors of one `chart!`.

use crate::report::{At, Report};
use crate::syntax::{Body, File, Kind};
use std::collections::HashSet;
use syn::Path;

/// `body`, and every body inside it.
fn bodies(body: &Body) -> Vec<&Body> {
    std::iter::once(body).chain(body.states.iter().flat_map(|state| bodies(&state.body))).collect()
}

/// An actor's states are checked where it is placed, so one that is placed nowhere is refused.
pub fn refuse_unplaced_actors(file: &File, report: &mut Report) {
    let placements = file.charts.iter().flat_map(|chart| bodies(&chart.body)).flat_map(|body| &body.placements);
    let placed: HashSet<_> = placements.map(|placement| &placement.actor).collect();
    let defined: HashSet<_> = file.actors.iter().map(|actor| &actor.name).collect();
    if !placed.is_subset(&defined) || !file.charts.iter().all(|chart| file.is_whole(chart)) {
        return;
    }
    for name in file.actors.iter().map(|actor| &actor.name).filter(|name| !placed.contains(name)) {
        report.error(name, format!("no chart in this `chart!` places `{name}`; add `let name = {name}(…);` to one"));
    }
}

/// Refuses a chart that contains itself. rustc finds the cycles that span several `chart!`s.
pub fn refuse_cycles(file: &mut File, report: &mut Report) {
    for outer in 0..file.charts.len() {
        let Some((path, _)) = inner_charts(file, outer).into_iter().find(|&(_, inner)| leads_to(file, inner, outer))
        else {
            continue;
        };
        let name = &file.charts[outer].name;
        report.error(
            At::of(path),
            format!("a chart may not contain itself, and this leads back to `{name}`; to repeat work, use a loop"),
        );
        file.charts[outer].damaged = true;
    }
}

/// The charts of `file` that the one at `index` uses as states.
fn inner_charts(file: &File, index: usize) -> Vec<(&Path, usize)> {
    let chart = &file.charts[index];
    let states = bodies(&chart.body).into_iter().filter(|_| !chart.damaged).flat_map(|body| &body.states);
    let paths = states.filter_map(|state| if let Kind::Chart { path, .. } = &state.kind { Some(path) } else { None });
    paths.filter_map(|path| Some((path, file.charts.iter().position(|chart| path.is_ident(&chart.name))?))).collect()
}

fn leads_to(file: &File, from: usize, to: usize) -> bool {
    let (mut waiting, mut seen) = (vec![from], HashSet::new());
    while let Some(chart) = waiting.pop() {
        if seen.insert(chart) {
            waiting.extend(inner_charts(file, chart).into_iter().map(|(_, inner)| inner));
        }
    }
    seen.contains(&to)
}
