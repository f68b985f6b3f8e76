//! The `chart!`, `#[data]` and `#[events]` macros. Use them through the `hyperchart` crate.
//!
//! `chart!` works in four stages. `syntax` parses. `lower` resolves names into the model's
//! tables, and notes beside them what only rustc can work out. `graph` runs the model's checks.
//! `emit` prints the tables. Each stage adds its errors to one report and carries on.

mod data;
mod emit;
mod graph;
mod lower;
mod relations;
mod report;
mod syntax;
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;
use report::Report;

/// Defines charts and actors.
#[proc_macro]
pub fn chart(input: TokenStream) -> TokenStream {
    let mut report = Report::default();
    let items = expand(input.into(), &mut report);
    report.before(items).into()
}

/// Makes a struct or an enum a value that a chart can carry.
#[proc_macro_attribute]
pub fn data(options: TokenStream, item: TokenStream) -> TokenStream {
    data::expand(options.into(), item.into(), |item, _| data::data(item)).into()
}

/// Makes each variant of an enum an event.
#[proc_macro_attribute]
pub fn events(options: TokenStream, item: TokenStream) -> TokenStream {
    data::expand(options.into(), item.into(), data::events).into()
}

/// Records where serde puts each field. `#[data]` adds it.
#[doc(hidden)]
#[proc_macro_derive(Shaped)]
pub fn shaped(item: TokenStream) -> TokenStream {
    data::derive(item.into(), data::shape).into()
}

/// Records each variant's event. `#[events]` adds it.
#[doc(hidden)]
#[proc_macro_derive(Events)]
pub fn variants(item: TokenStream) -> TokenStream {
    data::derive(item.into(), data::variants).into()
}

fn expand(input: proc_macro2::TokenStream, report: &mut Report) -> proc_macro2::TokenStream {
    let mut file = syntax::parse(input, report);
    relations::refuse_cycles(&mut file, report);
    let compile = |chart| {
        // Half a chart would only give errors that follow from the syntax error.
        let mut lowered = file.is_whole(chart).then(|| lower::lower(&file, chart, report));
        if let Some(lowered) = &mut lowered {
            graph::check(chart, lowered, report);
        }
        emit::chart(chart, lowered.as_ref())
    };
    let items = file.charts.iter().map(compile).collect();
    relations::refuse_unplaced_actors(&file, report);
    items
}
