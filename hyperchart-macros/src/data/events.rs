//! `#[events]`: an enum that travels as `{"type": …, "output": …}`.

use super::shape::{Wire, wires};
use super::{data, mentions};
use crate::report::{At, Report};
use crate::syntax::word;
use proc_macro2::TokenStream;
use quote::quote;
use serde_derive_internals::ast::{Container, Data, Style, Variant};
use std::collections::HashSet;
use syn::{DeriveInput, parse_quote};

/// The enum with its derives.
pub fn events(mut item: DeriveInput, report: &mut Report) -> TokenStream {
    let syn::Data::Enum(variants) = &mut item.data else {
        report.error(&item.ident, "`#[events]` goes on an enum; for a struct, use `#[hyperchart::data]`");
        return data(item);
    };
    for variant in variants.variants.iter_mut().filter(|variant| matches!(variant.fields, syn::Fields::Unit)) {
        if !mentions(&variant.attrs, "serde", &["with", "deserialize_with", "skip", "skip_deserializing"]) {
            variant.attrs.push(parse_quote!(#[serde(deserialize_with = "::hyperchart::__private::no_output")]));
        }
    }
    if mentions(&item.attrs, "serde", &["tag", "content", "untagged", "into", "from", "try_from"]) {
        report.error(&item.ident, "events always travel as `{type, output}`; remove the serde option that changes it");
    } else {
        item.attrs.push(parse_quote!(#[serde(tag = "type", content = "output")]));
    }
    if !mentions(&item.attrs, "serde", &["rename_all"]) {
        item.attrs.push(parse_quote!(#[serde(rename_all = "SCREAMING_SNAKE_CASE")]));
    }
    item.attrs.push(parse_quote!(#[derive(::hyperchart::__private::Events)]));
    data(item)
}

/// The enum's `Events` impl.
pub fn variants(container: &Container, report: &mut Report) -> TokenStream {
    let variants = if let Data::Enum(variants) = &container.data { variants.as_slice() } else { &[] };
    let mut taken = HashSet::new();
    let table = variants.iter().map(|variant| describe(variant, &mut taken, report));
    let (ident, (declared, passed, bounds)) = (&container.ident, container.generics.split_for_impl());
    quote! {
        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl #declared __p::Events for #ident #passed #bounds {
            const VARIANTS: &'static [__p::Variant] = &[#(#table),*];
        }
    }
}

fn describe(variant: &Variant, taken: &mut HashSet<String>, report: &mut Report) -> TokenStream {
    let (ident, attrs) = (&variant.ident, &variant.attrs);
    let (name, event) = (word(ident), attrs.name().serialize_name().to_string());
    if matches!(variant.style, Style::Tuple) {
        let message = format!("an event holds one value or named fields; write `{name} {{ first: …, second: … }}`");
        report.error(At::of(&variant.original.fields), message);
    }
    if event == "FAILED" {
        let fix = "rename the variant, or give it `#[serde(rename = \"…\")]`";
        report.error(ident, format!("`{name}` would be the event `FAILED`, which is reserved for failures; {fix}"));
    } else if attrs.skip_serializing() || attrs.skip_deserializing() {
        report
            .error(ident, format!("every variant is an event, so `{name}` cannot be skipped; remove its serde option"));
    } else if attrs.untagged() || event != attrs.name().deserialize_name().to_string() {
        report.error(ident, format!("`{name}` must be read and written under one event name; remove its serde option"));
    } else if !taken.insert(event.clone()) {
        report.error(ident, format!("an earlier variant is already the event `{event}`; rename one"));
    }
    let fields = wires(variant.style, &variant.fields).into_iter().map(|(name, wire)| {
        let wire = if attrs.serialize_with().is_some() { Wire::Hidden("with") } else { wire };
        quote!((#name, #wire))
    });
    let pattern = match variant.style {
        Style::Unit => name.clone(),
        Style::Struct => format!("{name} {{ .. }}"),
        Style::Newtype | Style::Tuple => format!("{name}(_)"),
    };
    quote!(__p::Variant { name: #name, pattern: #pattern, event: #event, fields: &[#(#fields),*] })
}
