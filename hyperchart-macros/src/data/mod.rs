//! `#[data]` and `#[events]`: the derives, and a table of how serde writes each field.

mod events;
mod shape;

pub use events::{events, variants};
pub use shape::shape;

use crate::report::{At, Report};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use serde_derive_internals::ast::{Container, Data, Field};
use serde_derive_internals::{Ctxt, Derive};
use syn::punctuated::Punctuated;
use syn::{Attribute, DeriveInput, Ident, Path, Token, parse_quote};

/// Runs one of the two attributes.
pub fn expand(
    options: TokenStream,
    item: TokenStream,
    attribute: fn(DeriveInput, &mut Report) -> TokenStream,
) -> TokenStream {
    let mut report = Report::default();
    if !options.is_empty() {
        report.error(At::of(&options), "this attribute takes no options; write them in `#[serde(…)]` below it");
    }
    let items = match syn::parse2(item.clone()) {
        Ok(item) => attribute(item, &mut report),
        Err(error) => {
            report.error(error.span(), "this attribute goes on a struct or an enum");
            item
        }
    };
    report.before(items)
}

/// The item with its derives.
pub fn data(item: DeriveInput) -> TokenStream {
    derived(item, [parse_quote!(::core::fmt::Debug), parse_quote!(::core::clone::Clone)].into())
}

/// The same without `Debug` and `Clone`.
pub fn stored(item: DeriveInput) -> TokenStream {
    derived(item, Vec::new())
}

fn derived(mut item: DeriveInput, extra: Vec<Path>) -> TokenStream {
    let original = item.clone();
    if let Some(container) = read(&original) {
        guide_schema(&mut item, &container);
    }
    let derives = derives(&item.attrs, extra);
    quote! {
        #[derive(#(#derives,)* ::hyperchart::__private::Shaped)]
        #[serde(crate = "::hyperchart::serde")]
        #[schemars(crate = "::hyperchart::schemars")]
        #item
    }
}

/// Runs one of the two derives. The tables are derived because a derive, like serde's own, sees the
/// item after `#[cfg]` and `#[cfg_attr]` have been applied.
pub fn derive(item: TokenStream, table: fn(&Container, &mut Report) -> TokenStream) -> TokenStream {
    let mut report = Report::default();
    let item = syn::parse2(item).ok();
    let implementation = item.as_ref().and_then(read).map(|container| table(&container, &mut report));
    report.before(quote! {
        #[allow(unused_imports, clippy::all)]
        const _: () = {
            use ::hyperchart::__private::{self as __p, Opaque as _};
            #implementation
        };
    })
}

/// The item as serde sees it. If serde cannot make sense of it, its own derive says why.
fn read(item: &DeriveInput) -> Option<Container<'_>> {
    let errors = Ctxt::new();
    let container = Container::from_ast(&errors, item, Derive::Serialize, &Ident::new("__private", Span::call_site()));
    errors.check().ok().and(container)
}

/// `extra` and the three derives that a run needs, less those that the author has written too.
fn derives(attrs: &[Attribute], extra: Vec<Path>) -> Vec<Path> {
    let lists = attrs.iter().filter(|attr| attr.path().is_ident("derive"));
    let written: Vec<Path> = lists
        .filter_map(|list| list.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated).ok())
        .flatten()
        .collect();
    let name = |path: &Path| path.segments.last().map(|segment| segment.ident.clone());
    let needed: [Path; 3] = [
        parse_quote!(::hyperchart::serde::Serialize),
        parse_quote!(::hyperchart::serde::Deserialize),
        parse_quote!(::hyperchart::schemars::JsonSchema),
    ];
    extra.into_iter().chain(needed).filter(|derive| written.iter().all(|own| name(own) != name(derive))).collect()
}

/// Tells schemars each field's place, and that a field with its own codec may look like anything.
fn guide_schema(item: &mut DeriveInput, container: &Container) {
    let (written, read): (Vec<&mut syn::Fields>, Vec<&[Field]>) = match (&mut item.data, &container.data) {
        (syn::Data::Struct(data), Data::Struct(_, fields)) => (vec![&mut data.fields], vec![fields]),
        (syn::Data::Enum(data), Data::Enum(variants)) => {
            data.variants.iter_mut().zip(variants).map(|(own, read)| (&mut own.fields, &*read.fields)).unzip()
        }
        _ => return,
    };
    let fields = written.into_iter().zip(read).flat_map(|(own, read)| own.iter_mut().zip(places(read).zip(read)));
    for (field, (place, read)) in fields {
        let has_codec = read.attrs.serialize_with().is_some() && read.attrs.deserialize_with().is_some();
        if has_codec && !mentions(&field.attrs, "schemars", &["with", "schema_with"]) {
            field.attrs.push(parse_quote!(#[schemars(with = "::hyperchart::serde_json::Value")]));
        }
        let has_default = !read.attrs.default().is_none() || !container.attrs.default().is_none();
        if has_default && read.attrs.serialize_with().is_some() {
            // Keeps the default out of the schema. To write it through a codec,
            // schemars names the crate `serde`, which the author may lack.
            field.attrs.push(parse_quote!(#[schemars(skip_serializing)]));
        }
        if field.ident.is_some() && !read.attrs.flatten() && !container.attrs.transparent() {
            field.attrs.push(parse_quote!(#[schemars(extend("x-hyperchart-place" = #place))]));
        }
    }
}

/// Numbers the fields. Those around a flattened one leave room for its fields' own numbers.
fn places(fields: &[Field]) -> impl Iterator<Item = usize> {
    const ROOM: usize = 1000;
    let flattened = fields.iter().position(|field| field.attrs.flatten());
    (0..fields.len()).map(move |index| index + flattened.map_or(ROOM, |at| if index < at { 0 } else { 2 * ROOM }))
}

/// Whether some `#[attribute(…)]` holds one of `options`.
fn mentions(attrs: &[Attribute], attribute: &str, options: &[&str]) -> bool {
    let lists = attrs.iter().filter(|attr| attr.path().is_ident(attribute));
    let mut tokens = lists.filter_map(|attr| attr.meta.require_list().ok()).flat_map(|list| list.tokens.clone());
    tokens.any(|token| options.contains(&token.to_token_stream().to_string().as_str()))
}
