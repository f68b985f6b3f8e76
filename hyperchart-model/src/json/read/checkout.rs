//! Own checkouts and merges.

use super::Reader;
use super::cursor::Cursor;
use crate::Value;
use crate::chart::*;
use crate::check::Code;

/// The patterns of a `protect`, if there is one.
pub(super) fn patterns(list: Option<Cursor>) -> List<Pattern> {
    let code = Code::InvalidProtect;
    let Some(list) = list else { return List::EMPTY };
    list.items(code).into_iter().map(|at| Pattern { text: at.text(code), mark: at.mark }).collect()
}

impl Reader<'_> {
    pub(super) fn checkout(self, state: Cursor) -> Option<Checkout> {
        let code = Code::InvalidCheckout;
        let Some(at) = state.optional("checkout") else {
            // To drop one of these with only a warning would leave files unprotected.
            let is_agent = state.peek("action").and_then(|action| action.get("kind")?.as_str()) == Some("agent");
            if !is_agent && let Some(protect) = state.on_state_or_action("protect", Code::InvalidProtect) {
                let message = r#"`protect` goes on an agent, or beside `"checkout": "own"`"#;
                protect.fail(Code::InvalidProtect, message);
            }
            if let Some(setup) = state.optional("setup") {
                setup.fail(code, r#"`setup` prepares an own checkout; add `"checkout": "own"`"#);
            }
            return None;
        };
        if at.as_str() != Some("own") {
            at.expected(code, r#""own""#);
        }
        Some(Checkout {
            setup: state.list("setup", code, |word| self.word(word, code)),
            protect: patterns(state.optional("protect")),
            mark: at.mark,
        })
    }

    pub(super) fn merge(self, state: Cursor, action: Cursor) -> Merge {
        let code = Code::InvalidMerge;
        for key in ["onReject", "retries"] {
            if let Some(at) = state.optional(key) {
                at.fail(code, format!("a merge's guard gives `REJECTED` at once, so it has no `{key}`; remove it"));
            }
        }
        for key in ["validate", "reply", "eventReply"] {
            if let Some(at) = action.optional(key) {
                let fix = if key == "validate" { "put it on the state, beside `action`" } else { "remove it" };
                at.fail(code, format!("a merge's action has no `{key}`; {fix}"));
            }
        }
        let commit = |at: Cursor| match at.as_str() {
            Some("each") => Commit::Each,
            _ => Commit::One(self.template(at.object(code, r#""each" or a template"#), code)),
        };
        let item = |at: Cursor| {
            let map = self.state(at.object(code, "`{map, key}`").field("map"), code, code)?;
            let key = at.field("key");
            let key = match key.value {
                Some(literal @ (Value::Number(_) | Value::String(_))) => Expr::Const(Const::Json(literal.clone())),
                _ => self.expr(key, code),
            };
            Some(MapItem { map, key, mark: at.mark })
        };
        Merge { commit: action.optional("commit").map(commit), from: action.optional("from").and_then(item) }
    }
}
