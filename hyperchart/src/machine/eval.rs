//! Selectors and templates, evaluated at one instance.

use super::Machine;
use super::computed::Suspended;
use super::tree::{Inst, Item};
use crate::log::{Event, Pin, Seq};
use crate::{Object, Str, Value};
use hyperchart_model::chart::{ArtifactId, Binding, Computation, Const, Expr, NodeId, Ref, Source, Step, Template};
use hyperchart_model::value::Number;
use std::fmt::Write;

/// A value that the chart asks for cannot be had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct RenderError(pub(super) String);

pub(super) type Rendered<T> = Result<T, RenderError>;

/// Values by name.
pub(super) type Bound = Vec<(Str, Value)>;

/// Where the values of Rust expressions come from.
#[derive(Clone, Copy)]
pub(super) enum Expressions<'a> {
    /// From the record of the state's latest entry.
    OfEntry,
    /// From the record in hand.
    Recorded(&'a Object),
    /// From their code. This is only for a live machine that is about to record the outcome.
    Evaluate,
}

/// Where an expression is read, and what is at hand there.
pub(super) struct Scope<'a> {
    pub machine: &'a Machine,
    pub at: Inst,
    pub event: Option<&'a Event>,
    pub error: Option<&'a str>,
    pub expressions: Expressions<'a>,
    /// The paths of the artifacts in the reader's checkout that have been handed out.
    pub files: Vec<Str>,
    /// The record that `diff()` takes the reader's checkout as of, if not the present.
    pub files_as_of: Option<Seq>,
    /// Whether a person reads it outside any checkout, perhaps after the reader's own has gone.
    pub is_for_person: bool,
}

impl Machine {
    pub(super) fn scope(&self, at: Inst) -> Scope<'_> {
        Scope {
            machine: self,
            at,
            event: None,
            error: None,
            expressions: Expressions::OfEntry,
            files: Vec::new(),
            files_as_of: None,
            is_for_person: false,
        }
    }

    /// A scope for a value that the next record will hold, such as a message.
    pub(super) fn evaluating_scope(&self, at: Inst) -> Scope<'_> {
        Scope { expressions: Expressions::Evaluate, ..self.scope(at) }
    }

    /// Where an action's present visit writes its artifact at `index`.
    pub(super) fn destination(&self, producer: Inst, index: u32) -> Result<Str, String> {
        let declared = self.node(producer).action().and_then(|action| action.artifacts().nth(index as usize));
        let path = self.scope(producer).text(&declared.ok_or_else(out_of_sight)?.path);
        path.map(Str::from).map_err(|error| error.0)
    }
}

/// Renders a list. Most are empty or short, and for those this is far cheaper than collecting results.
#[inline]
pub(super) fn each<T, U>(list: &[T], mut render: impl FnMut(&T) -> Rendered<U>) -> Rendered<Vec<U>> {
    let mut rendered = Vec::with_capacity(list.len());
    for item in list {
        rendered.push(render(item)?);
    }
    Ok(rendered)
}

/// Follows `path` into `value`.
pub(super) fn select(value: &Value, path: &[Step], or: Option<&Const>) -> Result<Value, String> {
    let mut value = value.clone();
    for step in path {
        value = match (step, &value) {
            (Step::Inline, _) => continue,
            (Step::Without(keys), Value::Object(object)) => {
                Value::object(object.iter().filter(|(key, _)| !keys.contains(key)).cloned())
            }
            (Step::Without(_), _) => return Err(format!("{} has no fields", value.kind())),
            (Step::Optional(key), _) => value.get(key).cloned().unwrap_or_default(),
            (Step::Field(key), Value::Array(items)) if key == "length" => (items.len() as u64).into(),
            (Step::Field(key), Value::Array(items)) => {
                let index = key.parse::<usize>().ok().filter(|index| index.to_string() == *key);
                let missing = || format!("an array of {} has no item `{key}`", items.len());
                index.and_then(|index| items.get(index)).ok_or_else(missing)?.clone()
            }
            (Step::Field(key), _) => {
                value.get(key).ok_or_else(|| format!("{} has no field `{key}`", value.kind()))?.clone()
            }
        };
    }
    Ok(match (value, or) {
        (Value::Null, Some(fallback)) => fallback.value(),
        (value, _) => value,
    })
}

/// A path as `chart.json` writes it: `a.b.0`.
pub(super) fn dotted(path: &[Step]) -> String {
    let keys = path.iter().filter_map(|step| match step {
        Step::Field(key) | Step::Optional(key) => Some(key.as_str()),
        Step::Inline | Step::Without(_) => None,
    });
    keys.collect::<Vec<_>>().join(".")
}

