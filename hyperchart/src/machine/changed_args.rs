//! Arguments that a fork or a rewind changes in the middle of a history.

use super::Machine;
use super::contract::ArgsError;
use super::fold::{Replayed, undecodable};
use super::schedule::Turn;
use super::tree::Inst;
use crate::log::Fact;
use crate::{Object, Str, Value};
use hyperchart_model::chart::{Expr, NodeKind, Ref, Source};

/// A value that an active state was handed, and the expression of the state `giver` that gave it.
struct Handed {
    holder: Inst,
    name: Str,
    giver: Inst,
    expr: Expr,
}

/// Whether evaluating `expr` again can give another value only because an argument or an input has changed.
fn follows_arguments(expr: &Expr) -> bool {
    let is_steady = |selector: &Ref| {
        matches!(selector.source, Source::Arg(_) | Source::Input { .. } | Source::Key(_) | Source::Item(_))
    };
    match expr {
        Expr::Const(_) => true,
        Expr::Rust(_) => false,
        Expr::Ref(selector) => is_steady(selector),
        Expr::Template(template) => template.refs.iter().all(is_steady),
        Expr::Array(items) => items.iter().all(follows_arguments),
        Expr::Object(fields) => fields.iter().all(|field| follows_arguments(&field.value)),
    }
}

fn with_values(args: &Object, changed: &[(Str, Value)]) -> Object {
    args.iter().chain(changed).cloned().collect::<Vec<_>>().into()
}

impl Machine {
    /// Gives some arguments other values from here on. The machine must have begun, and need not be live.
    pub fn change_args(&mut self, changed: &Object, turn: &mut Turn) -> Result<(), ArgsError> {
        let prepared = self.program.prepare_args(&with_values(&self.args(), changed))?;
        let args = prepared.iter().filter(|(name, _)| changed.get(name).is_some()).cloned().collect::<Vec<_>>().into();
        self.write(Fact::ArgsChanged { args }, turn).expect("checked arguments can be recorded");
        Ok(())
    }

    pub(super) fn fold_changed_args(&mut self, recorded: &Object) -> Replayed<()> {
        let mut changed = Vec::new();
        for (name, value) in recorded.iter() {
            let declared = self.program.chart().args.iter().find(|param| param.name == *name);
            let value = match declared.and_then(|param| param.ty.as_ref()) {
                Some(ty) => self.retyped(ty, value).map_err(|it| undecodable(&format!("the argument `{name}`"), it))?,
                None => value.clone(),
            };
            changed.push((name.clone(), value));
        }
        self.fix_artifact_paths();
        // The record before a state's first has already handed it its inputs, and an inner chart its arguments.
        // A fork from there is meant to give it the new values.
        let handed = self.values_from_arguments();
        let args = with_values(&self.args(), &changed);
        self.slot_mut(Inst::ROOT).extra_mut().args = Some(args);
        for Handed { holder, name, giver, expr } in handed {
            let Ok(value) = self.scope(giver).value(&expr) else { continue };
            match self.node(holder).inputs.iter().position(|input| input.name == name) {
                Some(index) => self.slot_mut(holder).data_mut().inputs[index] = value,
                None => {
                    let args = &mut self.slot_mut(holder).extra_mut().args;
                    *args = args.as_ref().map(|args| with_values(args, &[(name, value)]));
                }
            }
        }
        Ok(())
    }

    /// The inputs and inner arguments of active states that are made of arguments, outermost first.
    fn values_from_arguments(&self) -> Vec<Handed> {
        let mut handed = Vec::new();
        self.walk(Inst::ROOT, &mut |inst| {
            if let (NodeKind::Chart(embedded), Some(root)) = (&self.node(inst).kind, self.program[inst.site].inner) {
                for arg in embedded.args.iter().filter(|arg| follows_arguments(&arg.value)) {
                    let holder = inst.beside(root);
                    handed.push(Handed { holder, name: arg.name.clone(), giver: inst, expr: arg.value.clone() });
                }
            }
            for (input, value) in self.node(inst).inputs.iter().zip(self.slot(inst).inputs()) {
                let default = || {
                    let argument = input.default_from.as_deref()?;
                    let is_in_use = self.scope(inst).selected(argument).as_ref() == Ok(value);
                    is_in_use.then(|| (inst, Expr::Ref(argument.clone())))
                };
                if let Some((giver, expr)) = self.giver_of(inst, &input.name, value).or_else(default) {
                    handed.push(Handed { holder: inst, name: input.name.clone(), giver, expr });
                }
            }
        });
        handed
    }

    /// A way into `holder`, or into a container that starts with it, that passes `value` from the arguments as `name`.
    fn giver_of(&self, holder: Inst, name: &str, value: &Value) -> Option<(Inst, Expr)> {
        for entered in self.ancestry(holder).take_while(|inst| inst.frame == holder.frame && !self.is_body(*inst)) {
            let siblings = &self.program[self.parent(entered)?.site].children;
            for giver in siblings.iter().map(|&site| entered.beside(site)).filter(|&it| self.slot(it).arrival > 0) {
                let ways_in =
                    self.node(giver).edges().filter(|(_, target)| self.in_frame(giver, target.node) == entered);
                let passed = ways_in.flat_map(|(_, target)| &target.bindings).find(|binding| {
                    binding.name == name
                        && !matches!(binding.value, Expr::Const(_))
                        && follows_arguments(&binding.value)
                        && self.scope(giver).value(&binding.value).as_ref() == Ok(value)
                });
                if let Some(binding) = passed {
                    return Some((giver, binding.value.clone()));
                }
            }
        }
        None
    }
}
