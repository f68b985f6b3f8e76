//! Opening a run's log for writing, and replaying its branches under a chart that may have been edited.

use crate::history::Writer;
use crate::run::{Folding, Meta, Run, made_dir, names};
use crate::store::Durability;
use crate::workspace::Workspace;
use crate::{Error, Options, Result, Runnable, Runner, clock};
use hyperchart::log::{Fact, MAIN, Record};
use hyperchart::machine::{Machine, Program, Replay};
use hyperchart::model::value::ValueError;
use hyperchart::{Object, Str};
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
        let stored = run.meta()?;
        if let Some(theirs) = stored.chart_id.clone().filter(|theirs| *theirs != chart.chart().id) {
            return Err(Error::OtherChart { run: run.id().into(), theirs, ours: chart.chart().id.clone() });
        }
        chart.require_code()?;
        let writer = Writer::open(run.store().clone())?;
        let mut meta = with_origin(stored.clone(), run.runner(), chart);
        if let Some(dir) = &options.work_dir {
            (meta.work_dir, meta.started) = (Some(made_dir(dir)?), meta.started.or(Some(clock::now())));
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
            // `rewind --compatible` needs to know which chart did not fit.
            if matches!(opened, Err(Error::Incompatible { .. })) && meta.chart_source != stored.chart_source {
                run.write(
                    names::META,
                    &Meta { chart_source: meta.chart_source.clone(), ..stored.clone() },
                    Durability::Synced,
                )?;
            }
            branches.push(opened?);
        }
        if ledger.before.take().is_some() || run.store().get(names::CHART, 0)?.is_none() {
            run.adopt(chart)?;
        }
        if meta != stored && (stored.started.is_some() || meta.compiled) {
            run.write(names::META, &meta, Durability::Synced)?;
        }
        Ok((ledger, branches, notices))
    }

    /// Replays a branch, refusing it if its history does not fit the chart.
    pub fn replay(&mut self, name: &Str, notices: &mut Vec<String>) -> Result<Opened> {
        let is_unedited = self.before.is_none() && self.run.revisions()?.is_empty();
        let plain = is_unedited
            .then(|| self.writer.fold(name, None, || Folding::new(&self.program), Folding::push))
            .transpose()?;
        let machine = match plain.filter(|folded| folded.misfit.is_none()) {
            Some(folded) => folded.machine,
            None => self.replay_with_verdict(name, notices)?,
        };
        let dir = self.run.work_dir(self.writer.index()?.branch(name)?)?;
        let is_new = !dir.is_dir();
        if is_new && machine.outcome().is_none() && !dir.starts_with(self.run.dir()) {
            return Err(Error::WorkDir { dir, source: std::io::ErrorKind::NotFound.into() });
        }
        let workspace = Workspace::new(
            if dir.starts_with(self.run.dir()) { made_dir(&dir)? } else { dir },
            self.run.store().clone(),
        );
        if is_new && workspace.dir().is_dir() {
            machine.pins().iter().try_for_each(|(path, pin)| workspace.restore_if_missing(path, pin))?;
        }
        let mut opened = Opened { name: name.clone(), machine, workspace };
        if opened.machine.head().is_none() {
            // It was rewound to before its arguments, which the first record still holds.
            let first = self.writer.log()?.records(1..=1)?.pop().map(|first| first.record.fact);
            let given = if let Some(Fact::Args { args }) = first { args } else { Object::default() };
            let args = self.program.prepare_args(&given)?;
            self.record(&mut opened, Fact::Args { args })?;
        }
        Ok(opened)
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

/// `meta`, saying where `chart` comes from.
pub(super) fn with_origin(meta: Meta, runner: &Runner, chart: &Runnable) -> Meta {
    let own_program = runner.command_line.clone().filter(|_| runner.own.is_some());
    Meta {
        chart_id: Some(chart.chart().id.clone()),
        compiled: chart.is_compiled(),
        program: own_program.or(meta.program).filter(|_| chart.is_compiled()),
        chart_source: chart.source.clone().or(meta.chart_source),
        chart_dir: chart.dir.clone().or(meta.chart_dir),
        ..meta
    }
}
