//! From a pending action to the [`Job`] that runs it.

use super::Machine;
use super::contract::Contract;
use super::eval::{RenderError, Rendered, Scope, each};
use super::job::{Changed, Claim, Job, JobId, JobSpec, Operand, Read, WorkSpec};
use super::tree::{Inst, Pending};
use crate::log::{Pin, Pins};
use crate::{Str, Value};
use hyperchart_model::chart::{Const, Expr, NodeKind, Reenter, Ref, Source, Work};

impl Machine {
    /// The job for the action at `id`, or for its guard.
    pub(super) fn render(&self, id: JobId, pending: &Pending, guard: bool) -> Rendered<Box<Job>> {
        self.render_with(id, pending, pending.claim().filter(|_| guard))
    }

    /// The job for the guard that judges `claim` or, with none, for the action.
    pub(super) fn render_with(&self, id: JobId, pending: &Pending, claim: Option<&Claim>) -> Rendered<Box<Job>> {
        let contract = Contract { program: self.program.clone(), site: id.inst.site, guard: claim.map(|it| it.guard) };
        let event = claim.map(|claim| &claim.event);
        let mut scope = Scope { event, files_as_of: Some(pending.files_as_of), ..self.scope(id.inst) };
        let task = contract.task();
        let work = self.work_spec(&mut scope, &task.work, id, pending, claim)?;
        let artifacts: Vec<_> = each(&task.artifacts, |artifact| scope.text(&artifact.path).map(Str::from))?;
        let last_pins =
            artifacts.iter().filter_map(|path| Some((path.clone(), self.pin(id.inst, path, claim)?))).collect();
        let mut needs = Pins::new();
        for path in &scope.files {
            needs.extend(self.pin(id.inst, path, claim).map(|pin| (path.clone(), pin)));
        }
        if let Some(claim) = claim {
            needs.extend_from_slice(&claim.artifacts);
        }
        let spec = JobSpec {
            id,
            state: self.path(id.inst),
            invoke: pending.invoke,
            attempt: pending.attempt,
            fresh_since: pending.fresh_since,
            deadline: self.deadline(id.inst),
            visit: self.slot(id.inst).visits,
            work,
            checkouts: self.checkout_specs(self.checkout_around(id.inst))?,
            artifacts,
            last_pins,
            needs,
            claim: claim.cloned().map(Box::new),
            rejection: pending.rejection.clone(),
            backoff: pending.backoff.clone(),
        };
        Ok(Box::new(Job { spec, contract }))
    }

    fn work_spec(
        &self,
        scope: &mut Scope<'_>,
        work: &Work,
        id: JobId,
        pending: &Pending,
        claim: Option<&Claim>,
    ) -> Rendered<WorkSpec> {
        Ok(match work {
            Work::Agent(agent) => {
                let mut reads = Vec::new();
                for read in &agent.reads {
                    match self.operand(scope, read, claim)? {
                        Operand::Value(paths) => {
                            reads.extend(flattened(&paths).into_iter().map(Value::from).map(Operand::Value))
                        }
                        content => reads.push(content),
                    }
                }
                WorkSpec::Agent {
                    task: agent.task.as_ref().map(|task| scope.text(task)).transpose()?,
                    reads,
                    choices: Box::new(scope.agent_choices(agent)?),
                    resume: self.reentry_message(scope.at)?,
                    session: self.slot(scope.at).extra().and_then(|extra| extra.session.clone()).map(Box::new),
                }
            }
            Work::Script(script) => WorkSpec::Script {
                run: each(&script.run, |word| scope.word(word))?,
                env: each(&script.env, |set| Ok((set.name.clone(), self.operand(scope, &set.value, claim)?)))?,
                stdin: script.stdin.as_ref().map(|stdin| scope.text(stdin)).transpose()?,
            },
            Work::User(user) => WorkSpec::User { prompt: scope.text(&user.prompt)? },
            Work::Function(function) => {
                WorkSpec::Function { args: each(&function.args, |arg| self.operand(scope, arg, claim))? }
            }
            Work::Wait(_) => return Err(RenderError("a `wait` has no job".into())),
            Work::Merge(merge) => WorkSpec::Merge(Box::new(self.merge_spec(scope, merge, id, pending)?)),
        })
    }

    fn operand(&self, scope: &mut Scope<'_>, expr: &Expr, claim: Option<&Claim>) -> Rendered<Operand> {
        if let Expr::Ref(selector @ Ref { source: Source::Changed(state), .. }) = expr {
            let patch = scope.patch(*state).map_err(|problem| scope.error(selector, problem))?;
            return Ok(Operand::Changed(Box::new(Changed { patch, steps: selector.path.to_vec() })));
        }
        let Expr::Ref(selector @ Ref { source: Source::Read(artifact), .. }) = expr else {
            return scope.value(expr).map(Operand::Value);
        };
        let (path, copied) = scope.file(scope.at, *artifact).map_err(|problem| scope.error(selector, problem))?;
        Ok(Operand::Read(Box::new(Read {
            pin: copied.or_else(|| self.pin(scope.at, &path, claim)),
            path,
            producer: self.program.site(scope.at.site, artifact.node),
            index: artifact.index as usize,
            steps: selector.path.to_vec(),
            or: selector.or.as_ref().map(Const::value),
        })))
    }

    /// A guard sees the claimed file; all others see only accepted ones.
    fn pin(&self, reader: Inst, path: &str, claim: Option<&Claim>) -> Option<Pin> {
        let claimed = claim.and_then(|claim| claim.artifacts.iter().find(|(claimed, _)| claimed == path));
        claimed.map(|(_, pin)| pin).or_else(|| self.pin_in(self.checkout_around(reader), path)).cloned()
    }

    fn reentry_message(&self, agent: Inst) -> Rendered<Option<String>> {
        if self.slot(agent).visits < 2 {
            return Ok(None);
        }
        let root = self.program[agent.site].root;
        let policy =
            self.ancestry(agent).take_while(|inst| inst.site != root).find_map(|inst| match &self.node(inst).kind {
                NodeKind::Action(action) => Some((inst, action.reenter.as_ref()?)),
                NodeKind::Map(map) => Some((inst, map.reenter.as_ref()?)),
                _ => None,
            });
        match policy {
            Some((declarer, Reenter::Resume(message))) => self.scope(declarer).text(message).map(Some),
            _ => Ok(None),
        }
    }
}

/// A path, or every path in arrays of them.
pub(super) fn flattened(paths: &Value) -> Vec<String> {
    match paths {
        Value::Array(items) => items.iter().flat_map(flattened).collect(),
        path => vec![path.to_text()],
    }
}
