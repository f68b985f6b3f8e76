//! Settings, which are literals or come from values.

use super::code::Expected;
use super::{Lowerer, Scope};
use crate::syntax::{self, ValueKind};
use hyperchart_model::Str;
use hyperchart_model::chart::{Expr, NodeId, Setting, SettingKind};
use quote::{ToTokens, quote};
use syn::LitStr;

impl<'a> Lowerer<'a> {
    /// A count or a time.
    pub(super) fn setting<T: Copy>(
        &mut self,
        node: NodeId,
        kind: SettingKind,
        given: &syntax::Setting<T>,
    ) -> Setting<T> {
        match given {
            syntax::Setting::Literal(literal) => Setting::Literal(*literal),
            syntax::Setting::Value(value) => Setting::Value(self.setting_value(node, kind, value).into()),
        }
    }

    /// A `model`, a `thinking` or a `client`.
    pub(super) fn name_setting(
        &mut self,
        node: NodeId,
        kind: SettingKind,
        given: &Option<syntax::Setting<LitStr>>,
    ) -> Option<Setting<Str>> {
        Some(match given.as_ref()? {
            syntax::Setting::Literal(literal) => {
                self.refuse_literal_hole(Scope::at(node), literal);
                Setting::Literal(literal.value().into())
            }
            syntax::Setting::Value(value) => Setting::Value(self.setting_value(node, kind, value).into()),
        })
    }

    fn setting_value(&mut self, node: NodeId, kind: SettingKind, value: &syntax::Value) -> Expr {
        let (scope, at) = (Scope::at(node), value.at);
        let check = match kind {
            SettingKind::Model | SettingKind::Thinking | SettingKind::Client => "sets_name",
            SettingKind::After | SettingKind::Backoff => "sets_duration",
            SettingKind::Concurrency | SettingKind::Limit | SettingKind::Retries | SettingKind::Attempts => {
                "sets_count"
            }
        };
        let constant = match &value.kind {
            ValueKind::Constant(path) => Some(path.to_token_stream()),
            _ => value.name().filter(|name| self.is_rust_name(scope, name)).map(ToTokens::to_token_stream),
        };
        let (expr, ty) = match (constant, &value.kind) {
            (Some(path), _) => (self.rust_constant(path.clone(), at, None), Some(at.call("ty_of", quote!(&#path)))),
            (None, ValueKind::Selector(selector)) => match self.selector(scope, selector) {
                Some((selected, ty)) => (Expr::Ref(selected), ty),
                None => (Self::lost_value(), None),
            },
            (None, ValueKind::Rust(code)) => {
                self.binding_path.push(kind.keyword().into());
                let computed = self.computation(scope, code, &Expected::Setting(check));
                self.binding_path.pop();
                (computed, None)
            }
            _ => {
                self.error(at, format!("`{}` takes a literal, a selector or a constant", kind.keyword()));
                (Self::lost_value(), None)
            }
        };
        self.checks.extend(ty.map(|ty| at.call(check, ty)).map(|check| quote!(#check;)));
        expr
    }
}
