//! Selectors and templates, spelt much as an author writes them.

use hyperchart::model::chart::{Binding, Chart, Expr, Template};

#[derive(Clone, Copy)]
pub(super) struct Spelling<'a>(pub &'a Chart);

impl Spelling<'_> {
    pub fn expr(self, expr: &Expr) -> String {
        self.0.spell_expr(expr)
    }

    pub fn list(self, items: &[Expr]) -> String {
        items.iter().map(|item| self.expr(item)).collect::<Vec<_>>().join(", ")
    }

    pub fn bindings(self, bindings: &[Binding], separator: &str) -> String {
        self.0.spell_bindings(bindings, separator)
    }

    pub fn template(self, template: &Template) -> String {
        self.0.spell_template(template)
    }
}
