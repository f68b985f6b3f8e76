//! Own checkouts and merges.

use super::code::Expected;
use super::literal_hole::TextPlace;
use super::{Graph, Lowerer, Scope};
use crate::report::{At, hint};
use crate::syntax::{self, Body, ValueKind, word};
use hyperchart_model::chart::*;
use proc_macro2::Ident;
use quote::quote;
use syn::{Lit, LitStr};

/// The variants of `hyperchart::Merge`.
const VARIANTS: [&str; 3] = ["Merged", "Conflict", "Rejected"];

impl<'a> Lowerer<'a> {
    pub(super) fn checkout(&mut self, id: NodeId, body: &'a Body) -> Option<Checkout> {
        let Some(keyword) = &body.checkout else {
            if let Some((setup, _)) = &body.setup {
                self.error(setup, "`setup` prepares an own checkout; add `checkout: own`");
                self.lose(Graph::Partial);
            } else if let Some(pattern) = body.protect.first().filter(|_| !body.states.is_empty()) {
                self.error(pattern.span(), "`protect` goes on an agent or an own checkout; add `checkout: own`");
                self.lose(Graph::Partial);
            }
            return None;
        };
        let words = body.setup.iter().flat_map(|(_, words)| words);
        let scope = Scope { text_place: TextPlace::Selector, ..Scope::at(id) };
        let word = |word: &'a syntax::Value| match word.kind {
            ValueKind::Rust(_) => {
                self.error(
                    word.at,
                    "`setup` takes no code; compute it in a `fn` state, or pass it in braces as an input",
                );
                Self::lost_value()
            }
            _ => self.word(scope, word),
        };
        Some(Checkout {
            setup: words.map(word).collect(),
            protect: self.patterns(scope, &body.protect),
            mark: self.mark(keyword),
        })
    }

    pub(super) fn patterns(&mut self, scope: Scope<'a>, patterns: &[LitStr]) -> List<Pattern> {
        patterns
            .iter()
            .map(|text| Pattern { text: self.plain_text(scope, text), mark: self.mark(text.span()) })
            .collect()
    }

    pub(super) fn merge(&mut self, scope: Scope<'a>, body: &'a Body) -> Merge {
        let commit = body.commit.as_ref().map(|message| match message {
            Some(message) => Commit::One(self.template(scope, message)),
            None => Commit::Each,
        });
        let from = body.from.as_ref().and_then(|item| self.map_item(scope, item));
        if from.is_none() && body.from.is_some() {
            // It would now seem to land its own checkout.
            self.lose(Graph::Broken);
        }
        Merge { commit, from }
    }

    fn map_item(&mut self, scope: Scope<'a>, item: &'a syntax::MapItem) -> Option<MapItem> {
        let map = self.whole_state(scope, &item.map)?;
        let at = item.key.at;
        let key = match &item.key.kind {
            ValueKind::Literal { literal: Lit::Str(_) | Lit::Int(_), negative: false } => self.word(scope, &item.key),
            ValueKind::Rust(code) => self.computation(scope, code, &Expected::Setting("takes_key")),
            ValueKind::Selector(selector) => {
                let (key, ty) = self.selector(scope, selector)?;
                if let Some(ty) = ty {
                    let check = at.call("takes_key", ty);
                    self.checks.push(quote!(#check;));
                }
                Expr::Ref(key)
            }
            _ => return self.refuse(at, "expected the item's index or key: a whole number, a string or a selector"),
        };
        Some(MapItem { map, key, mark: self.mark(At::from(item.map[0].span).to(item.map.last()?.span)) })
    }

    /// Whether an arm of a merge's `match` names a variant. Reports it if not.
    pub(super) fn is_merge_variant(&mut self, variant: &Ident) -> bool {
        let name = word(variant);
        let is_known = VARIANTS.contains(&name.as_str());
        if !is_known {
            self.error(variant, format!("a merge never gives `{name}`{}", hint(&name, &VARIANTS)));
            self.lose(Graph::Partial);
        }
        is_known
    }
}
