//! The parts of a chart's tables that only rustc can work out, as Rust code.
//!
//! The lowered tables hold a stand-in for each, which the model's checks pass over.

use crate::report::At;
use hyperchart_model::Value;
use hyperchart_model::chart::{Mark, NodeId, Type};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use std::collections::HashMap;

const HANDLE: &str = "rust";

#[derive(Default)]
pub struct Rust {
    /// Types, constants and statics for the tables to mention.
    pub items: Vec<TokenStream>,
    /// What each stand-in for a type or a constant stands for. See [`handle`].
    pub handles: Vec<TokenStream>,
    /// By a transition, a binding or a `reply`: its name on the wire, as a `Str`.
    pub names: HashMap<Mark, TokenStream>,
    /// By a selector: its steps, as an array.
    pub paths: HashMap<Mark, TokenStream>,
    /// By a node and, for a guard, its place: the `Function::call`.
    pub calls: HashMap<(NodeId, Option<usize>), TokenStream>,
    /// By a Rust expression: its `Computation::evaluate`.
    pub evaluators: HashMap<Mark, TokenStream>,
    /// By a node: the `ChartRef` that it embeds.
    pub charts: HashMap<NodeId, TokenStream>,
    /// By a node: the statements that make rustc check it.
    pub checks: HashMap<NodeId, Vec<TokenStream>>,
    /// The handle of each distinct type, by its text.
    types: HashMap<String, usize>,
    names_taken: usize,
}

/// The place in [`Rust::handles`] that `value` stands in for. No literal in a chart has its form.
pub fn handle(value: &Value) -> Option<usize> {
    value.get(HANDLE)?.as_u64().map(|index| index as usize)
}

fn stand_in(index: usize) -> Value {
    Value::object([(HANDLE, Value::from(index as u64))])
}

impl Rust {
    /// A stand-in for `code`, which gives a `Value`.
    pub(super) fn constant(&mut self, code: TokenStream) -> Value {
        self.handles.push(code);
        stand_in(self.handles.len() - 1)
    }

    /// A stand-in for the model's description of `ty`.
    pub(super) fn stored(&mut self, ty: &syn::Type) -> Type {
        Type::Schema(stand_in(self.intern(ty)))
    }

    /// A short name for `ty`, which errors will show at `span`.
    pub(super) fn alias(&mut self, ty: &syn::Type, span: Span) -> Ident {
        format_ident!("__Type{}", self.intern(ty), span = span)
    }

    /// The `Ty` of `ty`, which errors will show at `span`.
    pub(super) fn ty(&mut self, ty: &syn::Type, span: Span) -> TokenStream {
        let alias = self.alias(ty, span);
        quote_spanned!(span=> __p::ty::<#alias>())
    }

    /// A name that nothing else in the expansion has.
    pub(super) fn fresh(&mut self, prefix: &str) -> Ident {
        self.names_taken += 1;
        format_ident!("__{prefix}{}", self.names_taken, span = Span::mixed_site())
    }

    /// `chart`'s side of being embedded. Every mention has one span, so that rustc merges their errors.
    pub(super) fn embed(chart: &syn::Path) -> TokenStream {
        quote_spanned!(At::of(chart).last=> <#chart as __p::Embed>)
    }

    /// Each distinct type is mentioned once, so it is compiled once and a mistake in it is one error.
    fn intern(&mut self, ty: &syn::Type) -> usize {
        *self.types.entry(ty.to_token_stream().to_string()).or_insert_with(|| {
            let index = self.handles.len();
            let (alias, constant) = (format_ident!("__Type{index}"), format_ident!("__TYPE{index}"));
            self.items.push(quote! {
                type #alias = #ty;
                const #constant: __p::Type = <#ty as __p::Data>::TYPE;
            });
            self.handles.push(constant.into_token_stream());
            index
        })
    }
}
