//! Prints a chart as Rust items.

mod args;
mod tables;

use crate::lower::Lowered;
use crate::syntax::{Chart, word};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// The chart's type, its `Args` and its tables. With nothing lowered the tables are empty, so that
/// a syntax error does not set off an error at each use of the type.
pub fn chart(chart: &Chart, lowered: Option<&Lowered>) -> TokenStream {
    let Chart { attrs, vis, name, .. } = chart;
    let (args, name_text) = (format_ident!("{}Args", name, span = name.span()), word(name));
    let args_struct = args::definition(chart, &args);
    let output = chart.output.as_ref().map_or(quote!(()), |output| quote!(#output));
    let gives = chart.output.is_some().then(|| {
        quote! {
            #[diagnostic::do_not_recommend]
            impl __p::Gives for #name {
                type Output = #output;
            }
        }
    });
    let arg_names = chart.args.iter().map(|arg| word(&arg.name));
    let required = chart.args.iter().filter(|arg| arg.default.is_none()).map(|arg| word(&arg.name));
    let tables = lowered.map_or_else(tables::empty, tables::items);
    quote! {
        #(#attrs)*
        #[allow(dead_code, missing_docs, unreachable_pub)]
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
        #vis struct #name;

        #args_struct

        #[allow(unused, unreachable_patterns, nonstandard_style, unused_qualifications, unused_results)]
        #[allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
        const _: () = {
            use ::hyperchart::__private as __p;

            #tables

            #[diagnostic::do_not_recommend]
            impl ::hyperchart::Chart for #name {
                type Args = #args;
                type Output = #output;
                const TABLES: &'static __p::Chart = &__TABLES;
            }

            #[diagnostic::do_not_recommend]
            impl __p::Embed for #name {
                type Args = #args;
                const INNER: __p::Inner = __p::Inner {
                    name: #name_text,
                    args: &[#(#arg_names),*],
                    required: &[#(#required),*],
                    tables: &__TABLES,
                };
            }

            #gives
        };
    }
}

/// The bytes of a file in the chart's crate. Cargo rebuilds the chart when it changes.
pub fn crate_file(name: &str) -> TokenStream {
    quote!(::core::include_bytes!(::core::concat!(::core::env!("CARGO_MANIFEST_DIR"), "/", #name)))
}
