//! The entries of own checkouts and merges, and what a chart does to the source.

use super::sites::{Site, selectors};
use super::states::is_blank;
use super::{Checker, Code};
use crate::chart::*;

/// What `chart` does in the checkout that it is run in, given the [`Chart::footprint`] of each chart inside it.
pub fn footprint(chart: &Chart) -> Footprint {
    let is_at_top = |node| chart.checkouts_around(node).next().is_none();
    let own = Footprint {
        edits: chart.iter().any(|(id, node)| node.action().is_some_and(Action::can_edit) && is_at_top(id)),
        merges: chart.iter().any(|(id, node)| node.merge().is_some() && chart.merge_target(id).is_none()),
        shows: diffs(chart).any(|(_, checkout)| checkout.is_none()),
    };
    chart.charts_in_own_directory().fold(own, |sum, state| match &chart[state].kind {
        NodeKind::Chart(inner) => sum.or(inner.chart.footprint),
        _ => sum,
    })
}

/// Whether `chart` itself has a `diff`, `diffs` or `changed` selector.
pub fn reads_changes(chart: &Chart) -> bool {
    let is_about_changes = |source: &Source| matches!(source, Source::Diff(_) | Source::Diffs(_) | Source::Changed(_));
    selectors(chart).iter().any(|(_, selector)| is_about_changes(&selector.source))
}

/// Each `diff` and `diffs`, with the container whose checkout it shows. `None` is the chart's own.
pub(super) fn diffs(chart: &Chart) -> impl Iterator<Item = (Site<'_>, Option<NodeId>)> {
    selectors(chart).into_iter().filter_map(|(site, selector)| match &selector.source {
        Source::Diff(None) => Some((site, chart.checkouts_around(site.reader).next())),
        Source::Diff(Some(state)) => Some((site, chart.ancestry(*state).find(|&node| chart[node].checkout.is_some()))),
        Source::Diffs(maps) => Some((site, maps.last().copied())),
        _ => None,
    })
}

impl Checker<'_> {
    pub(super) fn check_checkout(&self, id: NodeId) {
        let Some(checkout) = &self.chart[id].checkout else { return };
        let declared = self.declared(id);
        match self.chart[id].kind {
            NodeKind::Compound { .. } | NodeKind::Region { .. } | NodeKind::Map(_) => {}
            NodeKind::Parallel { .. } => {
                let message = format!("the regions of {declared} would still share it; put `checkout: own` on each");
                self.bend(Code::InvalidCheckout, checkout.mark, message);
            }
            _ => {
                let message = format!("{declared} cannot have a checkout; put it in a compound that has one");
                self.bend(Code::InvalidCheckout, checkout.mark, message);
            }
        }
        if checkout.setup.first().is_some_and(is_blank) {
            self.report(Code::InvalidCheckout, checkout.mark, "`setup` must start with the program to run");
        }
        self.check_patterns(&checkout.protect);
    }

    pub(super) fn check_patterns(&self, patterns: &[Pattern]) {
        for Pattern { text, mark } in patterns {
            let path = text.strip_prefix('!').unwrap_or(text);
            let problem = if path.trim().is_empty() || path.contains(['\0', '\n']) {
                "is no path; write one such as \"tests/**\""
            } else if path.split('/').any(|name| name == "..") {
                "leaves the working directory; write a path inside it"
            } else if path.contains('{') && path.contains(',') {
                "has braces, which match only themselves; write one pattern for each choice"
            } else if patterns.iter().all(|pattern| pattern.text.starts_with('!')) {
                "is an exception to nothing; name the files to protect first"
            } else {
                continue;
            };
            self.report(Code::InvalidProtect, *mark, format!("the pattern {text:?} {problem}"));
        }
    }

    pub(super) fn check_merge(&self, id: NodeId, action: &Action, merge: &Merge) {
        let node = &self.chart[id];
        let declared = self.declared(id);
        if self.chart.merge_source(id).is_none() {
            let fix = "give a compound or a map around it `checkout: own`, or name an item with `from`";
            self.bend(Code::InvalidMerge, node.mark, format!("{declared} has no checkout to land; {fix}"));
        }
        if let Some(artifact) = action.artifacts().next() {
            self.report(
                Code::InvalidMerge,
                artifact.mark,
                "a merge leaves no artifacts; declare it on an earlier step",
            );
        }
        if let Some(Commit::One(message)) = &merge.commit
            && message.refs.is_empty()
            && message.strings.iter().all(|text| text.trim().is_empty())
        {
            self.report(Code::InvalidMerge, message.mark, "a commit needs a message; write one, or `commit: each`");
        }
        let variants = [
            (Merge::MERGED, "Merged", true),
            (Merge::CONFLICT, "Conflict { .. }", true),
            (Merge::REJECTED, "Rejected { .. }", self.chart.merge_can_reject(id)),
        ];
        if let Some(unknown) = node.on.iter().find(|on| variants.iter().all(|(event, ..)| on.event != *event)) {
            let message = format!("a merge gives `MERGED`, `CONFLICT` or `REJECTED`, never `{}`", unknown.event);
            return self.bend(Code::InvalidMerge, unknown.mark, message);
        }
        let mut missing = Vec::new();
        for (event, pattern, can_occur) in variants {
            if can_occur && node.on.iter().all(|on| on.event != event) {
                missing.push(if self.whole { format!("`{event}`") } else { format!("`{pattern} => …`") });
            }
        }
        if !missing.is_empty() {
            let message = format!("{declared} misses an outcome that can occur; add {}", missing.join(" and "));
            self.bend(Code::MissingMergeVariant, node.mark, message);
        }
    }
}
