//! A chart, with what a runner needs to know about where it came from.

use crate::error::{Error, Result};
use crate::process::{ProcessError, find_program};
use crate::{schema, text};
use hyperchart::Value;
use hyperchart::machine::Program;
use hyperchart::model::chart::{Chart, ChartRef, Const, Expr, Node, Script, Work};
use hyperchart::model::check::{Code, computations};
use hyperchart::model::json::{self, LoadDiagnostic, LoadError};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// A compiled chart, or a loaded `chart.json`.
#[derive(Clone)]
pub struct Runnable {
    chart: ChartRef,
    /// The file that it was loaded from.
    pub(crate) source: Option<PathBuf>,
    /// The directory of its crate or its file.
    pub(crate) dir: Option<PathBuf>,
    /// The budget of a new run that is given none.
    pub(crate) budget_usd: Option<f64>,
    warnings: Vec<LoadDiagnostic>,
    derived: Arc<Derived>,
}

/// What is worked out from a chart once, however many runs it has.
#[derive(Default)]
struct Derived {
    description: OnceLock<Value>,
    document: OnceLock<String>,
    program: OnceLock<Program>,
}

impl Runnable {
    fn new(chart: ChartRef) -> Self {
        Self { chart, source: None, dir: None, budget_usd: None, warnings: Vec::new(), derived: Arc::default() }
    }

    /// The chart that `chart!` defined as `C`.
    pub fn of<C: hyperchart::Chart>() -> Self {
        // By the address of their tables. A program may ask for its chart anew for each run that it starts.
        static KNOWN: Mutex<BTreeMap<usize, Runnable>> = Mutex::new(BTreeMap::new());
        let tables = C::TABLES;
        let new = || Self { dir: Some(tables.crate_dir.as_str().into()), ..Self::new(tables.into()) };
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(std::ptr::from_ref(tables).addr()).or_insert_with(new).clone()
    }

    /// A chart that `hyperchart` itself holds, and that so belongs to no directory.
    #[doc(hidden)]
    pub fn built_in<C: hyperchart::Chart>(budget_usd: f64) -> Self {
        Self { dir: None, budget_usd: Some(budget_usd), ..Self::of::<C>() }
    }

    /// Reads and checks a `chart.json`.
    pub fn load(path: &Path) -> Result<Self> {
        let what = path.display().to_string();
        let mut loaded = Self::from_json(&text::read_json(path)?, &what)?;
        // The loader lets these pass, so that a stored run which has one still opens.
        let diagnostics: Vec<_> =
            loaded.warnings.iter().filter(|it| it.code == Code::UnwritableArtifact).cloned().collect();
        if !diagnostics.is_empty() {
            return Err(Error::Chart { what, error: LoadError { diagnostics } });
        }
        loaded.shared_program().check_schemas().map_err(Error::invalid(what))?;
        loaded.source = path.canonicalize().ok();
        loaded.dir = loaded.source.as_deref().and_then(Path::parent).map(Path::to_owned);
        Ok(loaded)
    }

    /// Checks the content of a `chart.json`. Errors call it `what`.
    pub fn from_json(content: &Value, what: &str) -> Result<Self> {
        let loaded = json::load(content).map_err(|error| Error::Chart { what: what.into(), error })?;
        Ok(Self { warnings: loaded.warnings, ..Self::new(loaded.chart.into()) })
    }

    /// The chart's tables.
    pub fn chart(&self) -> &Chart {
        &self.chart
    }

    /// The chart as `chart.json`.
    pub fn describe(&self) -> Value {
        self.derived.description.get_or_init(|| json::describe(&self.chart)).clone()
    }

    /// The bytes of that, as a run stores them.
    pub(crate) fn document(&self) -> &[u8] {
        self.derived.document.get_or_init(|| text::json_document(&self.describe())).as_bytes()
    }

    /// The lints of a loaded chart.
    pub fn warnings(&self) -> &[LoadDiagnostic] {
        &self.warnings
    }

    /// Whether this program has the chart's Rust types and functions.
    pub fn is_compiled(&self) -> bool {
        matches!(self.chart, ChartRef::Static(_))
    }

    /// The chart, ready for a machine.
    pub fn program(&self) -> Program {
        self.shared_program().clone()
    }

    fn shared_program(&self) -> &Program {
        self.derived.program.get_or_init(|| Program::new(self.chart.clone()).checking_schemas(schema::compile))
    }

    /// Every task and guard, with its state, in the chart and the charts inside it.
    pub(crate) fn each_work(&self, mut visit: impl FnMut(&Node, &Work) -> Result<()>) -> Result<()> {
        for node in self.shared_program().charts().flat_map(|(chart, _)| &chart.nodes) {
            let Some(action) = node.action() else { continue };
            action.tasks().try_for_each(|task| visit(node, &task.work))?;
        }
        Ok(())
    }

    /// Fails if a step exists only as code that this program lacks.
    pub(crate) fn require_code(&self) -> Result<()> {
        for (chart, _) in self.shared_program().charts() {
            if let Some(placed) = computations(chart).iter().find(|placed| placed.computation.evaluate.is_none()) {
                let (state, function) = (chart[placed.state].path.clone(), placed.computation.source.clone());
                return Err(Error::NeedsCode { state, function });
            }
        }
        self.each_work(|node, work| match work {
            Work::Function(function) if function.call.is_none() => {
                Err(Error::NeedsCode { state: node.path.clone(), function: function.name.clone() })
            }
            _ => Ok(()),
        })
    }

    /// Fails if a script's program is missing, and no earlier step is likely to make it.
    pub fn require_programs(&self, work_dir: &Path) -> Result<()> {
        let mut found = std::collections::HashSet::new();
        self.each_work(|node, work| {
            let Work::Script(script) = work else { return Ok(()) };
            let Some(name) = literal_program(script).filter(|name| found.insert(name.to_string())) else {
                return Ok(());
            };
            let error = match Path::new(name) {
                _ if find_program(name, work_dir).is_some() => return Ok(()),
                _ if !name.contains('/') => ProcessError::NotFound(name.into()),
                path if path.is_absolute() && !path.starts_with(work_dir) => ProcessError::NoSuchFile(path.into()),
                _ => return Ok(()),
            };
            Err(Error::MissingProgram { state: node.path.clone(), error })
        })
    }
}

/// Every program that takes our commands holds these bytes, so that no other is started in a chart's place.
pub(crate) const PROGRAM_MARK: &[u8] = b"\0a program that takes Hyperchart's commands\0";

/// Whether the file at an absolute path can be executed, and is not named `*.json`.
pub(crate) fn is_executable(path: &Path) -> bool {
    path.extension().is_none_or(|extension| extension != "json")
        && find_program(&path.to_string_lossy(), Path::new("/")).is_some()
}

/// Whether the file at an absolute path is a chart's program. This does not run it.
pub(crate) fn is_program(path: &Path) -> bool {
    is_executable(path) && File::open(path).and_then(holds_mark).unwrap_or(false)
}

fn holds_mark(mut file: File) -> io::Result<bool> {
    let (mut window, finder) = (Vec::new(), memchr::memmem::Finder::new(PROGRAM_MARK));
    while file.by_ref().take(1 << 20).read_to_end(&mut window)? > 0 {
        if finder.find(&window).is_some() {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(PROGRAM_MARK.len()));
    }
    Ok(false)
}

fn literal_program(script: &Script) -> Option<&str> {
    match script.run.first()? {
        Expr::Const(Const::Json(name)) if script.env.iter().all(|variable| variable.name != "PATH") => name.as_str(),
        _ => None,
    }
}
