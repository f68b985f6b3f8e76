//! The struct of a chart's arguments.

use crate::syntax::{Chart, Param, word};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

pub fn definition(Chart { vis, name: chart, args, .. }: &Chart, name: &Ident) -> TokenStream {
    let (mut fields, mut required, mut values, mut functions) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (index, Param { doc, name: arg, ty, default }) in args.iter().enumerate() {
        let doc = (!doc.is_empty()).then(|| quote!(#[doc = #doc]));
        // By way of `Probe`, so that a type which lacks these traits is one error, from the chart's tables.
        let [write, read, schema] = ["write", "read", "schema"].map(|job| format_ident!("__{job}{index}"));
        let [write_path, read_path, schema_path] = [&write, &read, &schema].map(|job| format!("{name}::{job}"));
        let attrs = quote! {
            #doc
            #[serde(serialize_with = #write_path, deserialize_with = #read_path)]
            #[schemars(schema_with = #schema_path)]
        };
        functions.push(quote! {
            fn #write<__S: ::hyperchart::serde::Serializer>(value: &#ty, to: __S) -> ::core::result::Result<__S::Ok, __S::Error> {
                __p::Probe::<#ty>::write(value, to)
            }
            fn #read<'de, __D: ::hyperchart::serde::Deserializer<'de>>(from: __D) -> ::core::result::Result<#ty, __D::Error> {
                __p::Probe::<#ty>::read(from)
            }
            fn #schema(generator: &mut ::hyperchart::schemars::SchemaGenerator) -> ::hyperchart::schemars::Schema {
                __p::Probe::<#ty>::schema(generator)
            }
        });
        if default.is_none() {
            fields.push(quote!(#attrs pub #arg: #ty));
            required.push(quote!(#arg: #ty));
            values.push(quote!(#arg));
            continue;
        }
        let function = format_ident!("__default{index}");
        let path = format!("{name}::{function}");
        fields.push(quote!(#attrs #[serde(default = #path)] pub #arg: #ty));
        values.push(quote!(#arg: Self::#function()));
        functions.push(quote!(fn #function() -> #ty { __p::Probe::<#ty>::default_argument::<#chart>(#index) }));
    }
    let doc = format!("The arguments of `{chart}`.");
    let allow = quote! {
        #[allow(dead_code, missing_docs, private_interfaces, unreachable_pub, nonstandard_style)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
    };
    let item = syn::parse_quote! {
        #[doc = #doc]
        #allow
        #[serde(deny_unknown_fields)]
        #vis struct #name { #(#fields),* }
    };
    let item = crate::data::stored(item);
    let (names, types): (Vec<_>, Vec<_>) = args.iter().map(|arg| (&arg.name, &arg.ty)).unzip();
    let (title, labels) = (word(name), names.iter().map(|name| word(name)));
    let default = required
        .is_empty()
        .then(|| quote!(impl ::core::default::Default for #name { fn default() -> Self { Self::new() } }));
    quote! {
        #item

        #allow
        #[allow(unused)]
        const _: () = {
            use ::hyperchart::__private::{self as __p, Unfit as _};

            impl #name {
                /// Takes the arguments that have no default, in order, and fills in the others.
                pub fn new(#(#required),*) -> Self {
                    Self { #(#values),* }
                }

                #(#functions)*
            }

            // With `for`, a bound that does not hold leaves the trait out and is no error.
            impl ::core::clone::Clone for #name where #(for<'__any> #types: ::core::clone::Clone),* {
                fn clone(&self) -> Self {
                    Self { #(#names: ::core::clone::Clone::clone(&self.#names)),* }
                }
            }

            impl ::core::fmt::Debug for #name where #(for<'__any> #types: ::core::fmt::Debug),* {
                fn fmt(&self, out: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    out.debug_struct(#title)#(.field(#labels, &self.#names))*.finish()
                }
            }
        };

        #default
    }
}
