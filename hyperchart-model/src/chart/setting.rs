//! Settings, which a chart gives as literals or takes from its values.

use super::{Boxed, Expr, Node, NodeKind, Work};
use crate::{Str, Value, duration};

/// The thinking levels that an agent can have.
pub const THINKING_LEVELS: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];

/// A name, a count or a number of milliseconds.
#[derive(Clone, Debug)]
pub enum Setting<T> {
    /// Written out.
    Literal(T),
    /// A selector, a constant or a Rust expression, whose value a [`SettingKind`] checks.
    Value(Boxed<Expr>),
}

impl<T> Setting<T> {
    /// What it is, if it is written out.
    pub fn literal(&self) -> Option<&T> {
        if let Self::Literal(literal) = self { Some(literal) } else { None }
    }

    /// Where it comes from, if it is not.
    pub fn expr(&self) -> Option<&Expr> {
        if let Self::Value(expr) = self { Some(expr) } else { None }
    }
}

/// Which setting a value is for, and so which values make sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SettingKind {
    /// An agent's `model`.
    Model,
    /// An agent's `thinking`.
    Thinking,
    /// An agent's `client`.
    Client,
    /// A map's `concurrency`.
    Concurrency,
    /// The time in an `after`.
    After,
    /// The count in a `limit`.
    Limit,
    /// A guard's `retries`.
    Retries,
    /// The `attempts` of a `retry`.
    Attempts,
    /// The `backoff` of a `retry`.
    Backoff,
}

impl SettingKind {
    /// The word for it in a chart.
    pub const fn keyword(self) -> &'static str {
        match self {
            Self::Model => "model",
            Self::Thinking => "thinking",
            Self::Client => "client",
            Self::Concurrency => "concurrency",
            Self::After => "after",
            Self::Limit => "limit",
            Self::Retries => "retries",
            Self::Attempts => "attempts",
            Self::Backoff => "backoff",
        }
    }

    /// For a count or a time: the least that makes sense.
    pub const fn least(self) -> u32 {
        if matches!(self, Self::Retries | Self::Backoff) { 0 } else { 1 }
    }

    /// `value` as a name. `null` leaves the setting to its default.
    pub fn name(self, value: &Value) -> Result<Option<Str>, String> {
        let is_level = |name: &str| THINKING_LEVELS.iter().any(|level| level.eq_ignore_ascii_case(name));
        match value {
            Value::Null => Ok(None),
            Value::String(name) if self == Self::Thinking && !is_level(name) => {
                Err(self.refusal(&format!("one of {}", THINKING_LEVELS.join(", ")), value))
            }
            Value::String(name) if !name.trim().is_empty() && !name.contains(char::is_control) => {
                Ok(Some(name.clone()))
            }
            _ => Err(self.refusal("a name", value)),
        }
    }

    /// `value` as a count. No run counts past `u32::MAX`, so more means the same.
    pub fn count(self, value: &Value) -> Result<u32, String> {
        match value.as_u64().map(|count| u32::try_from(count).unwrap_or(u32::MAX)) {
            Some(count) if count >= self.least() => Ok(count),
            _ => Err(self.refusal(&format!("a whole number from {} up", self.least()), value)),
        }
    }

    /// `value`, which is text such as `"30m"` or a number of milliseconds, in milliseconds.
    pub fn millis(self, value: &Value) -> Result<u64, String> {
        match value.as_u64().or_else(|| duration::parse(value.as_str()?).ok()) {
            Some(millis) if millis >= self.least().into() => Ok(millis),
            Some(_) => Err(self.refusal("a duration of at least 1ms", value)),
            None => Err(self.refusal("a duration such as 90s or 1h30m", value)),
        }
    }

    /// Says why `value` makes no sense for it, if it does not.
    pub fn check(self, value: &Value) -> Result<(), String> {
        match self {
            Self::Model | Self::Thinking | Self::Client => self.name(value).map(drop),
            Self::After | Self::Backoff => self.millis(value).map(drop),
            Self::Concurrency | Self::Limit | Self::Retries | Self::Attempts => self.count(value).map(drop),
        }
    }

    fn refusal(self, expected: &str, value: &Value) -> String {
        const QUOTED_BYTES: usize = 80;
        let found = Some(value.to_string()).filter(|text| text.len() <= QUOTED_BYTES);
        format!("`{}` takes {expected}, not {}", self.keyword(), found.as_deref().unwrap_or(value.kind()))
    }
}

impl Node {
    /// Each of its settings that comes from a value.
    pub fn settings(&self) -> Vec<(SettingKind, &Expr)> {
        let mut settings = Vec::new();
        let mut add = |kind, expr: Option<_>| settings.extend(expr.map(|expr| (kind, expr)));
        add(SettingKind::Limit, self.limit.as_ref().and_then(|limit| limit.entries.expr()));
        match &self.kind {
            NodeKind::Map(map) => add(SettingKind::Concurrency, map.concurrency.as_ref().and_then(Setting::expr)),
            NodeKind::Action(action) => {
                if let Work::Agent(agent) = &action.task.work {
                    add(SettingKind::Model, agent.model.as_ref().and_then(Setting::expr));
                    add(SettingKind::Thinking, agent.thinking.as_ref().and_then(Setting::expr));
                    add(SettingKind::Client, agent.client.as_ref().and_then(Setting::expr));
                }
                add(SettingKind::After, action.after.as_ref().and_then(|after| after.delay_ms.expr()));
                add(SettingKind::Attempts, action.retry.as_ref().and_then(|retry| retry.attempts.expr()));
                add(SettingKind::Backoff, action.retry.as_ref().and_then(|retry| retry.backoff_ms.expr()));
                for guard in &action.guards {
                    add(SettingKind::Retries, guard.retries.as_ref().and_then(Setting::expr));
                }
            }
            _ => {}
        }
        settings
    }
}
