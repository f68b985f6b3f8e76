//! Whether a value may enter the log: arguments, replies, artifacts and messages.

use super::program::{Program, Site};
use super::settings::known_value;
use crate::limits::{check_items, check_value};
use crate::log::Event;
use crate::{Object, Str, Value};
use hyperchart_model::chart::{
    Action, Chart, Expr, Map, Merge, Node, NodeKind, Post, Ref, Reply, Returns, Sandbox, Source, Task, Type, Work,
    exit_event,
};
use hyperchart_model::check::suggest;
use hyperchart_model::value::ValueError;
use std::sync::Arc;

/// Why an answer was not taken. The text is meant for whoever gave it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// The state has no transition for the event.
    #[error("`{event}` is not one of this state's events: {}", allowed.join(", "))]
    UnknownEvent {
        /// What was given.
        event: Str,
        /// What would be taken.
        allowed: Vec<Str>,
    },
    /// The event needs an output.
    #[error("`{0}` needs an output")]
    MissingOutput(Str),
    /// The output does not fit the reply's type.
    #[error("the output of `{event}` does not fit: {error}")]
    BadOutput {
        /// The event.
        event: Str,
        /// How it does not fit.
        error: ValueError,
    },
}

/// Why a run cannot start with some arguments.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ArgsError {
    /// The chart has no such argument.
    #[error("the chart has no argument `{name}`; {hint}")]
    Unknown {
        /// What was given.
        name: Str,
        /// A near name, or the list of names.
        hint: String,
    },
    /// An argument with no default was left out.
    #[error("the argument `{0}` is required; pass it as {0}=VALUE")]
    Missing(Str),
    /// A value does not fit its argument's type, or a limit.
    #[error("the argument `{name}` does not fit: {error}")]
    Invalid {
        /// The argument.
        name: Str,
        /// How it does not fit.
        error: ValueError,
    },
}

/// An event that has passed a [`Contract`], in the form that a replay will see.
#[derive(Clone, Debug)]
pub struct CheckedEvent(pub(super) Event);

impl std::ops::Deref for CheckedEvent {
    type Target = Event;

    fn deref(&self) -> &Event {
        &self.0
    }
}

/// What one action state, or its guard, must deliver.
#[derive(Clone)]
pub struct Contract {
    pub(super) program: Arc<Program>,
    pub(super) site: Site,
    /// For a guard: its place among the state's.
    pub(super) guard: Option<usize>,
}

impl Program {
    /// The contract of every action and every guard, in the chart and the charts inside it.
    pub fn contracts(self: &Arc<Self>) -> impl Iterator<Item = Contract> {
        let actions = self.sites().filter_map(|site| Some((site, self.node(site).action()?)));
        actions.flat_map(move |(site, action)| {
            let guards = (0..action.guards.len()).map(Some);
            [None].into_iter().chain(guards).map(move |guard| Contract { program: self.clone(), site, guard })
        })
    }
}

impl Contract {
    /// The chart that declares the state: the run's own, or one inside it.
    pub fn chart(&self) -> &Chart {
        self.program.chart_of(self.site)
    }

    /// The state.
    pub fn node(&self) -> &Node {
        self.program.node(self.site)
    }

    /// The state's action, with its guard and policies.
    pub fn action(&self) -> &Action {
        self.node().action().expect("contracts are made only for action states")
    }

    /// What runs: the action's task, or its guard's.
    pub fn task(&self) -> &Task {
        let action = self.action();
        self.guard.map_or(&action.task, |guard| &action.guards[guard].task)
    }

