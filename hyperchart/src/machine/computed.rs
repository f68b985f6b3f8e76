//! States that wait for the values of their Rust expressions.
//!
//! A fold never runs an author's code. It suspends the state that needs some, and a `computed` record lets it go on.
//! A live machine writes that record before anything else, so it shares the sync of the record that made it due.

use super::Machine;
use super::definitions::Part;
use super::eval::{Bound, Expressions, RenderError, Rendered, Scope};
use super::fold::{Folded, Replayed, refuse, undecodable};
use super::schedule::{Due, Turn};
use super::tree::{Activity, Inst};
use crate::limits::check_value;
use crate::log::{Cause, Choice, Computed, Event, Fact, StatePath};
use crate::{Object, Value};
use hyperchart_model::chart::{CodeError, Computation, Expr, Node, Target, Trigger};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What a state will do once it has its values.
#[derive(Clone)]
pub(super) enum Suspended {
    /// Finish being entered, with what the way in has passed.
    Entering(Bound),
    Leaving(Leaving),
}

/// Why a state is being left, and what its arms can read.
#[derive(Clone)]
pub(super) struct Leaving {
    pub cause: Cause,
    pub event: Option<Event>,
    pub error: Option<String>,
    /// For a `limit`: the inputs of the state's last visit, which it gets back.
    pub earlier_inputs: Box<[Value]>,
}

impl Leaving {
    pub fn because(cause: Cause) -> Self {
        Self { cause, event: None, error: None, earlier_inputs: Box::default() }
    }

    /// For the transitions that `event` takes.
    pub fn on(event: Event) -> Self {
        let cause = Cause::On(event.name.clone());
        Self { event: Some(event), ..Self::because(cause) }
    }
}

struct Arm<'a> {
    condition: Option<&'a Expr>,
    target: &'a Target,
}

/// The ways out of `node` for `cause`, in the order in which they are tried.
fn arms<'a>(node: &'a Node, cause: &Cause) -> Vec<Arm<'a>> {
    let applies = |trigger: &Trigger| match (trigger, cause) {
        (Trigger::On(on), Cause::On(event)) => on.event == *event,
        (Trigger::Exit(exit), Cause::On(event)) => {
            node.action().and_then(|action| action.exit_for(event)).is_some_and(|first| first.event == exit.event)
        }
        (Trigger::Done, Cause::Done)
        | (Trigger::After(_), Cause::After)
        | (Trigger::Catch, Cause::Catch)
        | (Trigger::Limit(_), Cause::Limit) => true,
        _ => false,
    };
    let arm = |(trigger, target): (Trigger<'a>, &'a Target)| Arm {
        condition: trigger.transition().and_then(|transition| transition.condition.as_deref()),
        target,
    };
    node.edges().filter(|(trigger, _)| applies(trigger)).map(arm).collect()
}

/// Runs an author's code. The error is its own with every cause, or says that `subject` panicked.
pub fn catching_panics<T>(subject: &str, code: impl FnOnce() -> Result<T, CodeError>) -> Result<T, String> {
    let returned = catch_unwind(AssertUnwindSafe(code)).map_err(|panic| {
        let message = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(|it| &**it));
        format!("{subject} panicked: {}", message.unwrap_or("no message"))
    })?;
    returned.map_err(|error| {
        let causes = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
        causes.fold(error.to_string(), |all, cause| if all.contains(&cause) { all } else { format!("{all}: {cause}") })
    })
}

impl Scope<'_> {
    /// Runs the expression's code.
    pub fn evaluate(&mut self, computation: &Computation) -> Rendered<Value> {
        let failed = |problem: &str| RenderError(format!("cannot evaluate `{}`: {problem}", computation.source));
        let evaluate = computation.evaluate.ok_or_else(|| failed("only the chart's own program has its code"))?;
        let reads = super::eval::each(&computation.reads, |read| self.selected(read))?;
        let value = catching_panics("it", || evaluate(&reads)).map_err(|problem| failed(&problem))?;
        check_value(&value).map_err(|error| failed(&error.to_string()))?;
        Ok(value)
    }

    /// The place of the first of `arms` whose condition is true.
    fn first_true(&mut self, arms: &[Arm]) -> Rendered<usize> {
        for (place, arm) in arms.iter().enumerate() {
            match arm.condition.map(|condition| self.value(condition)).transpose()? {
                None | Some(Value::Bool(true)) => return Ok(place),
                Some(Value::Bool(false)) => {}
                Some(other) => return Err(RenderError(format!("a condition is true or false, not {}", other.kind()))),
            }
        }
        Err(RenderError("no condition is true".into()))
    }
}

impl Machine {
    /// Has `inst` wait for its values.
    pub(super) fn suspend(&mut self, inst: Inst, suspended: Suspended) {
        self.slot_mut(inst).activity = Activity::Suspended(Box::new(suspended));
        self.register(inst);
        self.schedule(Due::Compute(inst));
    }

    /// Ends all that is under way at `inst`, and has it wait to learn where it leads and with what.
    pub(super) fn suspend_leaving(&mut self, inst: Inst, leaving: Leaving) {
        self.exit(inst);
        self.suspend(inst, Suspended::Leaving(leaving));
    }

    pub(super) fn suspended(&self, inst: Inst) -> Option<&Suspended> {
        if let Activity::Suspended(suspended) = &self.slot(inst).activity { Some(suspended) } else { None }
    }

