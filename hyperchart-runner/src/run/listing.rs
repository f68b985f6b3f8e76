//! Choosing among many runs.

use super::{Meta, Run, RunState, Runner, StopCause, Summary};
use crate::error::Result;

/// Which runs to list. The default is all those of the current project.
#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    /// Whether other projects' runs count too.
    pub all_projects: bool,
    /// Only those in one of these states. A run that was [left to wait](StopCause::LeftToWait) counts as waiting too.
    pub states: Vec<RunState>,
    /// Only those of the chart with this id, or with this name in its project.
    pub chart: Option<String>,
}

fn is_of_chart(meta: &Meta, name: &str) -> bool {
    meta.chart_id.as_deref() == Some(name)
        || meta.chart_source.as_ref().is_some_and(|source| source.file_stem().is_some_and(|stem| stem == name))
}

impl Runner {
    /// The runs, newest first, of the project and the chart that `filter` wants. This reads no log.
    pub(super) fn runs_in_scope(&self, filter: &RunFilter) -> Result<Vec<Run>> {
        let mut project = self.project();
        let is_everywhere = filter.all_projects || !self.is_shared;
        let runs = self.runs_where(|meta| {
            // A run that does not say whose it is may be damaged, which must not go unseen.
            let placed = meta.filter(|meta| meta.work_dir.is_some() || meta.started_in.is_some());
            (is_everywhere || placed.is_none_or(|meta| project.has(meta)))
                && filter.chart.as_ref().is_none_or(|name| meta.is_some_and(|meta| is_of_chart(meta, name)))
        })?;
        Ok(runs.collect())
    }

    /// How the runs stand that `filter` wants, newest first.
    pub fn list_where(&self, filter: &RunFilter) -> Result<Vec<Summary>> {
        let mut summaries = Summary::of_all(&self.runs_in_scope(filter)?)?;
        let wants = |state| filter.states.is_empty() || filter.states.contains(&state);
        summaries.retain(|run| {
            wants(run.state) || run.stop_cause == Some(StopCause::LeftToWait) && wants(RunState::Waiting)
        });
        Ok(summaries)
    }
}
