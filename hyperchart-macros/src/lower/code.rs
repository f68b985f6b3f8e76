//! Conditions, values in braces, and `fn` states that are expressions.

use super::variables::Resolved;
use super::{Lowerer, Scope};
use crate::syntax::Code;
use hyperchart_model::chart::{Computation, Expr, Function, FunctionForm, List, Type};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

/// What an expression must give.
#[derive(Clone)]
pub(super) enum Expected {
    /// Whatever can be written as JSON.
    Anything,
    /// A type that the chart spells out.
    Written(Box<syn::Type>),
    /// A type that only rustc knows, as a `Ty`.
    Inferred {
        ty: TokenStream,
        /// Whether the type is sure to have a schema.
        has_schema: bool,
    },
    /// Whatever this function of `hyperchart::__private` accepts the `Ty` of.
    Setting(&'static str),
    /// What `if` takes.
    Condition,
}

/// A name that the author's code cannot see.
pub(super) fn hidden(name: &str, span: Span) -> Ident {
    Ident::new(name, Span::mixed_site().located_at(span))
}

impl<'a> Lowerer<'a> {
    /// A condition, or a value in braces.
    pub(super) fn computation(&mut self, scope: Scope<'a>, code: &Code, expected: &Expected) -> Expr {
        let Some(resolved) = self.resolve_without_job(scope, code) else { return Self::lost_value() };
        let (expr, at, value) = (&resolved.expr, code.at, hidden("value", code.at.first));
        let (statements, ty) = match expected {
            Expected::Anything => (quote!(let #value = #expr;), None),
            Expected::Written(ty) => {
                let alias = self.rust.alias(ty, Span::call_site());
                (quote!(let #value: #alias = #expr;), Some(self.rust.stored(ty)))
            }
            Expected::Inferred { ty, has_schema } => {
                let typed = at.call("of_type", quote!(#ty, #expr));
                let stored = has_schema.then(|| Type::Schema(self.rust.constant(at.call("type_of", ty.clone()))));
                (quote!(let #value = #typed;), stored)
            }
            Expected::Setting(check) => {
                let check = at.call(check, at.call("ty_of", quote!(&#value)));
                (quote!(let #value = #expr; #check;), None)
            }
            Expected::Condition => (quote!(let #value = if #expr { true } else { false };), None),
        };
        let (reads, encoded) = (hidden("reads", at.first), at.call("computed", quote!(#value)));
        let declarations = resolved.declarations(&reads);
        let evaluate = quote!(|#reads| { #declarations #statements #encoded });
        self.add_computation(code, resolved, ty, evaluate)
    }

    /// What a map runs over, and the `Ty` of that list.
    pub(super) fn computed_items(&mut self, scope: Scope<'a>, code: &Code) -> Option<(Expr, TokenStream)> {
        let resolved = self.resolve_without_job(scope, code)?;
        let (expr, at, reads) = (&resolved.expr, code.at, hidden("reads", code.at.first));
        let (declarations, items) = (resolved.declarations(&reads), at.call("collected", quote!(#expr)));
        let (list, encoded) = (hidden("list", at.first), at.call("computed", quote!(#items?)));
        let ty = at.call("returned", quote!(|#reads| { #declarations let #list = #items; #list }));
        Some((self.add_computation(code, resolved, None, quote!(|#reads| { #declarations #encoded })), ty))
    }

    /// For an expression that the machine itself evaluates, between two steps.
    fn resolve_without_job(&mut self, scope: Scope<'a>, code: &Code) -> Option<Resolved> {
        // A guard's are evaluated before its action has written anything.
        let scope = if scope.guard.is_some() { scope.writing(0) } else { scope };
        let resolved = self.resolve(scope.reading(false), code)?;
        const FIX: &str = "move it to a state of its own: `fn name -> Type = … => next;`";
        match (resolved.awaits, &resolved.context) {
            (Some(keyword), _) => self.refuse(keyword, format!("only a `fn` state can wait; {FIX}")),
            (_, Some(context)) => self.refuse(context, format!("only a `fn` state has `cx`; {FIX}")),
            (None, None) => Some(resolved),
        }
    }

    fn add_computation(&mut self, code: &Code, resolved: Resolved, ty: Option<Type>, evaluate: TokenStream) -> Expr {
        let mark = self.mark(code.at);
        self.rust.evaluators.insert(mark, evaluate);
        let computation = Computation {
            name: self.value_name().into(),
            source: code.source.as_str().into(),
            reads: resolved.variables.into_iter().map(|variable| variable.selector).collect(),
            ty,
            evaluate: None,
            mark,
        };
        Expr::Rust(computation.into())
    }

    /// What to record the value in hand as: the name of its input or field, so that moving it changes nothing.
    fn value_name(&mut self) -> String {
        let base = if self.binding_path.is_empty() { "value".into() } else { self.binding_path.join(".") };
        let earlier = self.value_names.iter().filter(|name| **name == base).count();
        self.value_names.push(base.clone());
        if earlier == 0 { base } else { format!("{base}#{}", earlier + 1) }
    }

    /// The work of `fn name -> Type = expression`.
    pub(super) fn expression_state(&mut self, scope: Scope<'a>, code: &Code, reply: Option<&syn::Type>) -> Function {
        let name = code.source.as_str().into();
        let Some(resolved) = self.resolve(scope.reading(true), code) else {
            return Function {
                name,
                form: FunctionForm::Expression,
                args: List::EMPTY,
                takes_context: false,
                call: None,
            };
        };
        let span = code.at.first;
        let (reads, context, value) = (hidden("reads", span), hidden("context", span), hidden("value", span));
        let reply = reply.map_or(quote!(()), |reply| {
            let alias = self.rust.alias(reply, Span::call_site());
            quote!(#alias)
        });
        let (expr, declarations, cx) = (&resolved.expr, resolved.declarations(&reads), resolved.context.iter());
        let body = quote!(let #value: #reply = #expr; __p::Ok::<#reply, __p::CodeError>(#value));
        let future = code.at.call("evaluates", quote_spanned!(span=> async move { #body }));
        let call = quote! {
            |#reads, #context| __p::call(#reads, #context, |#reads, #context| {
                #declarations
                #(let #cx = #context;)*
                __p::Ok(#future)
            })
        };
        self.rust.calls.insert((scope.node, None), call);
        Function {
            name,
            form: if resolved.awaits.is_some() { FunctionForm::AsyncExpression } else { FunctionForm::Expression },
            takes_context: resolved.context.is_some(),
            args: resolved.variables.into_iter().map(|variable| Expr::Ref(variable.selector)).collect(),
            call: None,
        }
    }
}
