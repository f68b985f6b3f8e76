//! Records where serde puts each field.

use super::mentions;
use crate::report::Report;
use crate::syntax::{last_name, word};
use proc_macro2::TokenStream;
use quote::quote;
use serde_derive_internals::ast::{Container, Data, Field, Style};
use serde_derive_internals::attr::TagType;
use syn::{Member, parse_quote};

/// The type's `Shaped` impl.
pub fn shape(container: &Container, _: &mut Report) -> TokenStream {
    let probe = |ty: &syn::Type| quote!(__p::Probe::<#ty>::SHAPE);
    let mut is_name = false;
    let (text, fields) = match &container.data {
        Data::Struct(style, fields) => {
            let tag = if let TagType::Internal { tag } = container.attrs.tag() { Some(tag) } else { None };
            let wires = wires(*style, fields);
            let mut text = quote!(false);
            let mut entries = Vec::new();
            for (field, (name, mut wire)) in fields.iter().zip(wires) {
                let shape = probe(field.ty);
                if container.attrs.type_into().is_some() {
                    wire = Wire::Hidden("into");
                } else if container.attrs.transparent() && !matches!(wire, Wire::Hidden(_)) {
                    wire = Wire::Transparent;
                }
                if let Wire::Flattened(Some(others)) = &mut wire {
                    others.extend(tag.cloned());
                }
                if matches!(wire, Wire::Transparent) {
                    text = quote!(#shape.text);
                }
                entries.push(quote!(__p::Field { name: #name, wire: #wire, shape: #shape }));
            }
            (text, entries)
        }
        Data::Enum(variants) => {
            let names_only = variants.iter().all(|variant| {
                let attrs = &variant.attrs;
                matches!(variant.style, Style::Unit) && !attrs.untagged() && attrs.serialize_with().is_none()
            });
            is_name = names_only && matches!(container.attrs.tag(), TagType::External);
            (quote!(#is_name), Vec::new())
        }
    };
    let text = container.attrs.type_into().map(probe).map_or(text, |shape| quote!(#shape.text));

    let tagged = !matches!(container.attrs.tag(), TagType::External);

    let mut generics = container.generics.clone();
    for parameter in container.generics.type_params().map(|parameter| &parameter.ident) {
        generics.make_where_clause().predicates.push(parse_quote!(#parameter: __p::Shaped));
    }
    let (declared, passed, bounds) = generics.split_for_impl();
    let (ident, name) = (&container.ident, format!("`{}`", container.ident));
    let name_setting = is_name.then(|| {
        quote! {
            #[automatically_derived]
            #[diagnostic::do_not_recommend]
            impl #declared __p::NameSetting for #ident #passed #bounds {}
        }
    });
    quote! {
        #name_setting

        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl #declared __p::Shaped for #ident #passed #bounds {
            const SHAPE: &'static __p::Shape = &__p::Shape { name: #name, text: #text, tagged: #tagged, fields: &[#(#fields),*] };
        }
    }
}

/// Mirrors `hyperchart::__private::Wire`.
pub enum Wire {
    Key(String),
    Optional(String),
    Sometimes(String),
    Transparent,
    Flattened(Option<Vec<String>>),
    Hidden(&'static str),
}

impl quote::ToTokens for Wire {
    fn to_tokens(&self, out: &mut TokenStream) {
        out.extend(match self {
            Self::Key(key) => quote!(__p::Wire::Key(#key)),
            Self::Optional(key) => quote!(__p::Wire::Optional(#key)),
            Self::Sometimes(key) => quote!(__p::Wire::Sometimes(#key)),
            Self::Transparent => quote!(__p::Wire::Transparent),
            Self::Flattened(None) => quote!(__p::Wire::Flattened(__p::None)),
            Self::Flattened(Some(others)) => {
                quote!(__p::Wire::Flattened(__p::Some(const { &[#(__p::text(#others)),*] })))
            }
            Self::Hidden(attribute) => quote!(__p::Wire::Hidden(#attribute)),
        });
    }
}

/// Each field's Rust name, and where it is in the JSON of its struct or variant.
pub fn wires(style: Style, fields: &[Field]) -> Vec<(String, Wire)> {
    // In a tuple, a field that is left out moves all the later ones.
    let mut shifted = false;
    let key_of = |field: &Field| field.attrs.name().serialize_name().to_string();
    let keyed = || fields.iter().filter(|field| !field.attrs.flatten());
    let describe = |field: &Field| {
        let (attrs, key) = (&field.attrs, key_of(field));
        let is_option = last_name(field.ty).is_some_and(|name| name == "Option");
        let wire = match attrs.skip_serializing_if() {
            _ if shifted || attrs.skip_serializing() || attrs.skip_deserializing() => Wire::Hidden("skip"),
            _ if attrs.serialize_with().is_some() => {
                Wire::Hidden(if mentions(&field.original.attrs, "serde", &["with"]) {
                    "with"
                } else {
                    "serialize_with"
                })
            }
            _ if matches!(style, Style::Newtype) => Wire::Transparent,
            Some(_) if attrs.flatten() => Wire::Hidden("skip_serializing_if"),
            _ if attrs.flatten() => {
                let has_the_rest = !is_option && keyed().count() + 1 == fields.len();
                let others = keyed().filter(|other| !other.attrs.skip_serializing()).map(key_of);
                Wire::Flattened(has_the_rest.then(|| others.collect()))
            }
            Some(_) if is_option => Wire::Optional(key),
            Some(_) => Wire::Sometimes(key),
            None => Wire::Key(key),
        };
        shifted |= matches!(style, Style::Tuple) && (attrs.skip_serializing() || attrs.skip_serializing_if().is_some());
        match &field.member {
            Member::Named(name) => (word(name), wire),
            Member::Unnamed(index) => (index.index.to_string(), wire),
        }
    };
    fields.iter().map(describe).collect()
}