impl Scope<'_> {
    pub fn bind(&mut self, bindings: &[Binding]) -> Rendered<Bound> {
        each(bindings, |binding| Ok((binding.name.clone(), self.value(&binding.value)?)))
    }

    pub fn value(&mut self, expr: &Expr) -> Rendered<Value> {
        match expr {
            Expr::Const(literal) => Ok(literal.value()),
            Expr::Ref(selector) => self.selected(selector),
            Expr::Template(template) => self.text(template).map(Value::from),
            Expr::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Expr::Object(fields) => self.bind(fields).map(Value::object),
            Expr::Rust(computation) => self.computed(computation),
        }
    }

    fn computed(&mut self, computation: &Computation) -> Rendered<Value> {
        let values = match self.expressions {
            Expressions::Evaluate => return self.evaluate(computation),
            Expressions::Recorded(values) => Some(values),
            Expressions::OfEntry => self.machine.slot(self.at).extra().and_then(|extra| extra.computed.as_ref()),
        };
        let value = values.and_then(|values| values.get(&computation.name)).cloned();
        value.ok_or_else(|| RenderError(format!("`{}` has not been evaluated", computation.source)))
    }

    /// One word of a command.
    pub fn word(&mut self, expr: &Expr) -> Rendered<String> {
        match expr {
            Expr::Const(Const::Json(Value::String(literal))) => Ok(literal.as_str().into()),
            _ => Ok(self.value(expr)?.to_text()),
        }
    }

    pub fn text(&mut self, template: &Template) -> Rendered<String> {
        let mut text = String::new();
        let mut holes = template.refs.iter();
        for piece in &template.strings {
            text.push_str(piece);
            let Some(hole) = holes.next() else { continue };
            match self.selected(hole)? {
                Value::String(string) if !hole.json => text.push_str(&string),
                value @ (Value::Null | Value::Array(_) | Value::Object(_)) if !hole.json => {
                    return Err(
                        self.error(hole, format!("it is {}, which a template takes only as JSON", value.kind()))
                    );
                }
                value => write!(text, "{value}").map_err(|error| self.error(hole, error.to_string()))?,
            }
        }
        Ok(text)
    }

    pub fn selected(&mut self, selector: &Ref) -> Rendered<Value> {
        let value =
            self.source(&selector.source).and_then(|whole| select(&whole, &selector.path, selector.or.as_ref()));
        value.map_err(|problem| self.error(selector, problem))
    }

    fn source(&mut self, source: &Source) -> Result<Value, String> {
        let (machine, at) = (self.machine, self.at);
        let had = |value: Option<Value>, problem: &str| value.ok_or_else(|| problem.to_owned());
        match source {
            Source::Arg(name) => {
                let root = machine.slot(self.locate(NodeId::ROOT)?).extra();
                had(root.and_then(|root| root.args.as_ref()?.get(name)).cloned(), "the run has no such argument")
            }
            Source::Input { node, index } => had(
                machine.slot(self.locate(*node)?).inputs().get(*index as usize).cloned(),
                "its state has not been entered",
            ),
            Source::Result(node) => {
                had(machine.slot(self.locate(*node)?).result().cloned(), "that state has given no result")
            }
            Source::Visit(node) => {
                let action = self.locate(*node)?;
                // An action's expressions are evaluated just before the record that counts its visit.
                let is_beginning = matches!(machine.suspended(action), Some(Suspended::Entering(_)));
                Ok(machine.slot(action).visits.saturating_add(is_beginning.into()).into())
            }
            Source::Cost => {
                // Adding up prices leaves noise in the last digits, which a prompt would show.
                let dollars = (machine.usage.cost_usd * 1e9).round() / 1e9;
                had(Number::from_f64(dollars).map(Value::Number), "the cost is no number")
            }
            Source::Key(map) => Ok(self.item(*map)?.key.clone().into()),
            Source::Item(map) => Ok(self.item(*map)?.value.clone()),
            Source::Output => had(self.event.and_then(|event| event.output.clone()), "the event has no output"),
            Source::Event => had(self.event.map(Event::to_value), "there is no event here"),
            Source::Error => had(self.error.map(Value::from), "there is no failure here"),
            Source::File(artifact) => self.file(at, *artifact).map(|(path, _)| path.into()),
            Source::Destination(artifact) => machine.destination(at, artifact.index).map(Value::from),
            Source::Read(_) => Err("a file's content can only be a whole `env` value, `reads` item or argument".into()),
            Source::Files { artifact, maps } => {
                let mut writers = foldhash::HashMap::default();
                self.gather(at, maps, 0, &mut |scope, item, _| {
                    let (path, _) = scope.file(item, *artifact)?;
                    match writers.insert(super::files::normalized(&path), item) {
                        Some(earlier) => Err(machine.describe_item_clash(earlier, item, &path)),
                        None => Ok(path.into()),
                    }
                })
            }
            Source::Results { node, maps, optional } => self.gather(at, maps, 0, &mut |_, item, since| {
                let slot =
                    machine.locate(item, *node).map(|inst| machine.slot(inst)).filter(|slot| slot.result_at() >= since);
                let result = slot.and_then(|slot| slot.result().cloned()).or_else(|| optional.then_some(Value::Null));
                result.ok_or_else(|| format!("`{}` finished without it", machine.path(item)))
            }),
            Source::Diff(state) => self.patch(*state).map(Value::from),
            Source::Diffs(maps) => self.gather(at, maps, 0, &mut |_, item, _| Ok(machine.visit_patch(item).into())),
            Source::Changed(_) => Err("the paths can only be a whole `env` value, `reads` item or argument".into()),
            Source::Asset(name) => Ok(machine.program.asset_path(at.site, name).into()),
            Source::ActorInput => had(machine.actor_input(at).cloned(), "there is no actor here"),
            Source::Message(name) => had(machine.message_input(at, name).cloned(), "that message is not in hand"),
        }
    }

    fn locate(&self, node: NodeId) -> Result<Inst, String> {
        self.machine.locate(self.at, node).ok_or_else(out_of_sight)
    }

    fn item(&self, map: NodeId) -> Result<&Item, String> {
        let frame = self.machine.frame_of(self.at, self.machine.program.site(self.at.site, map));
        frame.and_then(|frame| self.machine.item(frame)).ok_or_else(out_of_sight)
    }

    /// One array for each map crossed. `since` keeps out what an earlier spawn left behind.
    fn gather(
        &mut self,
        from: Inst,
        maps: &[NodeId],
        since: Seq,
        each: &mut impl FnMut(&mut Self, Inst, Seq) -> Result<Value, String>,
    ) -> Result<Value, String> {
        let machine = self.machine;
        let Some((&map, inner)) = maps.split_first() else { return each(self, from, since) };
        match machine.spawn(machine.locate(from, map).ok_or_else(out_of_sight)?).filter(|spawn| spawn.at >= since) {
            Some(spawn) => {
                spawn.items.iter().map(|&item| self.gather(machine.body(item), inner, spawn.at, each)).collect()
            }
            None => Ok(Vec::new().into()),
        }
    }

    /// The path of a patch of what `state` or, with none, the reader's checkout has changed.
    pub fn patch(&self, state: Option<NodeId>) -> Result<Str, String> {
        let machine = self.machine;
        let present = || machine.present_point(machine.checkout_around(self.at));
        Ok(match state {
            Some(state) => machine.visit_patch(self.locate(state)?),
            None => machine.checkout_patch(self.files_as_of.unwrap_or_else(present)),
        })
    }

    /// The path of an artifact that has been accepted or, for its guard, claimed.
    /// If it was made in another checkout, this is the path of a copy, and its content comes with it.
    pub fn file(&mut self, reader: Inst, artifact: ArtifactId) -> Result<(Str, Option<Pin>), String> {
        let producer = self.machine.locate(reader, artifact.node).ok_or_else(out_of_sight)?;
        let is_guard = producer == reader && self.machine.pending(producer).is_some_and(|it| it.claim().is_some());
        let kept = self.machine.slot(producer).extra().and_then(|extra| extra.files.get(artifact.index as usize));
        let path = match kept {
            Some(path) if !is_guard => path.clone(),
            _ => self.machine.destination(producer, artifact.index)?,
        };
        let checkout = if self.is_for_person {
            super::checkouts::CheckoutIndex::ROOT
        } else {
            self.machine.checkout_around(self.at)
        };
        if !is_guard && let Some((copy, pin)) = self.machine.copy_outside(checkout, producer, &path) {
            return Ok((copy, Some(pin)));
        }
        self.files.push(path.clone());
        Ok((path, None))
    }

    /// Names the selector as an author would write it.
    pub fn error(&self, selector: &Ref, problem: String) -> RenderError {
        let spelled = self.machine.program.chart_of(self.at.site).spell(selector);
        RenderError(format!("cannot use `{spelled}`: {problem}"))
    }
}

fn out_of_sight() -> String {
    "it cannot be seen from here".into()
}
