//! Finds the chart's values in a Rust expression, and makes a variable of each.
//!
//! This follows Rust's scopes, so a closure's parameter that has a state's name does not read that state.

use super::{Lowerer, Scope};
use crate::report::At;
use crate::syntax::{self, Code, Head, Member, Selector, duration_literal, word};
use hyperchart_model::chart::Ref;
use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprLit, Lit, LitStr, Pat, Token};

/// Macros whose first string is no format string.
const WITHOUT_FORMAT: [&str; 5] = ["vec", "json", "concat", "env", "include_str"];

/// An expression, ready to follow the declarations of its variables.
pub(super) struct Resolved {
    pub expr: Expr,
    pub variables: Vec<Variable>,
    /// Its first `cx`.
    pub context: Option<Ident>,
    /// Its first `await`.
    pub awaits: Option<Span>,
}

pub(super) struct Variable {
    pub name: Ident,
    /// What the author wrote for it.
    pub label: String,
    pub selector: Ref,
    /// Its `Ty`.
    pub ty: TokenStream,
}

impl Resolved {
    /// The statements that take its variables out of the slice `reads`.
    pub fn declarations(&self, reads: &Ident) -> TokenStream {
        let declarations = self.variables.iter().enumerate().map(|(index, Variable { name, label, ty, .. })| {
            let decoded = At::from(name).call("variable", quote!(#reads, #index, #label, #ty));
            quote!(let mut #name = #decoded?;)
        });
        declarations.collect()
    }
}

impl<'a> Lowerer<'a> {
    /// Gives `None` if a mistake in `code` has been reported.
    pub(super) fn resolve(&mut self, scope: Scope<'a>, code: &Code) -> Option<Resolved> {
        let mut expr = code.expr.clone();
        let mut finder = Finder {
            lowerer: self,
            scope,
            locals: vec![],
            variables: vec![],
            lost: vec![],
            context: None,
            awaits: None,
        };
        finder.visit_expr_mut(&mut expr);
        let Finder { variables, lost, context, awaits, .. } = finder;
        self.lost_selectors |= !lost.is_empty();
        lost.is_empty().then_some(Resolved { expr, variables, context, awaits })
    }
}

struct Finder<'l, 'a> {
    lowerer: &'l mut Lowerer<'a>,
    scope: Scope<'a>,
    /// The names that the expression itself has bound at this point.
    locals: Vec<String>,
    variables: Vec<Variable>,
    /// What has been reported as a mistake.
    lost: Vec<String>,
    context: Option<Ident>,
    awaits: Option<Span>,
}

/// What the arguments of a macro say about its format string.
#[derive(Default)]
struct Format {
    text: Option<LitStr>,
    /// The arguments of the form `name = value`.
    named: Vec<String>,
}

fn as_name(expr: &Expr) -> Option<&Ident> {
    if let Expr::Path(path) = expr { path.path.get_ident().filter(|_| path.qself.is_none()) } else { None }
}

/// The names in `a.b.c`.
fn as_names(expr: &Expr) -> Option<Vec<&Ident>> {
    match expr {
        Expr::Field(syn::ExprField { base, member: syn::Member::Named(last), .. }) => {
            Some([as_names(base)?, vec![last]].concat())
        }
        _ => Some(vec![as_name(expr)?]),
    }
}

/// The names that a format string takes from its surroundings: `{name}`, `{name:?}`, `{:name$}`.
fn captures(format: &str) -> Vec<String> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let unescaped = format.replace("{{", "");
    let mut names = Vec::new();
    for (hole, _) in unescaped.split('{').skip(1).filter_map(|rest| rest.split_once('}')) {
        let (argument, options) = hole.split_once(':').unwrap_or((hole, ""));
        names.push(argument.trim());
        for before in options.split('$').rev().skip(1) {
            names.extend(before.rsplit(|letter| !is_in_name(letter)).next().map(|name| name.trim_start_matches('0')));
        }
    }
    names.into_iter().filter(|name| syn::parse_str::<Ident>(name).is_ok()).map(str::to_owned).collect()
}

impl Finder<'_, '_> {
    fn is_local(&self, name: &str) -> bool {
        self.locals.iter().any(|local| local == name)
    }

    /// Whether `name` is a local, an argument, an input or the like, and so no state.
    fn is_variable(&self, name: &str) -> bool {
        self.is_local(name) || self.lowerer.is_value_name(self.scope, name)
    }

    fn within_scope(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.locals.len();
        visit(self);
        self.locals.truncate(outer);
    }

    /// Declares `name`, if it is one of the chart's.
    fn use_name(&mut self, name: &Ident) {
        let text = word(name);
        if self.is_local(&text) || self.lost.contains(&text) || self.variables.iter().any(|it| it.label == text) {
            return;
        }
        if text == "event" && self.scope.guard.is_some() {
            let fix = "pass `event` to a `fn` guard, and compute it there";
            self.lowerer.error(name, format!("braces are evaluated as the state starts, before any reply; {fix}"));
            self.lost.push(text);
        } else if self.lowerer.names_in_scope(self.scope).contains(&text) || text == "event" || text == "error" {
            let selector = Selector { head: Head::Name(name.clone()), fields: Vec::new(), or: None, at: name.into() };
            self.declare(name.clone(), text, &selector);
        } else if text == "cx" {
            self.context.get_or_insert_with(|| name.clone());
        }
    }

    fn declare(&mut self, name: Ident, label: String, selector: &Selector) {
        match self.lowerer.selector(self.scope, selector) {
            Some((selector, Some(ty))) => self.variables.push(Variable { name, label, selector, ty }),
            _ => self.lost.push(label),
        }
    }

    /// The selector that all of `expr` is, if that is no plain name: `results(…)`, `cost()`, `checks.tests.run`.
    fn as_selector(&self, expr: &Expr) -> Option<Selector> {
        let is_candidate = match expr {
            Expr::Call(call) => as_name(&call.func).is_some_and(|name| !self.is_local(&word(name))),
            Expr::MethodCall(call) => call.method == "ok" && self.as_selector(&call.receiver).is_some(),
            Expr::Field(_) => {
                let names: Vec<_> = as_names(expr)?.into_iter().map(word).collect();
                !self.is_variable(&names[0]) && self.lowerer.is_state_path(self.scope, &names)
            }
            _ => false,
        };
        let selector = is_candidate.then(|| syntax::selector.parse2(expr.to_token_stream()).ok())??;
        // `diff(before)` may be the author's own function, given a variable.
        let argument: &[Member] = match &selector.head {
            Head::Visit(path) | Head::File(path) | Head::Read(path) | Head::Files(path) | Head::Diff(path) => path,
            Head::Diffs(path) | Head::Changed(path) | Head::Results { state: path, .. } => path,
            Head::Name(_) | Head::Cost | Head::Asset(_) => &[],
        };
        argument.first().is_none_or(|first| !self.is_variable(&first.name)).then_some(selector)
    }

    /// The arguments of a macro, with each expression in them visited.
    fn macro_arguments(&mut self, input: ParseStream, format: &mut Format) -> syn::Result<TokenStream> {
        let mut tokens = TokenStream::new();
        while !input.is_empty() {
            let ahead = input.fork();
            let Ok(mut argument) = ahead.parse::<Expr>() else {
                tokens.extend([match input.parse()? {
                    TokenTree::Group(group) => self.macro_group(&group).into(),
                    other => other,
                }]);
                continue;
            };
            input.advance_to(&ahead);
            match &mut argument {
                Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => _ = format.text.get_or_insert_with(|| text.clone()),
                Expr::Assign(named) if as_name(&named.left).is_some() => {
                    format.named.extend(as_name(&named.left).map(word));
                    self.visit_expr_mut(&mut named.right);
                }
                other => self.visit_expr_mut(other),
            }
            argument.to_tokens(&mut tokens);
        }
        Ok(tokens)
    }

    fn macro_group(&mut self, group: &Group) -> Group {
        let inside = (|input: ParseStream| self.macro_arguments(input, &mut Format::default())).parse2(group.stream());
        let mut visited = Group::new(group.delimiter(), inside.unwrap_or_else(|_| group.stream()));
        visited.set_span(group.span());
        visited
    }

    /// The arguments of `matches!`, whose pattern binds names for its condition.
    fn matches_arguments(&mut self, input: ParseStream) -> syn::Result<TokenStream> {
        let (mut value, comma) = (input.parse::<Expr>()?, input.parse::<Token![,]>()?);
        let mut pattern = Pat::parse_multi_with_leading_vert(input)?;
        let keyword = input.parse::<Option<Token![if]>>()?;
        let mut condition = keyword.map(|_| input.parse::<Expr>()).transpose()?;
        input.parse::<Option<Token![,]>>()?;
        self.visit_expr_mut(&mut value);
        self.within_scope(|finder| {
            finder.visit_pat_mut(&mut pattern);
            condition.iter_mut().for_each(|condition| finder.visit_expr_mut(condition));
        });
        Ok(quote!(#value #comma #pattern #keyword #condition))
    }
}

impl VisitMut for Finder<'_, '_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Some(name) = as_name(expr) {
            return self.use_name(name);
        }
        if let Some(selector) = self.as_selector(expr) {
            let mut name = self.lowerer.rust.fresh("read");
            name.set_span(name.span().located_at(selector.at.first));
            self.declare(name.clone(), expr.to_token_stream().to_string().replace(' ', ""), &selector);
            *expr = Expr::Verbatim(name.into_token_stream());
            return;
        }
        match expr {
            Expr::Lit(ExprLit { lit, .. }) if let Some(Ok(millis)) = duration_literal(lit) => {
                *expr = Expr::Verbatim(quote_spanned!(lit.span()=> __p::millis(#millis)));
            }
            // No value of a chart can be called, so this name is a function's.
            Expr::Call(call) if as_name(&call.func).is_some() => {
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            Expr::Await(waiting) => {
                self.awaits.get_or_insert(waiting.await_token.span);
                self.visit_expr_mut(&mut waiting.base);
            }
            Expr::Let(binding) => {
                self.visit_expr_mut(&mut binding.expr);
                self.visit_pat_mut(&mut binding.pat);
            }
            Expr::ForLoop(each) => {
                self.visit_expr_mut(&mut each.expr);
                self.within_scope(|finder| {
                    finder.visit_pat_mut(&mut each.pat);
                    finder.visit_block_mut(&mut each.body);
                });
            }
            Expr::If(choice) => {
                self.within_scope(|finder| {
                    finder.visit_expr_mut(&mut choice.cond);
                    finder.visit_block_mut(&mut choice.then_branch);
                });
                choice.else_branch.iter_mut().for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
            }
            Expr::Closure(_) | Expr::While(_) => self.within_scope(|finder| visit_mut::visit_expr_mut(finder, expr)),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.within_scope(|finder| visit_mut::visit_block_mut(finder, block));
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.within_scope(|finder| visit_mut::visit_arm_mut(finder, arm));
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        local.init.iter_mut().for_each(|value| self.visit_local_init_mut(value));
        self.visit_pat_mut(&mut local.pat);
    }

    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        self.locals.push(word(&pattern.ident));
        visit_mut::visit_pat_ident_mut(self, pattern);
    }

    /// An inner function sees no variable.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let name = call.path.segments.last().map(|last| word(&last.ident)).unwrap_or_default();
        let mut format = Format::default();
        let arguments = |input: ParseStream| match name.as_str() {
            "matches" => self.matches_arguments(input),
            _ => self.macro_arguments(input, &mut format),
        };
        // What cannot be read is left for the macro itself to refuse.
        if let Ok(tokens) = arguments.parse2(call.tokens.clone()) {
            call.tokens = tokens;
        }
        let Some(text) = format.text.filter(|_| !WITHOUT_FORMAT.contains(&name.as_str())) else { return };
        for captured in captures(&text.value()).iter().filter(|name| !format.named.contains(name)) {
            self.use_name(&Ident::new(captured, text.span()));
        }
    }
}
