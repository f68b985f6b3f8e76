//! The `view` tool. Its inspector is opened when it is first needed, and lasts as long as the server.

use super::params::View;
use super::{Answer, Caller, Refusal};
use crate::hosts::digest::Fields;
use crate::inspector::{Inspector, InspectorOptions};
use crate::project;
use hyperchart_runner::Error;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

/// The inspector of each project.
#[derive(Default)]
pub(super) struct Viewer(Mutex<HashMap<PathBuf, Inspector>>);

impl Caller {
    pub(crate) fn view(&self, params: View) -> Answer {
        if params.run_dir.is_some() && params.chart_path.is_some() {
            return Err(Refusal::new("view takes runDir or chartPath, but not both", "Call again with one of them."));
        }
        let run = params.run_dir.map(|name| self.find(&name)).transpose()?;
        let chart = params.chart_path.map(|name| self.chart(&name)).transpose()?;
        let root = project::root(&self.cwd).unwrap_or(&self.cwd).to_owned();
        let mut open = self.server.viewer.0.lock().unwrap_or_else(PoisonError::into_inner);
        let inspector = match open.entry(root) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let project = Some(place.key().clone());
                let opened = InspectorOptions::from_env().and_then(|options| {
                    Inspector::open(self.server.runner.clone(), InspectorOptions { project, ..options })
                });
                place.insert(opened.map_err(Error::from)?)
            }
        };
        let url = match (run, chart, params.branch_id) {
            (Some(run), _, Some(branch)) => inspector.branch_url(&run, run.follow(&branch, None)?.branch()),
            (Some(run), ..) => inspector.run_url(&run),
            (_, Some(chart), _) => inspector.chart_url(&chart),
            _ => inspector.url().into(),
        };
        let opened = params.open.unwrap_or(true) && inspector.launch_browser(&url);
        let next = "Give the person this URL, and nobody else: whoever has it can steer their runs. It works for as \
            long as this session lasts.";
        Ok(Fields::default().with("url", url).with("opened", opened).with("next", next))
    }
}
