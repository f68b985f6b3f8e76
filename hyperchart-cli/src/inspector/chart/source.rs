//! Selectors and templates, spelt much as an author writes them.

use hyperchart::model::chart::{ArtifactId, Binding, Chart, Expr, NodeId, Ref, Source, Step, Template};

#[derive(Clone, Copy)]
pub(super) struct Spelling<'a>(pub &'a Chart);

impl Spelling<'_> {
    pub fn expr(self, expr: &Expr) -> String {
        match expr {
            Expr::Const(literal) => literal.value().to_string(),
            Expr::Ref(selector) => self.selector(selector),
            Expr::Template(template) => format!("\"{}\"", self.template(template)),
            Expr::Array(items) => format!("[{}]", self.list(items)),
            Expr::Object(fields) => format!("{{ {} }}", self.bindings(fields, ", ")),
        }
    }

    pub fn list(self, items: &[Expr]) -> String {
        items.iter().map(|item| self.expr(item)).collect::<Vec<_>>().join(", ")
    }

    pub fn bindings(self, bindings: &[Binding], separator: &str) -> String {
        let each = bindings.iter().map(|binding| format!("{}: {}", binding.name, self.expr(&binding.value)));
        each.collect::<Vec<_>>().join(separator)
    }

    pub fn template(self, template: &Template) -> String {
        let mut holes = template
            .refs
            .iter()
            .map(|hole| format!("{{{}{}}}", self.selector(hole), if hole.json { ":json" } else { "" }));
        template.strings.iter().map(|text| format!("{text}{}", holes.next().unwrap_or_default())).collect()
    }

    pub fn selector(self, selector: &Ref) -> String {
        let name = |node: &NodeId| &self.0[*node].id;
        let artifact = |id: &ArtifactId| {
            let declared = self.0[id.node].action().and_then(|action| action.artifacts().nth(id.index as usize));
            format!("{}.{}", name(&id.node), declared.map_or("", |artifact| &artifact.name))
        };
        let mut text = match &selector.source {
            Source::Arg(name) | Source::Message(name) => name.to_string(),
            Source::Input { node, index } => {
                self.0[*node].inputs.get(*index as usize).map_or("", |input| &input.name).into()
            }
            Source::Result(node) => name(node).to_string(),
            Source::Visit(node) => format!("visit({})", name(node)),
            Source::Key(_) => "key".into(),
            Source::Item(_) => "item".into(),
            Source::Output | Source::Event => "event".into(),
            Source::Error => "error".into(),
            Source::File(id) | Source::Destination(id) => format!("file({})", artifact(id)),
            Source::Read(id) => format!("read({})", artifact(id)),
            Source::Files { artifact: id, .. } => format!("files({})", artifact(id)),
            Source::Results { node, optional, .. } => {
                format!("results({}){}", self.0[*node].path, if *optional { ".ok()" } else { "" })
            }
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
