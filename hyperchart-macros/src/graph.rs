//! Runs the model's checks, and puts what they find on the author's tokens.

use crate::lower::{Graph, Lowered};
use crate::report::Report;
use crate::syntax;
use hyperchart_model::check::{self, Code};

/// Rules that a lost transition cannot make a chart break.
const SURE_WITH_PARTIAL_GRAPH: [Code; 3] = [Code::NonDominatedRef, Code::ArtifactOutsideWorkDir, Code::MissingFinal];

pub fn check(chart: &syntax::Chart, lowered: &Lowered, report: &mut Report) {
    if lowered.graph == Graph::Broken {
        return;
    }
    for diagnostic in check::check(&lowered.tables) {
        let (code, origin) = (diagnostic.code, &lowered.origins[diagnostic.mark.0 as usize]);
        let may_be_false = lowered.graph == Graph::Partial && !SURE_WITH_PARTIAL_GRAPH.contains(&code)
            || lowered.lost_holes && code == Code::SharedArtifact;
        if may_be_false || chart.allowed_lints.iter().any(|allowed| allowed == code.name()) {
            continue;
        }
        let lint = code.is_lint().then(|| format!("\nif this is meant, put `#[allow({code})]` on the chart"));
        report.error(origin.at, format!("{}{}{}", origin.prefix, diagnostic.message, lint.unwrap_or_default()));
    }
}