    /// What this job is allowed if it is confined, or `None` if it is not.
    ///
    /// An agent is confined, and so is the script guard of an agent or a merge. A script and its guard are confined
    /// only if their state has a `sandbox` entry. The nearest entry, of the state or else of a chart around it, says
    /// whether the sandbox is `off`. If it is not, the job is allowed all that any of those entries allows.
    pub fn sandbox(&self) -> Option<Sandbox> {
        let is_confined = match (&self.action().task.work, &self.task().work) {
            (Work::Agent(_) | Work::Merge(_), Work::Agent(_) | Work::Script(_)) => true,
            (Work::Script(_), Work::Script(_)) => self.node().sandbox.is_some(),
            _ => false,
        };
        let sites = std::iter::successors(Some(self.site), |&site| self.program[site].parent);
        let mut entries = sites.filter_map(|site| self.program.node(site).sandbox.as_ref()).peekable();
        if !is_confined || entries.peek().is_some_and(|nearest| nearest.allows.is_none()) {
            return None;
        }
        Some(entries.filter_map(|entry| entry.allows.as_ref()).fold(Sandbox::default(), |sum, more| sum.union(more)))
    }

    /// A merge gives only its own variants, and `Rejected` only if something can refuse it.
    fn handled_events(&self) -> impl Iterator<Item = &Str> {
        let id = self.program.id(self.site);
        let is_merge = self.node().merge().is_some();
        let can_occur =
            move |owner, event: &Str| !is_merge || owner == id && (event != Merge::REJECTED || self.can_reject());
        self.chart().handlers(id).filter(move |(owner, way)| can_occur(*owner, &way.event)).map(|(_, way)| &way.event)
    }

    /// For a merge: whether it has a guard, or a `protect` applies. One of an outer chart counts too.
    fn can_reject(&self) -> bool {
        let mut sites = std::iter::successors(Some(self.site), |&site| self.program[site].parent);
        self.chart().merge_can_reject(self.program.id(self.site))
            || sites.any(|site| self.program.node(site).checkout.as_ref().is_some_and(|own| !own.protect.is_empty()))
    }

    /// The events that the state may answer with, its own first.
    pub fn events(&self) -> Vec<Str> {
        let mut events: Vec<Str> = Vec::new();
        for event in self.handled_events() {
            if !events.contains(event) {
                events.push(event.clone());
            }
        }
        events
    }

    /// The event that is meant when a script or a function names none.
    pub fn implicit_event(&self) -> Option<Str> {
        match &*self.node().on {
            [] => <[Str; 1]>::try_from(self.events()).ok().map(|[only]| only),
            [first, others @ ..] => others.iter().all(|arm| arm.event == first.event).then(|| first.event.clone()),
        }
    }

    /// The answer of a script that has exited with `status`, if its state branches on that. `output` is the end of
    /// what it printed.
    pub fn exit(&self, status: i32, output: &str) -> Option<CheckedEvent> {
        let name = exit_event(status);
        let is_branch = self.guard.is_none() && status != 0 && self.action().exit_for(&name).is_some();
        is_branch.then(|| CheckedEvent(Event::new(name, Some(output.into()))))
    }

    /// The schema of the output that `event` must carry, if it must carry one.
    pub fn output_schema(&self, event: &str) -> Option<Value> {
        match &self.task().reply {
            Reply::Any => None,
            Reply::Output(ty) => Some(ty.schema()),
            Reply::Event(ty) => ty.output_schema(event),
        }
    }

    /// Takes an answer if the event is allowed and its output fits. A guard may use any event's name.
    pub fn check(&self, event: Event) -> Result<CheckedEvent, Refusal> {
        if self.guard.is_none() && self.program.handler(self.site, &event.name).is_none() {
            return Err(Refusal::UnknownEvent { event: event.name, allowed: self.events() });
        }
        if let (Reply::Any, None) = (&self.task().reply, &event.output) {
            return Ok(CheckedEvent(event));
        }
        let name = event.name.clone();
        let bad = |error| Refusal::BadOutput { event: name.clone(), error };
        match (&self.task().reply, &event.output) {
            (Reply::Output(_), None) => Err(Refusal::MissingOutput(name)),
            (Reply::Output(ty), Some(output)) => {
                Ok(CheckedEvent(Event::new(name.clone(), Some(self.program.conform(ty, output).map_err(bad)?))))
            }
            (Reply::Event(ty), output) if self.node().on.iter().any(|own| own.event == name) => {
                if output.is_none() && ty.output_schema(&name).is_some() {
                    return Err(Refusal::MissingOutput(name));
                }
                self.program.conform_event(ty, event).map(CheckedEvent).map_err(bad)
            }
            (_, output) => output.as_ref().map_or(Ok(()), check_value).map_err(bad).and(Ok(CheckedEvent(event))),
        }
    }

