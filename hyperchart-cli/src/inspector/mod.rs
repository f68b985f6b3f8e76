//! The browser inspector, and what it shows as plain JSON. `docs/inspector.md` describes both.
//!
//! - [`Inspector`] serves the page and its API until it is closed.
//! - [`inspect_chart`] and [`inspect_run`] give the same data to a host that draws its own.

mod browser;
mod catalog;
mod chart;
pub(crate) mod command;
mod error;
mod listing;
mod query;
mod recent;
pub(crate) mod run;
mod server;
#[cfg(test)]
mod typescript;

pub use error::InspectorError;
pub use run::{StoredTranscripts, TranscriptReader, TranscriptRequest};

use catalog::{Catalog, ChartOrigin};
use chart::Drawing;
use hyperchart::log::{MAIN, Seq};
use hyperchart::{Object, Value};
use hyperchart_runner::{Run, Runnable, Runner};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use query::Query;
use serde::Serialize;
use server::Server;
use std::path::PathBuf;
use std::sync::Arc;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// How to open an [`Inspector`]. The default is a free port on loopback.
#[derive(Clone, Default)]
pub struct InspectorOptions {
    /// The name or address to listen on, which is also the one in its URLs.
    pub host: Option<String>,
    /// The port to listen on. If it is taken, a free one is used.
    pub port: Option<u16>,
    /// The project's directory. Runs that work elsewhere are listed apart, and its charts are listed too.
    pub project: Option<PathBuf>,
    /// Origins, such as `http://localhost:3000`, whose pages may call the API and frame the page.
    /// They still need the token.
    pub allowed_origins: Vec<String>,
    /// Where transcripts come from; by default, the run itself.
    pub transcripts: Option<Arc<dyn TranscriptReader>>,
}

impl InspectorOptions {
    /// The defaults, with `HYPERCHART_INSPECTOR_HOST` and `HYPERCHART_INSPECTOR_PORT` applied.
    pub fn from_env() -> Result<Self, InspectorError> {
        let variable =
            |name| Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|text| !text.is_empty());
        let port =
            variable("HYPERCHART_INSPECTOR_PORT").map(|port| port.parse().map_err(|_| InspectorError::BadPort(port)));
        Ok(Self { host: variable("HYPERCHART_INSPECTOR_HOST"), port: port.transpose()?, ..Self::default() })
    }
}

/// A running inspector. It serves from a thread of its own, so it needs no runtime, until it is closed or dropped.
///
/// Its URLs hold a token that lets anyone who has it answer, steer and rewind runs.
pub struct Inspector {
    server: Server,
    catalog: Arc<Catalog>,
    launcher: browser::Launcher,
}

impl Inspector {
    /// Starts serving the runs of `runner`.
    pub fn open(runner: Runner, options: InspectorOptions) -> Result<Self, InspectorError> {
        let transcripts = options.transcripts.clone().unwrap_or_else(|| Arc::new(StoredTranscripts));
        let catalog = Arc::new(Catalog::new(runner, options.project.clone(), transcripts));
        Ok(Self { server: Server::start(catalog.clone(), &options)?, catalog, launcher: browser::Launcher::default() })
    }

    /// The URL of the list of runs. The API is under it, at `api/`.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// The URL of a run, which need not be one of the runner's. Its log is read at once, in the background.
    pub fn run_url(&self, run: &Run) -> String {
        let key = self.catalog.add_run(run);
        let catalog = self.catalog.clone();
        let url = format!("{}#/runs/{}", self.url(), utf8_percent_encode(&key, ESCAPED));
        // The page asks again, and shows any error.
        self.server.in_background(move || _ = catalog.view(&key, None, |_| Ok(())));
        url
    }

    /// The URL of one branch of a run.
    pub fn branch_url(&self, run: &Run, branch: &str) -> String {
        format!("{}?branch={}", self.run_url(run), utf8_percent_encode(branch, ESCAPED))
    }

    /// The URL of a chart with no run. It replaces any earlier chart with the same id.
    pub fn chart_url(&self, chart: &Runnable) -> String {
        self.url_of_chart(chart, None)
    }

    fn url_of_chart(&self, chart: &Runnable, origin: Option<ChartOrigin>) -> String {
        format!("{}#/charts/{}", self.url(), utf8_percent_encode(&self.catalog.add_chart(chart, origin), ESCAPED))
    }

    /// Shows one of its URLs in the person's browser, and says whether it started one.
    /// Under SSH, or with no display, it does not try.
    pub fn launch_browser(&self, url: &str) -> bool {
        self.launcher.launch(url)
    }

    /// Ends every connection and frees the port.
    pub fn close(self) {}
}

/// A chart's states, transitions, contracts and layout.
pub fn inspect_chart(chart: &Runnable) -> Value {
    // Only data that is nested too deeply can fail to encode, and a form's depth is bounded.
    Value::encode(&Drawing::of(&chart.program(), &[])).unwrap_or_default()
}

/// What [`inspect_run`] looks at.
#[derive(Clone, Default)]
pub struct InspectOptions {
    /// The branch; by default, `main`.
    pub branch: Option<String>,
    /// The record to stop at; by default, the branch's head.
    pub at: Option<Seq>,
    /// Reads each agent's newest messages. Without one, no transcript is read.
    pub transcripts: Option<Arc<dyn TranscriptReader>>,
}

/// A run as `{chart, args, run, visits}`. It only reads, and runs none of the chart's code.
pub fn inspect_run(run: &Run, options: &InspectOptions) -> Result<Value, InspectorError> {
    #[derive(Serialize)]
    struct Inspected<'a> {
        chart: &'a Drawing,
        args: Object,
        run: run::RunSnapshot,
        visits: Vec<run::VisitWithTranscript>,
    }

    let mut view = run::BranchView::open(run, options.branch.as_deref().unwrap_or(MAIN))?;
    let query = Query { at: options.at, ..Query::default() };
    let inspected = Inspected {
        chart: &view.drawing(),
        args: view.follower().machine().args(),
        run: view.snapshot(&query)?,
        visits: view.all_visits(&query, options.transcripts.as_deref())?,
    };
    Ok(Value::encode(&inspected)
        .map_err(|error| hyperchart_runner::Error::Invalid { what: "the run".into(), error })?)
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/inspector.md")]
struct Manual;
