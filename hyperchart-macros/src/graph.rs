//! Runs the model's checks, and puts what they find on the author's tokens.

use crate::lower::{Graph, Lowered};
use crate::report::Report;
use crate::syntax;
use hyperchart_model::check::{self, Code, Unattended};
use quote::quote;

/// Besides the lints, the rules that a chart may seem to break because a transition was lost.
const UPSET_BY_LOST_TRANSITIONS: [Code; 10] = [
    Code::MissingInput,
    Code::OnDoneCycle,
    Code::LimitCycle,
    Code::InvalidFunction,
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
            || lowered.lost_selectors && matches!(code, Code::SharedArtifact | Code::MisplacedSelector);
        if may_be_false || chart.allowed_lints.iter().any(|allowed| allowed == code.name()) {
            continue;
        }
        let lint = code.is_lint().then(|| format!("\nif this is meant, put `#[allow({code})]` on the chart"));
        let message = format!("{}{}{}", origin.prefix, diagnostic.message, lint.unwrap_or_default());
        let Some(Unattended { charts, has_agent }) = diagnostic.provided else {
            report.error(origin.at, message);
            continue;
        };
        let charts = charts.iter().map(|state| &lowered.rust.charts[state]);
        let judged = origin.at.call("expect_attended", quote!(charts, #has_agent, #message));
        let check = quote!(const _: () = { let charts = const { &[#(#charts),*] }; #judged };);
        lowered.rust.items.push(check);
    }
}
