//! Selectors: their source, their steps, and their type.

use super::names::dotted;
use super::value::Slot;
use super::{Lowerer, Scope};
use crate::report::{At, hint, one_of};
use crate::syntax::{Head, Member, Selector, word};
use hyperchart_model::chart::{ArtifactId, List, NodeId, Ref, Source, Step};
use proc_macro2::{Ident, Literal, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};

/// A selector whose head has been resolved.
pub(super) struct Found {
    pub source: Source,
    /// The `Ty` of the head; absent where a mistake hides it.
    pub ty: Option<TokenStream>,
    /// A step that the head itself takes into the source: a name, and its `Wire`.
    pub first: Option<(String, TokenStream)>,
    pub fields: Vec<Member>,
    pub implicit: bool,
}

impl Found {
    pub fn new(source: Source, ty: Option<TokenStream>, fields: &[Member]) -> Self {
        Self { source, ty, first: None, fields: fields.to_vec(), implicit: false }
    }

    /// The `Ty` of the last field. A misspelt one is rustc's error.
    fn field_type(&self) -> Option<TokenStream> {
        Some(self.fields.iter().fold(self.ty.clone()?, |ty, Member { name, span }| {
            if name == Member::LENGTH {
                return At::of(&ty).to(*span).call("length", ty);
            }
            let field = field_token(name, *span);
            quote_spanned!(*span=> #ty.field(|value| &value.#field))
        }))
    }

    /// A `Route` to its last field, unless it has no steps.
    pub fn route(&self, at: At) -> Option<TokenStream> {
        let first = self.first.as_ref().map_or(quote!(__p::None), |(name, wire)| quote!(__p::Some((#name, #wire))));
        let shape = match self.fields.is_empty() {
            true => self.first.as_ref().map(|_| quote!(__p::Shape::OPAQUE))?,
            false => shape(self.ty.clone()?),
        };
        let names = self.fields.iter().map(|field| &field.name);
        Some(at.call("route", quote!(#first, #shape, &[#(#names),*])))
    }
}

/// The `&Shape` for a `Ty`.
pub(super) fn shape(ty: TokenStream) -> TokenStream {
    At::of(&ty).call("shape", ty)
}

fn field_token(name: &str, span: Span) -> TokenTree {
    if let Ok(index) = name.parse() {
        let mut index = Literal::usize_unsuffixed(index);
        index.set_span(span);
        return index.into();
    }
    let is_keyword = syn::parse_str::<Ident>(name).is_err() && !["self", "Self", "super", "crate", "_"].contains(&name);
    if is_keyword { Ident::new_raw(name, span) } else { Ident::new(name, span) }.into()
}

impl<'a> Lowerer<'a> {
    /// A selector outside a template, and its `Ty`, which the caller must put in a check.
    pub(super) fn selector(&mut self, scope: Scope<'a>, selector: &Selector) -> Option<(Ref, Option<TokenStream>)> {
        let Some(found) = self.head(scope, selector) else {
            self.lost_selectors |= matches!(selector.head, Head::Diff(_) | Head::Diffs(_));
            return None;
        };
        let (selected, ty) = self.reference(&found, selector);
        if let Some(route) = found.route(selector.at) {
            let (checked, count) = (selector.at.call("expect_route", quote!(#route, "")), selected.path.len());
            self.rust.paths.insert(selected.mark, quote!(#checked.steps::<#count>()));
        }
        Some((selected, ty))
    }

    /// The table entry for a selector, with its Rust names standing in for its steps, and its `Ty`.
    pub(super) fn reference(&mut self, found: &Found, selector: &Selector) -> (Ref, Option<TokenStream>) {
        let mut ty = found.field_type();
        let or = selector.or.as_ref().map(|or| {
            ty = ty.take().map(|ty| selector.at.call("unwrapped", ty));
            let slot = ty.clone().map(|ty| Slot::new(self, ty));
            self.constant(or, slot.as_ref())
        });
        let names = found.first.iter().map(|(name, _)| name).chain(found.fields.iter().map(|field| &field.name));
        let path = names.map(|name| Step::Field(name.into())).collect();
        let mark = self.mark(selector.at);
        (Ref { source: found.source.clone(), path, or, json: false, implicit: found.implicit, mark }, ty)
    }

    /// Stands in for a selector that has been reported, where the tables need one.
    pub(super) fn lost_selector(&mut self, at: At) -> Ref {
        self.lost_selectors = true;
        Ref { source: Source::Error, path: List::EMPTY, or: None, json: false, implicit: false, mark: self.mark(at) }
    }

    pub(super) fn head(&mut self, scope: Scope<'a>, selector: &Selector) -> Option<Found> {
        let (at, fields) = (selector.at, &selector.fields);
        // Up to the closing parenthesis, so that an error underlines the whole call.
        let end = if fields.is_empty() { at.last } else { at.first };
        let typed = |source, ty: TokenStream| {
            let function = quote_spanned!(at.first=> __p::ty::<#ty>);
            Found::new(source, Some(quote_spanned!(end=> #function())), fields)
        };
        match &selector.head {
            Head::Name(name) => self.named(scope, name, fields),
            Head::Visit(path) => {
                let node = if path.is_empty() { scope.node } else { self.whole_state(scope, path)? };
                Some(Found { implicit: path.is_empty(), ..typed(Source::Visit(node), quote!(__p::Count)) })
            }
            Head::Cost => Some(typed(Source::Cost, quote!(__p::f64))),
            Head::Diff(path) => Some(typed(Source::Diff(self.changed_state(scope, path)?), quote!(__p::FilePath))),
            Head::Changed(_) if !scope.reads => self.refuse(
                at,
                "`changed(…)` stands alone in `env`, in `reads` or as a `fn` argument; here, use `diff(…)`",
            ),
            Head::Changed(path) => {
                Some(typed(Source::Changed(self.changed_state(scope, path)?), quote!(__p::Vec<__p::String>)))
            }
            Head::Diffs(path) => {
                let map = self.whole_state(scope, path)?;
                let maps: List<_> = self.maps_between(scope.node, map).into_iter().chain([map]).collect();
                let ty = maps.iter().fold(quote!(__p::FilePath), |item, _| quote!(__p::Paths<#item>));
                Some(typed(Source::Diffs(maps), ty))
            }
            Head::Asset(name) => Some(typed(Source::Asset(self.asset(name)?), quote!(__p::FilePath))),
            Head::File(path) => {
                let (artifact, implicit, _) = self.own_artifact(scope, path)?;
                let is_unwritten = artifact.node == scope.node && artifact.index >= scope.unwritten;
                let source = if is_unwritten { Source::Destination(artifact) } else { Source::File(artifact) };
                Some(Found { implicit, ..typed(source, quote!(__p::FilePath)) })
            }
            Head::Read(_) if !scope.reads => self
                .refuse(at, "`read(…)` stands alone in `env`, in `reads` or as a `fn` argument; here, use `file(…)`"),
            Head::Read(path) => {
                let (artifact, implicit, declared) = self.own_artifact(scope, path)?;
                let untyped = format!("`read` needs the file's type: `artifact {}: Type = …`", declared.name);
                let ty = declared.ty.as_ref().or_else(|| self.refuse(at, untyped))?;
                let alias = self.rust.alias(ty, at.first);
                Some(Found { implicit, ..typed(Source::Read(artifact), quote!(#alias)) })
            }
            Head::Files(path) => {
                let (artifact, implicit, _) = self.artifact(scope, path)?;
                let maps = self.maps_crossed(scope, artifact.node, at, &format!("file({})", dotted(path)))?;
                let ty = maps.iter().fold(quote!(__p::FilePath), |item, _| quote!(__p::Paths<#item>));
                Some(Found { implicit, ..typed(Source::Files { artifact, maps }, ty) })
            }
            Head::Results { state, optional } => {
                let node = self.whole_state(scope, state)?;
                let mut ty = self.result_type(node, at.first)?;
                let maps = self.maps_crossed(scope, node, at, &dotted(state))?;
                for wrapper in optional.then_some("optional").into_iter().chain(maps.iter().map(|_| "listed")) {
                    let wrapper = Ident::new(wrapper, end);
                    ty = quote_spanned!(end=> #ty.#wrapper());
                }
                Some(Found::new(Source::Results { node, maps, optional: *optional }, Some(ty), fields))
            }
        }
    }

    /// The state, if any, that a `diff` or a `changed` names. The outer `None` is a mistake.
    fn changed_state(&mut self, scope: Scope<'a>, path: &[Member]) -> Option<Option<NodeId>> {
        if path.is_empty() { Some(None) } else { self.whole_state(scope, path).map(Some) }
    }

    /// The state that all of `path` names.
    pub(super) fn whole_state(&mut self, scope: Scope<'a>, path: &[Member]) -> Option<NodeId> {
        match self.state_at(scope, path)? {
            (node, []) => Some(node),
            (node, [extra, ..]) => {
                self.refuse(extra.span, format!("this takes a state, so it ends at `{}`", self.outline[node].name))
            }
        }
    }

    /// The maps that `files` or `results` collects over. With none, the author meant `single`.
    fn maps_crossed(&mut self, scope: Scope<'a>, node: NodeId, at: At, single: &str) -> Option<List<NodeId>> {
        let maps = self.maps_between(scope.node, node);
        if maps.is_empty() {
            let name = &self.outline[node].name;
            return self
                .refuse(at, format!("this collects a finished map, but there is one `{name}` here; write `{single}`"));
        }
        Some(maps.into())
    }

    /// An artifact of which the reader sees exactly one.
    fn own_artifact(&mut self, scope: Scope<'a>, path: &[Member]) -> Option<NamedArtifact<'a>> {
        let found = self.artifact(scope, path)?;
        let Some(&map) = self.maps_between(scope.node, found.0.node).first() else { return Some(found) };
        let (map, written) = (&self.outline[map].name, dotted(path));
        let at = At::from(path[0].span).to(path[path.len() - 1].span);
        self.refuse(at, format!("each item of the map `{map}` has its own `{written}`; write `files({written})`"))
    }

    fn artifact(&mut self, scope: Scope<'a>, path: &[Member]) -> Option<NamedArtifact<'a>> {
        let (node, rest) = self.state_at(scope, path)?;
        let place = &self.outline[node];
        let declared: Vec<_> = Self::declared_artifacts(place.body).collect();
        let (state, names): (_, Vec<_>) = (&place.name, declared.iter().map(|artifact| word(&artifact.name)).collect());
        let span = path[path.len() - 1].span;
        let index = match rest {
            _ if names.is_empty() => {
                return self
                    .refuse(span, format!("`{state}` declares no artifacts; add `artifact name = \"path\"` to it"));
            }
            [] if names.len() == 1 => 0,
            [] => return self.refuse(span, format!("say which artifact of `{state}`: {}", one_of(&names))),
            [Member { name, .. }] => {
                let unknown = || format!("`{state}` has no artifact `{name}`{}", hint(name, &names));
                names.iter().position(|known| known == name).or_else(|| self.refuse(span, unknown()))?
            }
            [_, extra, ..] => {
                return self.refuse(extra.span, "fields go after the parenthesis: `read(state.artifact).field`");
            }
        };
        Some((ArtifactId { node, index: index as u32 }, rest.is_empty(), declared[index]))
    }
}

/// An artifact, whether its name was left out, and its declaration.
type NamedArtifact<'a> = (ArtifactId, bool, &'a crate::syntax::Artifact);
