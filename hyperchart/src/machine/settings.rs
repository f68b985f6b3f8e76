//! Settings that come from the chart's values.

use super::Machine;
use super::eval::{RenderError, Rendered, Scope, select};
use super::job::AgentChoices;
use super::tree::Inst;
use crate::{Object, Str, Value};
use hyperchart_model::chart::{Agent, Expr, Setting, SettingKind, Source};

/// The value of `expr` before a run with the arguments `args` starts, if it is a constant or selects from those.
pub fn known_value(expr: &Expr, args: &Object) -> Option<Value> {
    match expr {
        Expr::Const(constant) => Some(constant.value()),
        Expr::Ref(selector) if let Source::Arg(name) = &selector.source => {
            select(args.get(name)?, &selector.path, selector.or.as_ref()).ok()
        }
        _ => None,
    }
}

impl AgentChoices {
    /// Those of `agent`'s that are known before a run with the arguments `args` starts.
    pub fn known(agent: &Agent, args: &Object) -> Self {
        let name = |kind: SettingKind, setting: &Option<Setting<Str>>| match setting.as_ref()? {
            Setting::Literal(name) => Some(name.clone()),
            Setting::Value(expr) => kind.name(&known_value(expr, args)?).ok()?,
        };
        Self {
            model: name(SettingKind::Model, &agent.model),
            thinking: name(SettingKind::Thinking, &agent.thinking),
            client: name(SettingKind::Client, &agent.client),
        }
    }
}

impl Scope<'_> {
    pub fn count(&mut self, kind: SettingKind, setting: &Setting<u32>) -> Rendered<u32> {
        match setting {
            Setting::Literal(count) => Ok(*count),
            Setting::Value(expr) => kind.count(&self.value(expr)?).map_err(RenderError),
        }
    }

    pub fn millis(&mut self, kind: SettingKind, setting: &Setting<u64>) -> Rendered<u64> {
        match setting {
            Setting::Literal(millis) => Ok(*millis),
            Setting::Value(expr) => kind.millis(&self.value(expr)?).map_err(RenderError),
        }
    }

    fn name(&mut self, kind: SettingKind, setting: &Option<Setting<Str>>) -> Rendered<Option<Str>> {
        match setting {
            None => Ok(None),
            Some(Setting::Literal(name)) => Ok(Some(name.clone())),
            Some(Setting::Value(expr)) => kind.name(&self.value(expr)?).map_err(RenderError),
        }
    }

    pub fn agent_choices(&mut self, agent: &Agent) -> Rendered<AgentChoices> {
        Ok(AgentChoices {
            model: self.name(SettingKind::Model, &agent.model)?,
            thinking: self.name(SettingKind::Thinking, &agent.thinking)?,
            client: self.name(SettingKind::Client, &agent.client)?,
        })
    }
}

impl Machine {
    /// Refuses a state that has been entered with a setting that makes no sense, before it does any work.
    #[inline]
    pub(super) fn check_settings(&self, inst: Inst) -> Rendered<()> {
        if !self.program[inst.site].has_settings {
            return Ok(());
        }
        let mut scope = self.scope(inst);
        let settings = self.node(inst).settings();
        settings.into_iter().try_for_each(|(kind, expr)| kind.check(&scope.value(expr)?).map_err(RenderError))
    }
}
