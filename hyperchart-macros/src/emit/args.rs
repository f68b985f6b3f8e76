//! The struct of a chart's arguments.

use crate::syntax::{Chart, Param};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

pub fn definition(Chart { vis, name: chart, args, .. }: &Chart, name: &Ident) -> TokenStream {
    let (mut fields, mut required, mut values, mut defaults) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (index, Param { doc, name: arg, ty, default }) in args.iter().enumerate() {
        let doc = (!doc.is_empty()).then(|| quote!(#[doc = #doc]));
        if default.is_none() {
            fields.push(quote!(#doc pub #arg: #ty));
            required.push(quote!(#arg: #ty));
            values.push(quote!(#arg));
            continue;
        }
        let function = format_ident!("__default{index}");
        let path = format!("{name}::{function}");
        fields.push(quote!(#doc #[serde(default = #path)] pub #arg: #ty));
        values.push(quote!(#arg: Self::#function()));
        defaults.push(quote!(fn #function() -> #ty { ::hyperchart::__private::default_argument::<#chart, _>(#index) }));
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
    let item = crate::data::data(item);
    let default = required
        .is_empty()
        .then(|| quote!(impl ::core::default::Default for #name { fn default() -> Self { Self::new() } }));
    quote! {
        #item

        #allow
        impl #name {
            /// Takes the arguments that have no default, in order, and fills in the others.
            pub fn new(#(#required),*) -> Self {
                Self { #(#values),* }
            }

            #(#defaults)*
        }

        #default
    }
}
