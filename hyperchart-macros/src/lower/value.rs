//! Literals and other values, each with a check that it fits where it goes.

use super::code::{Expected, hidden};
use super::literal_hole::TextPlace;
use super::{Lowerer, Scope};
use crate::report::{At, nearest};
use crate::syntax::{self, ValueKind, last_name, word};
use hyperchart_model::chart::{Binding, Const, Expr, List, NodeId, Param, Ref};
use hyperchart_model::value::Number;
use hyperchart_model::{Value, duration};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Lit;

/// A place that takes a value: a local in the node's checks, which holds the `Ty` that it expects.
pub(super) struct Slot {
    pub name: Ident,
    /// That type, where the chart spells it out.
    ty: Option<syn::Type>,
    /// In that case, its `Ty` as an expression that holds outside the checks too.
    spelled: Option<TokenStream>,
    /// What a Rust expression there must give.
    expected: Expected,
}

impl Slot {
    /// A place for the `Ty` `ty`, which must hold outside the checks too.
    pub fn new(lowerer: &mut Lowerer, ty: TokenStream) -> Self {
        Self::declare(lowerer, ty.clone(), Expected::Inferred { ty, has_schema: true })
    }

    /// A function's parameter or a field, whose type rustc infers. `pass` gives the code that passes a value there.
    pub fn inferred(lowerer: &mut Lowerer, pass: impl FnOnce(TokenStream) -> TokenStream) -> Self {
        let value = hidden("value", Span::call_site());
        let passed = pass(value.to_token_stream());
        let ty = quote!(__p::parameter(|#value| { let _ = #passed; }));
        Self::declare(lowerer, quote!(__p::ty()), Expected::Inferred { ty, has_schema: false })
    }

    fn declare(lowerer: &mut Lowerer, ty: TokenStream, expected: Expected) -> Self {
        let name = lowerer.rust.fresh("slot");
        lowerer.checks.push(quote!(let #name = #ty;));
        Self { name, ty: None, spelled: None, expected }
    }

    pub fn of(lowerer: &mut Lowerer, ty: &syn::Type) -> Self {
        let spelled = lowerer.rust.ty(ty, Span::call_site());
        let slot = Self::declare(lowerer, spelled.clone(), Expected::Written(Box::new(ty.clone())));
        Self { ty: Some(ty.clone()), spelled: Some(spelled), ..slot }
    }

    /// The slot, as an expression that errors will show at `at`.
    pub fn shown_at(&self, at: At) -> TokenStream {
        at.call("same_ty", self.name.to_token_stream())
    }

    /// A call of `function` with this slot and perhaps a `value`, which errors will show at `at`.
    fn check(&self, function: &str, at: At, value: Option<TokenStream>) -> TokenStream {
        let (slot, value) = (self.shown_at(at), value.iter());
        at.call(function, quote!(#slot #(, #value)*))
    }

    /// The slot for what `function` says that this one holds.
    fn inner(&self, lowerer: &mut Lowerer, function: &str, at: At) -> Self {
        let held = |ty: &TokenStream| at.call(function, at.call("same_ty", ty.clone()));
        let spelled = self.spelled.as_ref().map(held);
        let expected = match (&spelled, &self.expected) {
            (Some(ty), _) => Expected::Inferred { ty: ty.clone(), has_schema: true },
            (None, Expected::Inferred { ty, has_schema }) => {
                Expected::Inferred { ty: held(ty), has_schema: *has_schema }
            }
            (None, other) => other.clone(),
        };
        Self {
            ty: self.ty.as_ref().and_then(first_argument),
            spelled,
            ..Self::declare(lowerer, self.check(function, at, None), expected)
        }
    }
}

/// `count` arguments of any types, of which the one at `place` is `value`.
pub(super) fn only_at(place: usize, count: usize, value: &TokenStream) -> impl Iterator<Item = TokenStream> {
    (0..count).map(move |at| if at == place { value.clone() } else { quote!(__p::ty().value()) })
}

/// `T` in `Option<T>` or `Vec<T>`.
fn first_argument(ty: &syn::Type) -> Option<syn::Type> {
    let syn::Type::Path(ty) = ty else { return None };
    let syn::PathArguments::AngleBracketed(arguments) = &ty.path.segments.last()?.arguments else { return None };
    if let syn::GenericArgument::Type(inner) = arguments.args.first()? { Some(inner.clone()) } else { None }
}

impl<'a> Lowerer<'a> {
    /// The inputs of the state `owner` or, for the root, the arguments of the chart or of an actor.
    pub(super) fn params(&mut self, owner: NodeId, params: &'a [syntax::Param]) -> List<Param> {
        let param = |param: &'a syntax::Param| {
            let ty = Some(self.rust.stored(&param.ty));
            let (default, default_from) = match &param.default {
                Some(default) => self.default(owner, default, &param.ty),
                None => (None, None),
            };
            let (name, doc) = (word(&param.name).into(), param.doc.as_str().into());
            Param { name, doc, ty, default, default_from: default_from.map(Into::into), mark: self.mark(&param.name) }
        };
        params.iter().map(param).collect()
    }

    /// A constant, or for an input an argument.
    fn default(&mut self, owner: NodeId, value: &syntax::Value, ty: &syn::Type) -> (Option<Const>, Option<Ref>) {
        let (scope, slot) = (Scope { is_default: true, ..Scope::at(owner) }, Slot::of(self, ty));
        let is_constant = value.name().is_some_and(|name| word(name).starts_with(char::is_uppercase));
        match &value.kind {
            ValueKind::Selector(syntax::Selector { head: syntax::Head::Name(name), .. })
                if self.is_value_name(scope, &word(name)) =>
            {
                if let Expr::Ref(argument) = self.value(scope, value, Some(&slot)) {
                    return (None, Some(argument));
                }
            }
            ValueKind::Selector(_) | ValueKind::Rust(_) if owner != NodeId::ROOT && !is_constant => {
                let known: Vec<_> = self.chart.args.iter().map(|arg| word(&arg.name)).collect();
                let fix = match value.name().and_then(|name| nearest(&word(name), &known)) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "pass any other value on the way in".into(),
                };
                self.error(value.at, format!("an input's default is a literal, a constant or an argument; {fix}"));
            }
            kind => {
                if let ValueKind::Literal { literal: Lit::Str(text), .. } = kind {
                    self.refuse_literal_hole(Scope { text_place: TextPlace::Selector, ..scope }, text);
                }
                return (Some(self.constant(value, Some(&slot))), None);
            }
        }
        (Some(Const::Json(Value::Null)), None)
    }

    /// A default, or the value in `unwrap_or`.
    pub(super) fn constant(&mut self, value: &syntax::Value, slot: Option<&Slot>) -> Const {
        fn is_constant(value: &syntax::Value) -> bool {
            match &value.kind {
                ValueKind::Literal { .. }
                | ValueKind::Duration(_)
                | ValueKind::Constant(_)
                | ValueKind::Option(None) => true,
                ValueKind::Option(Some(held)) => is_constant(held),
                ValueKind::List(items) => items.iter().all(is_constant),
                ValueKind::Selector(_) => value.name().is_some_and(|name| word(name).starts_with(char::is_uppercase)),
                ValueKind::Struct(..) | ValueKind::Holding(..) | ValueKind::Rust(_) => false,
            }
        }
        fn fold(expr: &Expr) -> Value {
            match expr {
                Expr::Array(items) => items.iter().map(fold).collect(),
                Expr::Const(constant) => constant.value(),
                _ => Value::Null,
            }
        }
        if !is_constant(value) {
            self.error(value.at, "expected a literal, `None`, `[]` or a unit variant");
            return Const::Json(Value::Null);
        }
        Const::Json(fold(&self.value(Scope::at(NodeId::ROOT), value, slot)))
    }

    pub(super) fn binding(&mut self, scope: Scope<'a>, binding: &syntax::Binding, slot: Option<&Slot>) -> Binding {
        let (name, mark) = (word(&binding.name).into(), self.mark(&binding.name));
        self.binding_path.push(word(&binding.name));
        let value = self.value(scope, &binding.value, slot);
        self.binding_path.pop();
        Binding { name, value, mark }
    }

    /// Stands in for a value that has been reported.
    pub(super) fn lost_value() -> Expr {
        Expr::Const(Const::Json("?".into()))
    }

    pub(super) fn value(&mut self, scope: Scope<'a>, value: &syntax::Value, slot: Option<&Slot>) -> Expr {
        let (at, inside, json) = (value.at, scope.reading(false), |json| Expr::Const(Const::Json(json)));
        if let Some(name) = value.name().filter(|name| self.is_rust_name(scope, name)) {
            return self.named_constant(name, slot);
        }
        match &value.kind {
            ValueKind::Literal { negative, literal } => {
                if let Lit::Str(text) = literal {
                    self.refuse_literal_hole(scope, text);
                }
                self.literal(*negative, literal, at, slot).map_or_else(Self::lost_value, json)
            }
            ValueKind::Duration(millis) => {
                self.expect_constant(slot, at, at.call("millis", quote!(#millis)));
                json(duration::format(*millis).into())
            }
            ValueKind::Rust(code) => {
                self.computation(scope, code, slot.map_or(&Expected::Anything, |slot| &slot.expected))
            }
            ValueKind::Option(held) => {
                let slot = slot.map(|slot| slot.inner(self, "takes_option", at));
                held.as_ref().map_or(json(Value::Null), |held| self.value(inside, held, slot.as_ref()))
            }
            ValueKind::List(items) => {
                if let Some(ty) = slot.and_then(|slot| slot.spelled.clone()).filter(|_| items.is_empty()) {
                    // Only rustc knows whether the type is a list or a map.
                    return json(self.rust.constant(at.call("empty", at.call("same_ty", ty))));
                }
                let slot = slot.map(|slot| slot.inner(self, "takes_list", at));
                Expr::Array(items.iter().map(|item| self.value(inside, item, slot.as_ref())).collect())
            }
            ValueKind::Constant(path) => self.rust_constant(quote!(#path), at, slot),
            ValueKind::Struct(path, fields) => {
                let shape = quote_spanned!(at.first=> <#path as __p::Shaped>::SHAPE);
                let key = |name: &str, at: At| quote_spanned!(at.first=> __p::key(#shape, #name));
                self.object(inside, (quote!(#path), at), fields, slot, key)
            }
            ValueKind::Holding(..) => {
                let rule =
                    "only a named `reply` builds a variant that holds a value; elsewhere, put it in braces, `{ … }`";
                self.refuse(at, rule).unwrap_or_else(Self::lost_value)
            }
            ValueKind::Selector(selector) => {
                let Some((selected, ty)) = self.selector(scope, selector) else { return Self::lost_value() };
                if let Some(ty) = ty {
                    self.expect(slot, "takes", at, Some(ty));
                }
                Expr::Ref(selected)
            }
        }
    }

    /// Whether `name` is a variant or a constant, and not a selector. In an actor, it may be a misspelt message.
    pub(super) fn is_rust_name(&self, scope: Scope<'a>, name: &Ident) -> bool {
        let text = word(name);
        let messages = self.outline.actor_around(scope.node).into_iter().flat_map(|actor| &actor.body.messages);
        let messages: Vec<_> = messages.map(|message| word(&message.name)).collect();
        let may_be_message = !text.contains(char::is_lowercase) && nearest(&text, &messages).is_some();
        text.starts_with(char::is_uppercase) && !may_be_message && !self.names_in_scope(scope).contains(&text)
    }

    /// `Fast` for `Mode::Fast` where a `Mode` is expected; anything else is Rust's to look up.
    fn named_constant(&mut self, name: &Ident, slot: Option<&Slot>) -> Expr {
        let expected = slot.and_then(|slot| slot.ty.clone()).filter(|_| word(name).contains(char::is_lowercase));
        let path = match expected {
            Some(ty) => {
                let is_option = last_name(&ty).is_some_and(|name| name == "Option");
                let alias = self.rust.alias(&first_argument(&ty).filter(|_| is_option).unwrap_or(ty), name.span());
                quote_spanned!(name.span()=> #alias::#name)
            }
            None => quote!(#name),
        };
        self.rust_constant(path, name.into(), slot)
    }

    pub(super) fn rust_constant(&mut self, path: TokenStream, at: At, slot: Option<&Slot>) -> Expr {
        self.expect_constant(slot, at, path.clone());
        Expr::Const(Const::Json(self.rust.constant(quote_spanned!(at.last=> __p::constant(#path)))))
    }

    /// Checks the Rust expression `code` against `slot`.
    pub(super) fn expect_constant(&mut self, slot: Option<&Slot>, at: At, code: TokenStream) {
        self.expect(slot, "takes_constant", at, Some(code));
    }

    /// With no slot, rustc still looks at `value` for mistakes of its own.
    fn expect(&mut self, slot: Option<&Slot>, function: &str, at: At, value: Option<TokenStream>) {
        let check = match slot {
            Some(slot) => Some(slot.check(function, at, value)),
            None => value,
        };
        self.checks.extend(check.map(|check| quote!(let _ = #check;)));
    }

    /// A struct literal. rustc checks its fields, and `key` gives the wire name of each.
    pub(super) fn object(
        &mut self,
        scope: Scope<'a>,
        (constructor, at): (TokenStream, At),
        fields: &[syntax::Binding],
        slot: Option<&Slot>,
        key: impl Fn(&str, At) -> TokenStream,
    ) -> Expr {
        let field_slot = |place| {
            Slot::inferred(self, |value| {
                let (names, values) = (fields.iter().map(|field| &field.name), only_at(place, fields.len(), &value));
                quote_spanned!(at.last=> #constructor { #(#names: #values),* })
            })
        };
        let slots: Vec<_> = (0..fields.len()).map(field_slot).collect();
        let (names, places) = (fields.iter().map(|field| &field.name), slots.iter().map(|slot| &slot.name));
        self.expect_constant(slot, at, quote_spanned!(at.last=> #constructor { #(#names: #places.value()),* }));
        let field = |(field, slot): (&syntax::Binding, &Slot)| {
            let binding = self.binding(scope, field, Some(slot));
            self.rust.names.insert(binding.mark, key(&binding.name, At::from(&field.name)));
            binding
        };
        Expr::Object(fields.iter().zip(&slots).map(field).collect())
    }

    fn literal(&mut self, negative: bool, literal: &Lit, at: At, slot: Option<&Slot>) -> Option<Value> {
        let (sign, minus) = if negative { ("-", quote_spanned!(at.first=> -)) } else { ("", quote!()) };
        let (json, function, value) = match literal {
            Lit::Str(text) if !negative => (Some(text.value().into()), "takes_text", None),
            Lit::Char(letter) if !negative => {
                (Some(letter.value().to_string().into()), "takes_constant", Some(quote!(#letter)))
            }
            Lit::Bool(flag) if !negative => (Some(flag.value.into()), "takes_constant", Some(quote!(#flag))),
            Lit::Int(number) if number.suffix().starts_with(['u', 'i']) || number.suffix().is_empty() => {
                let digits = format!("{sign}{}", number.base10_digits());
                let json = digits.parse::<u64>().map(Value::from).or_else(|_| digits.parse::<i64>().map(Value::from));
                (json.ok(), "takes_integer", slot.map(|_| quote!(#minus #number)))
            }
            Lit::Float(number) if number.suffix().starts_with('f') || number.suffix().is_empty() => {
                let float = format!("{sign}{}", number.base10_digits()).parse().ok();
                (
                    float.and_then(Number::from_f64).map(Value::Number),
                    "takes_float",
                    slot.map(|_| quote!(#minus #number)),
                )
            }
            _ => return self.refuse(at, "expected text, a plain number, `true` or `false`"),
        };
        let json = json.or_else(|| self.refuse(at, "this number does not fit in 64 bits"))?;
        self.expect(slot, function, at, value);
        Some(json)
    }
}
