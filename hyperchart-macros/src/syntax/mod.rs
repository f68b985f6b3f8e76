//! Parses `chart!`. After a mistake it skips to the next entry or state and goes on.

mod body;
mod code;
mod entry;
mod item;
mod state;
pub mod template;
mod tree;
mod value;

pub use code::duration_literal;
pub use tree::*;
pub use value::selector;

use crate::report::Report;
use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser as _};
use syn::{Error, Result, Token};

pub fn parse(tokens: TokenStream, report: &mut Report) -> File {
    let mut parser = Parser { report, damaged: false };
    let mut file = File::default();
    let items = |input: ParseStream| {
        parser.items(input, &mut file);
        Ok(())
    };
    if let Err(error) = items.parse2(tokens) {
        report.add(error);
        file.damaged = true;
    }
    file
}

struct Parser<'a> {
    report: &'a mut Report,
    /// Whether tokens of the current item have been skipped.
    damaged: bool,
}

impl Parser<'_> {
    /// Runs `parse`. If it fails, reports that and leaves `input` where it was.
    fn attempt<T>(&mut self, input: ParseStream, parse: impl FnOnce(&mut Self, ParseStream) -> Result<T>) -> Option<T> {
        let fork = input.fork();
        match parse(self, &fork) {
            Ok(parsed) => {
                input.advance_to(&fork);
                Some(parsed)
            }
            Err(error) => {
                self.report.add(error);
                self.damaged = true;
                None
            }
        }
    }
}

/// Skips at least one token, and stops after the first that `ends` accepts.
fn skip(input: ParseStream, ends: impl Fn(&TokenTree) -> bool) {
    while input.parse::<TokenTree>().is_ok_and(|token| !ends(&token)) {}
}

fn is_braces(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// A name without its `r#`.
pub fn word(name: &Ident) -> String {
    name.unraw().to_string()
}

/// The last name in a type's path: `Vec` in `std::vec::Vec<u8>`.
pub fn last_name(ty: &syn::Type) -> Option<&Ident> {
    match ty {
        syn::Type::Path(ty) => ty.path.segments.last().map(|segment| &segment.ident),
        syn::Type::Group(group) => last_name(&group.elem),
        _ => None,
    }
}

/// A name, which may be one of Rust's keywords.
fn name(input: ParseStream, what: &str) -> Result<Ident> {
    Ident::parse_any(input).map_err(|error| Error::new(error.span(), format!("expected {what}")))
}

/// Takes `keyword` if it is next.
fn eat(input: ParseStream, keyword: &str) -> bool {
    input.cursor().ident().is_some_and(|(name, _)| name == keyword) && Ident::parse_any(input).is_ok()
}

/// All of `input`, as items with commas between them.
fn commas<T>(input: ParseStream, mut item: impl FnMut(ParseStream) -> Result<T>) -> Result<Vec<T>> {
    let mut items = Vec::new();
    while !input.is_empty() {
        items.push(item(input)?);
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(items)
}

fn in_parentheses<T>(input: ParseStream, item: impl FnMut(ParseStream) -> Result<T>) -> Result<Vec<T>> {
    let content;
    syn::parenthesized!(content in input);
    commas(&content, item)
}

/// Like [`in_parentheses`], where they may be left out.
fn optional_list<T>(input: ParseStream, item: impl FnMut(ParseStream) -> Result<T>) -> Result<Vec<T>> {
    if input.peek(syn::token::Paren) { in_parentheses(input, item) } else { Ok(Vec::new()) }
}

fn in_brackets<T>(input: ParseStream, item: impl FnMut(ParseStream) -> Result<T>) -> Result<Vec<T>> {
    let content;
    syn::bracketed!(content in input);
    commas(&content, item)
}

fn in_braces<T>(input: ParseStream, item: impl FnMut(ParseStream) -> Result<T>) -> Result<Vec<T>> {
    let content;
    syn::braced!(content in input);
    commas(&content, item)
}

/// The type after `->`, if there is one.
fn returned(input: ParseStream) -> Result<Option<syn::Type>> {
    input.parse::<Option<Token![->]>>()?.map(|_| input.parse()).transpose()
}
