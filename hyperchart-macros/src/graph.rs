//! Runs the model's checks, and puts what they find on the author's tokens.

use crate::lower::{Graph, Lowered};
use crate::report::Report;
use crate::syntax;
use hyperchart_model::chart::NodeId;
use hyperchart_model::check::{self, Code, Proviso};
use quote::quote;

/// Besides the lints, the rules that a chart may seem to break because a transition was lost.
const UPSET_BY_LOST_TRANSITIONS: &[Code] = &[
    Code::UnusedSignal,
    Code::MissingMergeVariant,
    Code::MissingInput,
    Code::OnDoneCycle,
    Code::LimitCycle,
    Code::InvalidFunction,
    Code::InvalidCondition,
    Code::InvalidReceive,
    Code::MissingReply,
    Code::UnreachableReply,
    Code::ReplyTargetNotReceive,
    Code::InvalidMessageInputRef,
    Code::UnusedActor,
];

pub fn check(chart: &syntax::Chart, lowered: &mut Lowered, report: &mut Report) {
    if lowered.graph == Graph::Broken {
        return;
    }
    for diagnostic in check::check(&lowered.tables) {
        let (code, origin) = (diagnostic.code, &lowered.origins[diagnostic.mark.0 as usize]);
        let may_be_false = lowered.graph == Graph::Partial
            && (code.is_lint() || UPSET_BY_LOST_TRANSITIONS.contains(&code))
            || lowered.lost_selectors
                && matches!(code, Code::SharedArtifact | Code::MisplacedSelector | Code::LostChanges);
        if may_be_false || chart.allowed_lints.iter().any(|allowed| allowed == code.name()) {
            continue;
        }
        let lint = code.is_lint().then(|| format!("\nif this is meant, put `#[allow({code})]` on the chart"));
        let message = format!("{}{}{}", origin.prefix, diagnostic.message, lint.unwrap_or_default());
        let Some(proviso) = diagnostic.provided else {
            report.error(origin.at, message);
            continue;
        };
        // Only rustc can look into an inner chart, so it is left to raise the error.
        let listed = |states: &[NodeId]| {
            let charts = states.iter().map(|state| &lowered.rust.charts[state]);
            quote!(&[#(#charts),*])
        };
        let (charts, function, detail) = match proviso {
            Proviso::Unattended { charts, has_agent } => (listed(&charts), "expect_attended", quote!(#has_agent)),
            Proviso::Unshown { charts, is_changed } => (listed(&charts), "expect_shown", quote!(#is_changed)),
            Proviso::Edits { groups, needed } => {
                let groups = groups.iter().map(|group| listed(group));
                (quote!(&[#(#groups as &[__p::ChartRef]),*]), "expect_fewer_editors", quote!(#needed))
            }
        };
        let judged = origin.at.call(function, quote!(charts, #detail, #message));
        lowered.rust.items.push(quote!(const _: () = { let charts = const { #charts }; #judged };));
    }
}
