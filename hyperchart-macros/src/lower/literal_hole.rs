//! The lint `literal_hole`: `{name}` in a string that is no template.

use super::{Lowerer, Scope};
use std::ops::Range;
use syn::LitStr;

/// A longer string is not repeated in the advice.
const QUOTED_CHARS: usize = 60;

/// What the place of a string offers in place of a hole.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TextPlace {
    /// A selector, or an expression in braces.
    Value,
    /// The same, but the string is a shell's script, in which a value would be code.
    ShellScript,
    /// A selector alone.
    Selector,
    /// Nothing.
    Literal,
}

/// Each `{name}`, `{name.field}` or `{name:json}` in `text`, with what is before any `:`.
fn holes(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices('{').filter_map(move |(start, _)| {
        let (before, (inside, _)) = (&text[..start], text[start + 1..].split_once('}')?);
        let selector = inside.strip_suffix(":json").unwrap_or(inside);
        let is_path =
            selector.split('.').all(|name| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_'));
        // These belong to shells, to other tools' templates, and to git's `HEAD^{commit}`.
        let is_foreign = before.ends_with(['$', '{', '^']);
        (is_path && !is_foreign).then_some((start..start + inside.len() + 2, selector))
    })
}

/// `text` as a call of `format!` that fills in `holes`.
fn as_format(text: &str, holes: &[(Range<usize>, &str)]) -> String {
    if text.chars().count() > QUOTED_CHARS {
        return "format!(…)".into();
    }
    let escaped = |plain: &str| plain.replace('{', "{{").replace('}', "}}");
    let (mut format, mut arguments, mut done) = (String::new(), String::new(), 0);
    for (range, selector) in holes {
        format += &escaped(&text[done..range.start]);
        if selector.contains('.') {
            format += "{}";
            arguments += &format!(", {selector}");
        } else {
            format += &format!("{{{selector}}}");
        }
        done = range.end;
    }
    format!("format!({:?}{arguments})", format + &escaped(&text[done..]))
}

impl<'a> Lowerer<'a> {
    pub(super) fn refuse_literal_hole(&mut self, scope: Scope<'a>, literal: &LitStr) {
        let text = literal.value();
        if !text.contains('{') || self.chart.allowed_lints.iter().any(|lint| lint == "literal_hole") {
            return;
        }
        let is_in_scope = |selector: &str| self.has_value(scope, selector.split('.').next().unwrap_or_default());
        let holes: Vec<_> = holes(&text).filter(|(_, selector)| is_in_scope(selector)).collect();
        let Some((range, selector)) = holes.first() else { return };
        let fix = match scope.text_place {
            TextPlace::Literal => "only plain text can stand here".to_owned(),
            _ if range.len() == text.len() => format!("write `{selector}`, with no quotes"),
            TextPlace::Value => format!("write `{{ {} }}`", as_format(&text, &holes)),
            TextPlace::ShellScript => {
                let variable = selector.replace('.', "_").to_uppercase();
                format!("add `env: {{ {variable}: {selector} }}`, and write `\\\"${variable}\\\"` in the script")
            }
            TextPlace::Selector => "build the text in a `fn` state, or pass it in braces as an input".to_owned(),
        };
        let (hole, lint) = (&text[range.clone()], "if this is meant, put `#[allow(literal_hole)]` on the chart");
        self.error(literal.span(), format!("this string is no template, so `{hole}` stays as it is; {fix}\n{lint}"));
    }

    /// A string where nothing else may stand.
    pub(super) fn plain_text(&mut self, scope: Scope<'a>, literal: &LitStr) -> hyperchart_model::Str {
        self.refuse_literal_hole(Scope { text_place: TextPlace::Literal, ..scope }, literal);
        literal.value().into()
    }
}