    /// Checks the content of the task's artifact at `index` against its shape, if it has one.
    pub fn check_artifact(&self, index: usize, content: &Value) -> Result<(), ValueError> {
        let shape = self.task().artifacts.get(index).and_then(|artifact| artifact.shape.as_ref());
        shape.map_or(Ok(()), |shape| self.program.fit(shape, content).map(drop))
    }
}

impl Program {
    /// `value` as the log will hold it, if it fits its type and a replay would take it back.
    pub(super) fn conform(&self, ty: &Type, value: &Value) -> Result<Value, ValueError> {
        let normal = self.fit(ty, value)?;
        if normal != *value {
            self.fit(ty, &normal).map_err(unreadable)?;
        }
        Ok(normal)
    }

    /// `value` as its type writes it, if it is within the limits, fits the schema and decodes.
    pub(super) fn fit(&self, ty: &Type, value: &Value) -> Result<Value, ValueError> {
        check_value(value)?;
        if let Some(validate) = self.validator(ty, None)? {
            validate(value)?;
        }
        let normal = ty.normalize(value)?;
        check_value(&normal).map(|()| normal)
    }

    /// Like [`conform`](Self::conform), for a whole event. Only its own output's schema is used, which gives a sharper error.
    pub(super) fn conform_event(&self, ty: &Type, mut event: Event) -> Result<Event, ValueError> {
        if let Some(output) = &event.output {
            check_value(output)?;
            match self.validator(ty, Some(&event.name))? {
                Some(validate) => validate(output)?,
                None if ty.output_schema(&event.name).is_none() => event.output = None,
                None => {}
            }
        }
        let normal = retyped_event(ty, &event)?;
        if normal.output != event.output {
            retyped_event(ty, &normal).map_err(unreadable)?;
        }
        normal.output.as_ref().map_or(Ok(()), check_value).map(|()| normal)
    }

    /// The arguments that a run will record: `given`, checked, with defaults applied.
    pub fn prepare_args(&self, given: &Object) -> Result<Object, ArgsError> {
        let chart = self.chart();
        let names = || chart.args.iter().map(|param| param.name.as_str());
        let undeclared = || given.iter().filter(|(name, _)| !names().any(|known| known == name));
        if let Some((name, _)) = undeclared().next().filter(|_| !chart.open_args) {
            let hint = match suggest(name, names()) {
                Some(near) => format!("did you mean `{near}`?"),
                None if chart.args.is_empty() => "it takes none".into(),
                None => format!("it takes {}", names().collect::<Vec<_>>().join(", ")),
            };
            return Err(ArgsError::Unknown { name: name.clone(), hint });
        }
        let mut args = Vec::new();
        for param in &chart.args {
            let name = param.name.clone();
            match (given.get(&name).cloned().or_else(|| Some(param.default.as_ref()?.value())), &param.ty) {
                (Some(value), Some(ty)) => match self.conform(ty, &value) {
                    Ok(value) => args.push((name, value)),
                    Err(error) => return Err(ArgsError::Invalid { name, error }),
                },
                (Some(value), None) => args.push((name, value)),
                (None, _) if chart.open_args => {}
                (None, _) => return Err(ArgsError::Missing(name)),
            }
        }
        args.extend(undeclared().cloned());
        let args = Object::from(args);
        check_value(&args.clone().into()).map_err(|error| {
            let culprit = args.iter().find(|(_, value)| check_value(value).is_err()).or(args.last());
            ArgsError::Invalid { name: culprit.map(|(name, _)| name.clone()).unwrap_or_default(), error }
        })?;
        check_uses(chart, &args)?;
        Ok(args)
    }

