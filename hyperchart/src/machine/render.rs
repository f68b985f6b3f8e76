//! From a pending action to the [`Job`] that runs it.

use super::Machine;
use super::contract::Contract;
use super::eval::{Rendered, Scope, each};
use super::job::{Claim, Job, JobId, Operand, Order, Read};
use super::tree::{Inst, Pending};
use crate::log::{Pin, Pins};
use crate::{Str, Value};
use hyperchart_model::chart::{Expr, NodeKind, Reenter, Ref, Source, Work};

impl Machine {
    /// The job for the action at `id`, or for its guard.
    pub(super) fn render(&self, id: JobId, pending: &Pending, guard: bool) -> Rendered<Box<Job>> {
        let contract = Contract { program: self.program.clone(), site: id.inst.site, guard };
        let claim = pending.claim().filter(|_| guard);
        let mut scope = Scope { event: claim.map(|claim| &claim.event), ..self.scope(id.inst) };
        let task = contract.task();
        let order = self.order(&mut scope, &task.work, claim)?;
        let artifacts = each(&task.artifacts, |artifact| scope.text(&artifact.path).map(Str::from))?;
        let mut needs = Pins::new();
        for path in &scope.files {
            needs.extend(self.pin(path, claim).map(|pin| (path.clone(), pin)));
        }
        if let Some(claim) = claim {
            needs.extend_from_slice(&claim.artifacts);
        }
        Ok(Box::new(Job {
            id,
            state: self.path(id.inst),
            invoke: pending.invoke,
            attempt: pending.attempt,
            visit: self.slot(id.inst).visits,
            order,
            artifacts,
            needs,
            claim: claim.cloned().map(Box::new),
            rejection: pending.rejection.clone(),
            backoff: pending.backoff.clone(),
            contract,
        }))
    }

    fn order(&self, scope: &mut Scope<'_>, work: &Work, claim: Option<&Claim>) -> Rendered<Order> {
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
                Order::Agent {
                    task: agent.task.as_ref().map(|task| scope.text(task)).transpose()?,
                    reads,
                    resume: self.reentry_message(scope.at)?,
                    session: self.slot(scope.at).extra().and_then(|extra| extra.session.clone()).map(Box::new),
                }
            }
            Work::Script(script) => Order::Script {
                run: each(&script.run, |word| scope.word(word))?,
                env: each(&script.env, |set| Ok((set.name.clone(), self.operand(scope, &set.value, claim)?)))?,
                stdin: script.stdin.as_ref().map(|stdin| scope.text(stdin)).transpose()?,
            },
            Work::User(user) => Order::User { prompt: scope.text(&user.prompt)? },
            Work::Function(function) => {
                Order::Function { args: each(&function.args, |arg| self.operand(scope, arg, claim))? }
            }
        })
    }

    fn operand(&self, scope: &mut Scope<'_>, expr: &Expr, claim: Option<&Claim>) -> Rendered<Operand> {
        let Expr::Ref(selector @ Ref { source: Source::Read(artifact), .. }) = expr else {
            return scope.value(expr).map(Operand::Value);
        };
        let path = scope.file(scope.at, *artifact).map_err(|problem| scope.error(selector, problem))?;
        Ok(Operand::Read(Box::new(Read {
            pin: self.pin(&path, claim),
            path,
            program: self.program.clone(),
            producer: self.program.site(scope.at.site, artifact.node),
            index: artifact.index as usize,
            steps: selector.path.to_vec(),
            or: selector.or.clone(),
        })))
    }

    /// A guard sees the claimed file; all others see only accepted ones.
    fn pin(&self, path: &str, claim: Option<&Claim>) -> Option<Pin> {
        let claimed = claim.and_then(|claim| claim.artifacts.iter().find(|(claimed, _)| claimed == path));
        claimed.map(|(_, pin)| pin).or_else(|| self.pins.get(path)).cloned()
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