    fn leaving_scope<'a>(&'a self, inst: Inst, leaving: &'a Leaving, expressions: Expressions<'a>) -> Scope<'a> {
        Scope { event: leaving.event.as_ref(), error: leaving.error.as_deref(), expressions, ..self.scope(inst) }
    }

    /// Evaluates what `inst` waits for, and records it. With a `forced` arm, no condition is asked.
    pub(super) fn write_computed(&mut self, inst: Inst, forced: Option<usize>, turn: &mut Turn) -> Replayed<()> {
        let (mut scope, choice, computations): (_, _, Vec<_>) = match self.suspended(inst) {
            None => return Ok(()),
            Some(Suspended::Entering(_)) => (self.scope(inst), None, self.program[inst.site].on_entry.iter().collect()),
            Some(Suspended::Leaving(leaving)) => {
                let mut scope = self.leaving_scope(inst, leaving, Expressions::Evaluate);
                let arms = arms(self.node(inst), &leaving.cause);
                let arm = forced.map_or_else(|| scope.first_true(&arms), Ok)?;
                let Some(Arm { target, .. }) = arms.get(arm) else { return refuse("the state has no such arm") };
                let name = self.node(self.in_frame(inst, target.node)).id.clone();
                (scope, Some(Choice { cause: leaving.cause.clone(), arm, target: name }), target.computations())
            }
        };
        let values = super::eval::each(&computations, |it| Ok((it.name.clone(), scope.evaluate(it)?)))?.into();
        let definition = self.unrecorded_copy(inst.site, Part::Expressions);
        self.write(Fact::Computed(Box::new(Computed { state: self.path(inst), choice, values, definition })), turn)
    }

    pub(super) fn fold_computed(&mut self, computed: &Computed) -> Replayed {
        let Some(inst) = self.active_leaf(&computed.state) else { return Ok(Folded::Skipped) };
        let program = self.program.clone();
        match (self.suspended(inst), &computed.choice) {
            (Some(Suspended::Entering(bound)), None) => {
                let bound = bound.clone();
                let values = self.recorded_values(program[inst.site].on_entry.iter(), &computed.values)?;
                self.slot_mut(inst).extra_mut().computed = Some(values);
                self.finish_entering(inst, bound);
            }
            (Some(Suspended::Leaving(leaving)), Some(choice)) if leaving.cause == choice.cause => {
                let target = self.chosen_target(inst, program.node(inst.site), choice, &computed.values)?;
                let values = self.recorded_values(target.computations(), &computed.values)?;
                let bound = self.leaving_scope(inst, leaving, Expressions::Recorded(&values)).bind(&target.bindings)?;
                if leaving.cause == Cause::Limit {
                    let earlier_inputs = leaving.earlier_inputs.clone();
                    self.slot_mut(inst).data_mut().inputs = earlier_inputs;
                }
                self.go(inst, target.node, bound);
            }
            _ => return refuse("the state no longer evaluates an expression at this point"),
        }
        self.definitions.record(inst.site, Part::Expressions, computed.definition.as_ref());
        Ok(Folded::Applied)
    }

    /// The target of the recorded arm. An edit may have moved that arm among the others.
    fn chosen_target<'n>(&self, inst: Inst, node: &'n Node, choice: &Choice, values: &Object) -> Replayed<&'n Target> {
        let arms = arms(node, &choice.cause);
        let leads_there = |target: &&Target| self.node(self.in_frame(inst, target.node)).id == choice.target;
        let has_values = |target: &&Target| target.computations().iter().all(|it| values.get(&it.name).is_some());
        let candidates = || arms.get(choice.arm).into_iter().chain(&arms).map(|arm| arm.target).filter(leads_there);
        match candidates().find(has_values).or_else(|| candidates().next()) {
            Some(target) => Ok(target),
            None => refuse(format!("it led to `{}`, and now no arm of `{}` does", choice.target, choice.cause)),
        }
    }

    /// `recorded`, if it has a value for each of `computations` that fits its type.
    fn recorded_values<'c>(
        &self,
        computations: impl IntoIterator<Item = &'c Computation>,
        recorded: &Object,
    ) -> Replayed<Object> {
        let mut retyped = Vec::new();
        for Computation { name, source, ty, .. } in computations {
            let Some(value) = recorded.get(name) else { return refuse(format!("`{source}` was not evaluated then")) };
            if let Some(ty) = ty.as_ref().filter(|_| self.is_retyping()) {
                let value =
                    self.retyped(ty, value).map_err(|it| undecodable(&format!("the value of `{source}`"), it))?;
                retyped.push((name.clone(), value));
            }
        }
        Ok(if retyped.is_empty() { recorded.clone() } else { recorded.iter().cloned().chain(retyped).collect() })
    }

    /// How many arms `state` has for `cause`.
    pub(crate) fn arm_count(&self, state: &StatePath, cause: &Cause) -> usize {
        self.named.get(state).map_or(0, |&inst| arms(self.node(inst), cause).len())
    }

    /// Has a state that waits for its conditions take `arm`, whatever they would say. It starts nothing.
    pub(crate) fn force_arm(&mut self, state: &StatePath, arm: usize, turn: &mut Turn) -> Replayed<()> {
        let Some(inst) = self.active_leaf(state) else { return refuse("the state is not active") };
        self.live.get_or_insert_default();
        self.write_computed(inst, Some(arm), turn)
    }
}
