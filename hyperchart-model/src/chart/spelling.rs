//! Selectors, values and triggers back in the words of the chart language, for messages, graphs and views.

use super::{ArtifactId, Binding, Chart, Expr, NodeId, Ref, Setting, Source, Step, Template, Transition, Trigger};
use crate::duration;
use std::fmt::Display;

impl Chart {
    /// A trigger as an author would write it: `on DONE if event.ok`, `after 90s`.
    pub fn spell_trigger(&self, trigger: Trigger) -> String {
        match trigger {
            Trigger::On(transition) => format!("on {}", self.spell_arm(transition)),
            Trigger::Exit(transition) => self.spell_arm(transition),
            Trigger::Done => "done".into(),
            Trigger::After(delay) => format!("after {}", self.spell_duration(delay)),
            Trigger::Catch => "catch".into(),
            Trigger::Limit(entries) => format!("limit {}", self.spell_setting(entries)),
        }
    }

    /// A transition's event, with its condition.
    pub fn spell_arm(&self, Transition { event, condition, .. }: &Transition) -> String {
        match condition.as_deref() {
            None => event.to_string(),
            Some(Expr::Rust(condition)) => format!("{event} if {}", condition.source),
            Some(condition) => format!("{event} if {}", self.spell_expr(condition)),
        }
    }

    /// A name or a count, or where it comes from.
    pub fn spell_setting<T: Display>(&self, setting: &Setting<T>) -> String {
        match setting {
            Setting::Literal(literal) => literal.to_string(),
            Setting::Value(expr) if let Expr::Const(constant) = &**expr => constant.value().to_text(),
            Setting::Value(expr) => self.spell_expr(expr),
        }
    }

    /// The same for a number of milliseconds.
    pub fn spell_duration(&self, setting: &Setting<u64>) -> String {
        setting.literal().map_or_else(|| self.spell_setting(setting), |millis| duration::format_in_one_unit(*millis))
    }

    /// A value as an author would write it.
    pub fn spell_expr(&self, expr: &Expr) -> String {
        match expr {
            Expr::Const(literal) => literal.value().to_string(),
            Expr::Ref(selector) => self.spell(selector),
            Expr::Template(template) => format!("\"{}\"", self.spell_template(template)),
            Expr::Array(items) => {
                format!("[{}]", items.iter().map(|item| self.spell_expr(item)).collect::<Vec<_>>().join(", "))
            }
            Expr::Object(fields) => format!("{{ {} }}", self.spell_bindings(fields, ", ")),
            Expr::Rust(computation) => format!("{{ {} }}", computation.source),
        }
    }

    /// Each of `bindings` as `name: value`.
    pub fn spell_bindings(&self, bindings: &[Binding], separator: &str) -> String {
        let each = bindings.iter().map(|binding| format!("{}: {}", binding.name, self.spell_expr(&binding.value)));
        each.collect::<Vec<_>>().join(separator)
    }

    /// A template's text, with its holes.
    pub fn spell_template(&self, template: &Template) -> String {
        let hole = |hole: &Ref| format!("{{{}{}}}", self.spell(hole), if hole.json { ":json" } else { "" });
        let mut holes = template.refs.iter().map(hole);
        template.strings.iter().map(|text| format!("{text}{}", holes.next().unwrap_or_default())).collect()
    }

    /// A selector as an author would write it.
    pub fn spell(&self, selector: &Ref) -> String {
        let name = |node: &NodeId| &self[*node].id;
        let artifact = |id: &ArtifactId| {
            let declared = self[id.node].action().and_then(|action| action.artifacts().nth(id.index as usize));
            format!("{}.{}", name(&id.node), declared.map_or("", |artifact| &artifact.name))
        };
        let mut text = match &selector.source {
            Source::Arg(name) | Source::Message(name) => name.to_string(),
            Source::Input { node, index } => {
                self[*node].inputs.get(*index as usize).map_or("", |input| &input.name).into()
            }
            Source::Result(node) => name(node).to_string(),
            Source::Visit(node) => format!("visit({})", name(node)),
            Source::Cost => "cost()".into(),
            Source::Key(_) => "key".into(),
            Source::Item(_) => "item".into(),
            Source::Output | Source::Event => "event".into(),
            Source::Error => "error".into(),
            Source::File(id) | Source::Destination(id) => format!("file({})", artifact(id)),
            Source::Read(id) => format!("read({})", artifact(id)),
            Source::Files { artifact: id, .. } => format!("files({})", artifact(id)),
            Source::Results { node, optional, .. } => {
                format!("results({}){}", self[*node].path, if *optional { ".ok()" } else { "" })
            }
            Source::Diff(node) => format!("diff({})", node.as_ref().map_or("", |node| name(node))),
            Source::Diffs(maps) => format!("diffs({})", maps.last().map_or("", |map| &self[*map].path)),
            Source::Changed(node) => format!("changed({})", node.as_ref().map_or("", |node| name(node))),
            Source::Asset(name) => format!("asset({name:?})"),
            Source::ActorInput => "actor".into(),
        };
        for step in &selector.path {
            if let Step::Field(key) | Step::Optional(key) = step {
                text.extend([".", key]);
            }
        }
        text.extend(selector.or.as_ref().map(|literal| format!(".unwrap_or({})", literal.value())));
        text
    }
}
