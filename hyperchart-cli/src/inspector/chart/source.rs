//! Selectors and templates, spelt much as an author writes them.

use hyperchart::model::chart::{Binding, Chart, Expr, Ref, Template};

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
        self.0.spell(selector)
    }
}
