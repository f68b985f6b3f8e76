//! Charts, actors and their parameters.

use super::body::Owner;
use super::code::without_braces;
use super::value::value;
use super::{Actor, Body, Chart, File, Param, Parser, eat, is_braces, optional_list, returned, skip};
use crate::report::{At, nearest};
use proc_macro2::Ident;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Lit, Meta, Path, Result, Token, Visibility, parse_quote};

const LINTS: [&str; 7] = [
    "literal_hole",
    "unreachable_state",
    "dead_end",
    "unbounded_loop",
    "shared_artifact",
    "shared_checkout",
    "lost_changes",
];

impl Parser<'_> {
    pub fn items(&mut self, input: ParseStream, file: &mut File) {
        if input.is_empty() {
            self.report.error(input.span(), "expected a chart: `chart Name { … }`");
        }
        while !input.is_empty() {
            self.damaged = false;
            if self.attempt(input, |parser, input| parser.item(input, file)).is_none() {
                skip(input, is_braces);
                file.damaged = true;
            }
        }
        let names = file.charts.iter().map(|chart| &chart.name).chain(file.actors.iter().map(|actor| &actor.name));
        self.report.distinct("name", names);
        let mut seen = std::collections::HashSet::new();
        file.charts.retain(|chart| seen.insert(chart.name.clone()));
    }

    fn item(&mut self, input: ParseStream, file: &mut File) -> Result<()> {
        let attrs = Attribute::parse_outer(input)?;
        let vis: Visibility = input.parse()?;
        if eat(input, "chart") {
            file.charts.push(self.chart(input, attrs, vis)?);
        } else if eat(input, "actor") {
            let (doc, name, params) = (self.doc(&attrs), input.parse()?, self.params(input, "parameter")?);
            let body = self.body(input, Owner::Actor, &name)?;
            file.actors.push(Actor { doc, name, params, body });
            file.damaged |= self.damaged;
        } else {
            return Err(input.error("expected `chart` or `actor`; types and functions go outside `chart!`"));
        }
        Ok(())
    }

    fn chart(&mut self, input: ParseStream, attrs: Vec<Attribute>, vis: Visibility) -> Result<Chart> {
        let (allows, mut attrs): (Vec<_>, Vec<_>) = attrs.into_iter().partition(|attr| attr.path().is_ident("allow"));
        let doc = self.doc(&attrs);
        attrs.retain(|attr| attr.path().is_ident("doc"));
        let mut allowed_lints = Vec::new();
        for allow in allows {
            for lint in allow.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)? {
                if let Meta::Path(lint) = lint {
                    match self.own_lint(&lint) {
                        Some(lint) => allowed_lints.push(lint),
                        None => attrs.push(parse_quote!(#[allow(#lint)])),
                    }
                }
            }
        }
        let (name, body) = (input.parse()?, Body::default());
        let mut chart =
            Chart { attrs, doc, allowed_lints, vis, name, args: vec![], output: None, body, damaged: false };
        let rest = self.attempt(input, |parser, input| {
            chart.args = parser.params(input, "argument")?;
            chart.output = returned(input)?;
            chart.body = parser.body(input, Owner::Chart, &chart.name)?;
            Ok(())
        });
        if rest.is_none() {
            skip(input, is_braces);
        }
        chart.damaged = self.damaged;
        Ok(chart)
    }

    /// The chart lint that `lint` names, unless it is one of Rust's.
    fn own_lint(&mut self, lint: &Path) -> Option<String> {
        let name = lint.get_ident()?.to_string();
        if LINTS.contains(&name.as_str()) {
            return Some(name);
        }
        let near = nearest(&name, &LINTS).filter(|_| !["dead_code", "unreachable_code"].contains(&name.as_str()))?;
        self.report.error(At::of(lint), format!("there is no lint `{name}`; did you mean `{near}`?"));
        Some(near)
    }

    /// `(name: Type = default, …)`, if it is next.
    pub fn params(&mut self, input: ParseStream, what: &str) -> Result<Vec<Param>> {
        let mut params = optional_list(input, |input| {
            let doc = self.doc(&Attribute::parse_outer(input)?);
            let name: Ident = input.parse()?;
            if input.parse::<Token![:]>().is_err() {
                return Err(syn::Error::new(name.span(), format!("`{name}` needs a type, as in `{name}: String`")));
            }
            if input.peek(Token![&]) {
                return Err(input.error("a run stores this value, so its type owns it: write `String` or `Vec<T>`"));
            }
            let ty = input.parse()?;
            let default = input.parse::<Option<Token![=]>>()?.map(|_| value(input)).transpose();
            let fix = "; a default takes no code, so write a constant or a literal, such as \"\" or `[]`";
            let default = default.map_err(|error| without_braces(error, fix))?;
            Ok(Param { doc, name, ty, default })
        })?;
        self.report.distinct(what, params.iter().map(|param| &param.name));
        let mut seen = std::collections::HashSet::new();
        params.retain(|param| seen.insert(param.name.clone()));
        Ok(params)
    }

    /// The text of the doc comments, which are the only attributes allowed.
    pub fn doc(&mut self, attrs: &[Attribute]) -> String {
        let mut lines = Vec::new();
        for attr in attrs {
            match &attr.meta {
                Meta::NameValue(doc) if doc.path.is_ident("doc") => {
                    if let Expr::Lit(text) = &doc.value
                        && let Lit::Str(text) = &text.lit
                    {
                        let line = text.value();
                        lines.push(line.strip_prefix(' ').unwrap_or(&line).to_owned());
                    }
                }
                _ if attr.path().is_ident("allow") => {
                    self.report.error(At::of(attr), "`#[allow(…)]` goes on the chart, above the word `chart`");
                }
                _ => self.report.error(At::of(attr), "only doc comments and a chart's `#[allow(…)]` go in `chart!`"),
            }
        }
        lines.join("\n").trim().to_owned()
    }
}
