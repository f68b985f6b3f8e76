//! Collects errors, so that one build shows them all.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::collections::HashSet;
use std::fmt::Display;

/// A run of the author's tokens. Spans cannot be joined on stable, so it keeps both ends.
#[derive(Clone, Copy, Debug)]
pub struct At {
    pub first: Span,
    pub last: Span,
}

impl At {
    pub fn of(tokens: &impl ToTokens) -> Self {
        let mut spans = tokens.to_token_stream().into_iter().map(|token| token.span());
        let first = spans.next().unwrap_or_else(Span::call_site);
        Self { first, last: spans.last().unwrap_or(first) }
    }

    /// A call of `hyperchart::__private`'s `function` that rustc's errors will show here.
    pub fn call(self, function: &str, arguments: TokenStream) -> TokenStream {
        let (module, function) = (quote_spanned!(self.first=> __p::), Ident::new(function, self.last));
        quote_spanned!(self.last=> #module #function(#arguments))
    }

    pub fn to(self, last: Span) -> Self {
        Self { last, ..self }
    }
}

impl From<Span> for At {
    fn from(span: Span) -> Self {
        Self { first: span, last: span }
    }
}

impl From<&Ident> for At {
    fn from(name: &Ident) -> Self {
        name.span().into()
    }
}

#[derive(Default)]
pub struct Report {
    pub errors: Vec<syn::Error>,
    /// An actor is lowered once for each placement, but each of its mistakes is one error.
    seen: HashSet<String>,
}

impl Report {
    pub fn error(&mut self, at: impl Into<At>, message: impl Display) {
        let At { first, last } = at.into();
        let (first, last) = (quote_spanned!(first=> a), quote_spanned!(last=> z));
        self.add(syn::Error::new_spanned(quote!(#first #last), message));
    }

    pub fn add(&mut self, error: syn::Error) {
        if self.seen.insert(format!("{:?}{error}", error.span())) {
            self.errors.push(error);
        }
    }

    /// Reports each name that repeats an earlier one.
    pub fn distinct<'a>(&mut self, what: &str, names: impl IntoIterator<Item = &'a Ident>) -> bool {
        let mut seen = HashSet::new();
        let repeats: Vec<_> = names.into_iter().filter(|name| !seen.insert(crate::syntax::word(name))).collect();
        for name in &repeats {
            self.error(*name, format!("the {what} `{name}` is here twice; remove or rename one"));
        }
        repeats.is_empty()
    }

    /// The errors, then `items`.
    pub fn before(self, items: TokenStream) -> TokenStream {
        if self.errors.is_empty() {
            return items;
        }
        // rustc keeps quiet about unknown names in a module where a macro failed, so the errors get their own.
        let errors = self.errors.iter().map(syn::Error::to_compile_error);
        quote!(const _: () = { mod errors { #(#errors)* } }; #items)
    }
}

/// The candidate that `name` is most likely a slip for.
pub fn nearest<S: AsRef<str>>(name: &str, candidates: &[S]) -> Option<String> {
    hyperchart_model::check::suggest(name, candidates.iter().map(AsRef::as_ref)).map(str::to_owned)
}

/// The end of a message about an unknown name: the nearest candidate, or else what there is.
pub fn hint<S: AsRef<str>>(name: &str, candidates: &[S]) -> String {
    const LISTED: usize = 16;
    match nearest(name, candidates) {
        Some(near) => format!("; did you mean `{near}`?"),
        None if candidates.is_empty() || candidates.len() > LISTED => String::new(),
        None => format!("; expected {}", one_of(candidates)),
    }
}

/// "`a`, `b` or `c`".
pub fn one_of<S: AsRef<str>>(names: &[S]) -> String {
    let quoted: Vec<_> = names.iter().map(|name| format!("`{}`", name.as_ref())).collect();
    match quoted.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} or {last}", rest.join(", ")),
        _ => quoted.concat(),
    }
}
