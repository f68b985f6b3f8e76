//! Opening a run's log for writing, and replaying its branches under a chart that may have been edited.

use crate::history::Writer;
use crate::run::{Folding, Meta, Run, made_dir, names};
use crate::store::{Durability, StoreError};
use crate::workspace::{Workspace, WorkspaceError};
use crate::{Error, Options, Result, Runnable, clock};
use hyperchart::log::{Fact, MAIN, Record};
use hyperchart::machine::{Machine, Program, Replay};
use hyperchart::model::value::ValueError;
use hyperchart::{Object, Str};
use std::io::Read;
use std::sync::Arc;

/// The log's writer, and the chart that gives it its meaning.
pub(super) struct Ledger {
    pub run: Run,
    pub writer: Writer,
    pub program: Arc<Program>,
    /// The stored chart, until an edited one has been found to fit.
    pub before: Option<Arc<Program>>,
}

/// A branch that has been replayed.
pub(super) struct Opened {
    pub name: Str,
    pub machine: Machine,
    pub workspace: Workspace,
}

impl Ledger {
    pub fn open(run: &Run, chart: &Runnable, options: &Options) -> Result<(Self, Vec<Opened>, Vec<String>)> {
        run.require_own(chart)?;
        chart.require_code()?;
        let (writer, stored) = (run.writer()?, run.meta()?);
        if let Some(dir) = &options.work_dir {
            if !options.branches.is_empty() && !options.branches.contains(&MAIN.into()) {
                let problem = "it moves only `main`; a fork's directory is chosen by `fork --work-dir`";
                return Err(Error::invalid("--work-dir")(ValueError::new(problem)));
            }
            let started = stored.started.or(Some(clock::now()));
            let meta = Meta { work_dir: Some(made_dir(dir)?), started, ..stored.clone() };
            run.write(names::META, &meta, Durability::Synced)?;
        }
        let mut ledger =
            Self { run: run.clone(), writer, program: run.program(chart), before: run.program_before(chart)? };
        let (mut branches, mut notices) = (Vec::<Opened>::new(), Vec::new());
        let main = [MAIN.into()];
        for name in if options.branches.is_empty() { &main[..] } else { &options.branches } {
            if branches.iter().any(|branch| branch.name == *name) {
                continue;
            }
            let opened = ledger.replay(name, &mut notices);
            if let Err(refusal) = &opened {
                // A refusal moves nothing, but `rewind --compatible` needs to know which chart did not fit.
                let mut kept = stored.clone();
                if matches!(refusal, Error::Incompatible { .. }) {
                    kept.chart_source = stored.clone().with_origin(run.runner(), chart).chart_source;
                }
                if kept != run.meta()? {
                    run.write(names::META, &kept, Durability::Synced)?;
                }
            }
            branches.push(opened?);
        }
        run.adopt(chart, ledger.before.take().is_some())?;
        Ok((ledger, branches, notices))
    }

    /// Replays a branch, refusing it if its history does not fit the chart.
    pub fn replay(&mut self, name: &Str, notices: &mut Vec<String>) -> Result<Opened> {
        // A log that was torn in its first line has no branch yet.
        if !self.run.store().read_log(0)?.bytes().map_while(Result::ok).any(|byte| byte == b'\n') {
            self.writer.begin(clock::now())?;
        }
        let is_unedited = self.before.is_none() && self.run.revisions()?.is_empty();
        let plain = is_unedited
            .then(|| self.writer.fold(name, None, || Folding::new(&self.program), Folding::push))
            .transpose()?;
        let machine = match plain.filter(|folded| !folded.has_strayed) {
            Some(folded) => folded.machine,
            None => self.replay_with_verdict(name, notices)?,
        };
        let dir = self.run.work_dir(self.writer.index()?.branch(name)?)?;
        let is_new = !dir.is_dir();
        if is_new && machine.outcome().is_none() && !dir.starts_with(self.run.dir()) {
            return Err(Error::WorkDir { dir, source: rustix::io::Errno::NOENT.into() });
        }
        let workspace = Workspace::new(
            if dir.starts_with(self.run.dir()) { made_dir(&dir)? } else { dir },
            self.run.store().clone(),
        );
        self.run.arrive(name, &machine, &workspace)?;
        if is_new && workspace.dir().is_dir() {
            for (path, pin) in machine.pins() {
                match workspace.restore_if_missing(&path, &pin) {
                    // A log can come without its files. Only a state that needs one has to fail.
                    Err(WorkspaceError::Store(StoreError::NoSuchObject(_))) => {}
                    restored => restored?,
                }
            }
        }
        let mut opened = Opened { name: name.clone(), machine, workspace };
        if opened.machine.head().is_none() {
            let given = self.first_args()?;
            let args = self.program.prepare_args(&given)?;
            self.record(&mut opened, Fact::Args { args })?;
        }
        Ok(opened)
    }

    /// The arguments for a branch that was rewound to before them, or whose log was cut that short.
    fn first_args(&mut self) -> Result<Object> {
        let first = self.writer.log()?.records(1..=1)?.pop().map(|first| first.record.fact);
        match (first, self.run.meta()?) {
            (Some(Fact::Args { args }), _) | (_, Meta { args: Some(args), .. }) => Ok(args),
            (_, Meta { run_id: None, .. }) => Ok(Object::default()),
            _ => Err(Error::invalid("log.jsonl")(ValueError::new("it has lost the run's arguments; start a new run"))),
        }
    }

    fn replay_with_verdict(&mut self, name: &Str, notices: &mut Vec<String>) -> Result<Machine> {
        let replay =
            self.writer.fold(name, None, || Replay::new(self.program.clone(), self.before.clone()), Replay::push)?;
        let (machine, verdict) = replay.finish();
        if let Some(conflict) = verdict.conflict {
            return Err(Error::Incompatible {
                run: self.run.id().into(),
                branch: name.clone(),
                conflict: Box::new(conflict),
            });
        }
        let reworded: std::collections::BTreeSet<_> =
            verdict.stale.iter().filter_map(|stale| Some(stale.state.as_ref()?.template())).collect();
        if self.before.is_some() {
            notices.push(match reworded.iter().map(|state| format!("`{state}`")).collect::<Vec<_>>().join(", ") {
                states if states.is_empty() => "the chart has changed, and the run's history still fits it".into(),
                states => format!("the chart has changed at {states}; work that is already finished there is kept"),
            });
        }
        Ok(machine)
    }

    /// Stages a fact for a machine that is not live.
    pub fn record(&mut self, branch: &mut Opened, fact: Fact) -> Result<()> {
        let record = Record { seq: self.writer.next_seq()?, parent: branch.machine.head(), time: clock::now(), fact };
        branch.machine.apply(&record).map_err(|error| Error::invalid("the answer")(ValueError::new(error)))?;
        Ok(self.writer.stage(&branch.name, std::slice::from_ref(&record), record.time)?)
    }
}