    /// Compiles every schema of a loaded chart, so that a bad one stops a run before it starts.
    /// The error's field is the state that holds it.
    pub fn check_schemas(&self) -> Result<(), ValueError> {
        let args = self.chart().args.iter().filter_map(|param| Some((param.name.as_str(), param.ty.as_ref()?)));
        let nodes = self.sites().map(|site| self.node(site));
        let signals = self.signal_declarations().filter_map(|it| Some((it.name.as_str(), it.payload.as_ref()?)));
        let mut types = args
            .chain(signals)
            .chain(nodes.flat_map(|node| checked_types(node).into_iter().map(|ty| (node.path.as_str(), ty))));
        types.try_for_each(|(place, ty)| match ty {
            Type::Rust { .. } => Ok(()),
            _ => self.validator(ty, None).map(drop).map_err(|error| ValueError::new(error).in_field(place)),
        })
    }
}

/// Refuses an argument that makes no sense for a setting of `chart`, or of a chart inside it, or that has more items
/// than a map or a batch could take.
fn check_uses(chart: &Chart, args: &Object) -> Result<(), ArgsError> {
    let selected = |expr: &Expr| {
        let Expr::Ref(Ref { source: Source::Arg(name), .. }) = expr else { return None };
        Some((name.clone(), known_value(expr, args)?))
    };
    for node in &chart.nodes {
        for (kind, expr) in node.settings() {
            if let Some((name, value)) = selected(expr) {
                kind.check(&value).map_err(|why| ArgsError::Invalid { name, error: ValueError::new(why) })?;
            }
        }
        match &node.kind {
            NodeKind::Map(Map { over, .. }) | NodeKind::Post(Post { input: over, batch: true, .. }) => {
                // What is no collection at all is left to its state, which the run may never reach.
                if let Some((name, items @ (Value::Array(_) | Value::Object(_)))) = selected(over) {
                    check_items(&items).map_err(|why| ArgsError::Invalid { name, error: ValueError::new(why) })?;
                }
            }
            NodeKind::Chart(inner) => {
                for binding in &inner.args {
                    let Some((name, value)) = selected(&binding.value) else { continue };
                    let passed = Object::from(vec![(binding.name.clone(), value)]);
                    if let Err(ArgsError::Invalid { error, .. }) = check_uses(&inner.chart, &passed) {
                        return Err(ArgsError::Invalid { name, error });
                    }
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// `event` as the `events` enum `ty` would write it.
pub(super) fn retyped_event(ty: &Type, event: &Event) -> Result<Event, ValueError> {
    let normal = ty.normalize(&event.to_value()).map_err(|mut error| {
        error.field = error.field.strip_prefix("output").unwrap_or(&error.field).trim_start_matches('.').into();
        error
    })?;
    Event::from_value(&normal).ok_or_else(|| ValueError::new("the type does not encode as an event"))
}

fn unreadable(error: ValueError) -> ValueError {
    let fix = "check its serde attributes, such as `skip_serializing` with no `default`";
    ValueError::new(format_args!("its Rust type cannot read back what it writes ({error}); {fix}"))
}

fn checked_types(node: &Node) -> Vec<&Type> {
    let mut types = Vec::new();
    match &node.kind {
        NodeKind::Action(action) => {
            for task in action.tasks() {
                if let Reply::Output(ty) | Reply::Event(ty) = &task.reply {
                    types.push(ty);
                }
            }
            types.extend(action.artifacts().filter_map(|artifact| artifact.shape.as_ref()));
        }
        NodeKind::Actor(actor) => {
            types.push(&actor.input);
            for message in &actor.protocol {
                types.push(&message.input);
                match &message.returns {
                    Returns::Void => {}
                    Returns::Single(ty) | Returns::Event(ty) => types.push(ty),
                    Returns::Named(replies) => types.extend(replies.iter().map(|(_, ty)| ty)),
                }
            }
        }
        _ => {}
    }
    types
}
