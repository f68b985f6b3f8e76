//! What a selector reads exists, on every path to it.

use super::flow::{Flow, Point, Stage, point};
use super::sites::{Moment, Site};
use super::{Checker, Code, route};
use crate::chart::*;
use std::collections::HashSet;

/// What one selector relies on.
pub(super) struct Need<'a> {
    pub(super) site: Site<'a>,
    pub(super) mark: Mark,
    pub(super) wants: Wants<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Wants<'a> {
    Entered(NodeId),
    Completed(NodeId),
    /// Each of `maps` has finished and, unless it is `optional`, each item has completed `node`.
    EachItem {
        node: NodeId,
        maps: &'a [NodeId],
        optional: bool,
        /// Whether the selector has a form that is `optional`.
        has_ok: bool,
    },
}

/// One thing that must have happened by some point.
struct Claim<'a> {
    need: &'a Need<'a>,
    producer: NodeId,
    stage: Stage,
    /// The map by the end of whose items it must have happened, if not by the time of reading.
    within: Option<NodeId>,
}

impl Checker<'_> {
    pub(super) fn check_completed(&self, needs: Vec<Need>) {
        if needs.is_empty() {
            return;
        }
        let flow = Flow::new(self);
        let claims: Vec<_> = needs.iter().flat_map(claims).collect();
        let pairs: Vec<_> = claims.iter().map(|claim| points(&flow, claim)).collect();
        let (mut told, mut refused) = (HashSet::new(), HashSet::new());
        for ((claim, &(first, then)), skips) in claims.iter().zip(&pairs).zip(flow.can_skip(&pairs)) {
            if !skips
                || !told.insert((claim.need.site.reader, first))
                || !refused.insert(std::ptr::from_ref(claim.need))
            {
                continue;
            }
            let path = if self.explains() { flow.skipping(first, then) } else { Vec::new() };
            let placed = matches!(claim.need.site.moment, Moment::Placement(_));
            let code = if placed { Code::InvalidActorPlacementRef } else { Code::NonDominatedRef };
            self.report(code, claim.need.mark, self.explain(claim, &path));
        }
    }

    fn explain(&self, claim: &Claim, path: &[String]) -> String {
        const AS_INPUT: &str = "pass the value as an input with a default";
        let (chart, Site { reader, moment, .. }) = (self.chart, claim.need.site);
        let name = self.name(claim.producer);
        let on_path = if path.is_empty() { "on some path".into() } else { format!("on the path `{}`", route(path)) };
        if let Some(map) = claim.within {
            let fix = match claim.need.wants {
                Wants::EachItem { has_ok: true, node, .. } if node == claim.producer => {
                    format!("write `results({name}).ok()` to get `None` for such an item")
                }
                _ => format!("send that way to a `failed` state, or through `{name}`"),
            };
            return format!(
                "an item of {} can finish without completing `{name}`, {on_path}; {fix}",
                self.declared(map)
            );
        }
        if let Moment::Placement(actor) = moment {
            let (actor, owner) = (self.name(actor), self.declared(reader));
            return format!(
                "`{actor}` is created as {owner} starts, when `{name}` may not have completed; \
                 declare it in a compound that follows `{name}`, or send the value in a message"
            );
        }
        let meeting =
            chart.ancestry(claim.producer).find(|&outer| chart.encloses(outer, reader)).unwrap_or(NodeId::ROOT);
        match (&chart[meeting].kind, moment) {
            (NodeKind::Parallel { .. }, _) if meeting != reader => {
                let parallel = self.declared(meeting);
                return format!(
                    "`{name}` is in another region of {parallel}, and may not have completed; read it after the parallel"
                );
            }
            (NodeKind::Map(_), _) if meeting == claim.producer => {
                let map = self.declared(meeting);
                return format!("{map} has not finished here; read its items' results in a state after it");
            }
            (_, Moment::Guard(_)) if claim.producer == reader => {
                return format!("`{name}` has no result until this guard accepts it; the claimed reply is `event`");
            }
            (_, Moment::Start) if claim.producer == reader => {
                return format!(
                    "`{name}` cannot read what it has not yet produced; to use its last visit's, {AS_INPUT}"
                );
            }
            _ => {}
        }
        let missing = match (claim.stage, &chart[claim.producer].kind) {
            (Stage::Start, _) => "been entered",
            (_, NodeKind::Map(_)) => "finished",
            _ => "completed",
        };
        let cut_short = path.windows(2).find(|steps| steps[0] == name).and_then(|steps| steps[1].strip_prefix('('));
        let fix = match cut_short.and_then(|way| way.split([' ', ')']).next()) {
            Some("on") => format!(
                "an event that is not in its `match` leaves no result, so lead that to a state that does not read \
                 `{name}`, or {AS_INPUT}"
            ),
            Some(way) => {
                format!("`{way}` leaves no result, so lead it to a state that does not read `{name}`, or {AS_INPUT}")
            }
            None => format!("run it first on every path, or {AS_INPUT}"),
        };
        format!("`{name}` has not {missing} {on_path}; {fix}")
    }
}

fn claims<'a>(need: &'a Need<'a>) -> Vec<Claim<'a>> {
    let done = |producer, within| Claim { need, producer, stage: Stage::Done, within };
    match need.wants {
        Wants::Entered(node) => vec![Claim { stage: Stage::Start, ..done(node, None) }],
        Wants::Completed(node) => vec![done(node, None)],
        Wants::EachItem { node, maps, optional, .. } => {
            let producers = maps.iter().copied().chain((!optional).then_some(node));
            let around = [None].into_iter().chain(maps.iter().copied().map(Some));
            producers.zip(around).map(|(producer, within)| done(producer, within)).collect()
        }
    }
}

/// The point that must come first, and the point that relies on it.
fn points(flow: &Flow, claim: &Claim) -> (Point, Point) {
    let site = claim.need.site;
    let then = match (claim.within, site.moment) {
        (Some(map), _) => point(map, Stage::Part),
        (None, Moment::Leaving(way)) => flow.leaving(site.reader, way),
        (None, _) => point(site.reader, Stage::Start),
    };
    (point(claim.producer, claim.stage), then)
}
