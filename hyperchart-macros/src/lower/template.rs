//! Templates, and the files that a chart takes from its crate.

use super::selector::shape;
use super::{Lowerer, Scope};
use crate::syntax::template::{Piece, dedent, split};
use crate::syntax::{self, Selector};
use hyperchart_model::Str;
use hyperchart_model::chart::{Asset, List, Mark, Ref, Template};
use quote::quote;
use std::path::{Component, Path, PathBuf};
use syn::LitStr;

impl<'a> Lowerer<'a> {
    pub(super) fn plain_template(text: &str, mark: Mark) -> Template {
        Template { strings: vec![text.into()].into(), refs: List::EMPTY, mark }
    }

    pub(super) fn template(
        &mut self,
        scope: Scope<'_>,
        syntax::Template { literal, included }: &syntax::Template,
    ) -> Template {
        let (span, mark) = (literal.span(), self.mark(literal.span()));
        let Some(text) = (if *included { self.included(literal) } else { Some(dedent(&literal.value())) }) else {
            return Self::plain_template("?", mark);
        };
        let (mut strings, mut refs, mut current) = (Vec::new(), Vec::new(), String::new());
        for piece in split(&text, span) {
            let (source, line, content) = match piece {
                Piece::Text(text) => {
                    current.push_str(&text);
                    continue;
                }
                Piece::Hole { source, line, content } => (source, line, content),
            };
            let file = if *included { format!(" at {}:{line}", literal.value()) } else { String::new() };
            self.prefix = format!("in `{source}`{file}: ");
            let hole = match &content {
                Ok((selector, json)) => self.hole(
                    Scope { unwritten: scope.unwritten, ..Scope::at(scope.node) },
                    selector,
                    *json,
                    source[1..source.len() - 1].trim(),
                ),
                Err(mistake) => self.refuse(span, mistake),
            };
            self.prefix.clear();
            match hole {
                Some(hole) => {
                    strings.push(std::mem::take(&mut current).into());
                    refs.push(hole);
                }
                None => {
                    current.push('_');
                    self.lost_selectors = true;
                }
            }
        }
        strings.push(current.into());
        Template { strings: strings.into(), refs: refs.into(), mark }
    }

    fn hole(&mut self, scope: Scope<'a>, selector: &Selector, json: bool, source: &str) -> Option<Ref> {
        let found = self.head(scope, selector)?;
        let outer_checks = std::mem::take(&mut self.checks);
        let (hole, ty) = self.reference(&found, selector);
        let checks = std::mem::replace(&mut self.checks, outer_checks);
        let (at, prefix, route) = (selector.at, &self.prefix, found.route(selector.at));
        let route_check = route.as_ref().map(|route| at.call("expect_route", quote!(#route, #prefix)));
        let last = match &route {
            _ if json => None,
            Some(route) if selector.or.is_none() && !found.fields.is_empty() => Some(quote!(#route.end())),
            _ => ty.map(shape),
        };
        let text_check = last.map(|last| at.call("expect_text", quote!(#last, #prefix, #source)));
        let asserted: Vec<_> = route_check.into_iter().chain(text_check).collect();
        if !asserted.is_empty() || !checks.is_empty() {
            // A constant for each hole, since rustc reports one failure in each.
            let checks = (!checks.is_empty()).then(|| quote!(let _ = || { #(#checks)* };));
            self.rust.items.push(quote!(const _: () = { #checks #(#asserted;)* };));
        }
        let count = hole.path.len();
        self.rust.paths.extend(route.map(|route| (hole.mark, quote!(#route.steps::<#count>()))));
        Some(Ref { json, ..hole })
    }

    /// The text of an included file, whichever way it was saved.
    fn included(&mut self, name: &LitStr) -> Option<String> {
        let content = self.crate_file(name)?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&content);
        if is_malformed || text.contains('\0') {
            return self.refuse(name.span(), format!("`{}` is not UTF-8 text; save it as UTF-8", name.value()));
        }
        if text.trim().is_empty() {
            return self.refuse(name.span(), format!("`{}` is empty; write the text in it", name.value()));
        }
        let bytes = crate::emit::crate_file(&name.value());
        self.rust.items.push(quote!(const _: &[__p::u8] = #bytes;));
        Some(text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// Adds an asset to the chart, and gives its name.
    pub(super) fn asset(&mut self, literal: &LitStr) -> Option<Str> {
        let written = literal.value();
        let parts = Path::new(&written).components().filter(|part| *part != Component::CurDir);
        let parts = parts.map(|part| if let Component::Normal(part) = part { part.to_str() } else { None });
        let Some(name) = parts.collect::<Option<Vec<_>>>().map(|parts| Str::from(parts.join("/"))) else {
            return self.refuse(literal.span(), "an asset's path is relative to the crate's root, and stays inside it");
        };
        if self.assets.iter().all(|asset| asset.name != name) {
            self.crate_file(literal)?;
            self.assets.push(Asset { name: name.clone(), bytes: List::EMPTY });
        }
        Some(name)
    }

    fn crate_file(&mut self, name: &LitStr) -> Option<Vec<u8>> {
        let root = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
        let written = name.value();
        if Path::new(&written).is_absolute() {
            return self.refuse(name.span(), "write this path relative to the crate's root, where Cargo.toml is");
        }
        let failure = |error| format!("cannot read `{written}`: {error}; the path starts where Cargo.toml is");
        std::fs::read(root.join(&written)).map_err(|error| self.error(name.span(), failure(error))).ok()
    }
}
