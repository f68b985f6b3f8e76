//! `sandbox` entries.

use super::cursor::Cursor;
use crate::chart::{Network, Sandbox, SandboxEntry};
use crate::check::Code;

const CODE: Code = Code::InvalidSandbox;

/// The `sandbox` of a chart, or of a state or its action.
pub(super) fn sandbox_entry(owner: Cursor) -> Option<SandboxEntry> {
    let guards = owner.optional("validate").into_iter().flat_map(|all| all.one_or_many(CODE));
    for misplaced in guards.filter_map(|guard| guard.optional("sandbox")) {
        misplaced.fail(CODE, "a guard shares its state's `sandbox`; put it on the state");
    }
    let at = owner.on_state_or_action("sandbox", CODE)?;
    if at.as_str() == Some("off") {
        return Some(SandboxEntry { allows: None, mark: at.mark });
    }
    at.object(CODE, r#""off" or `{writes, network, secrets}`"#);
    at.refuse_unknown_fields(CODE, "a sandbox", &["writes", "network", "secrets"]);
    let texts = |key| at.list(key, CODE, |item| item.text(CODE));
    let allows_all = at.peek("network").and_then(|network| network.as_str()) == Some("all");
    let network = if allows_all { Network::All } else { Network::Hosts(texts("network")) };
    let sandbox = Sandbox { writes: texts("writes"), network, secrets: texts("secrets") };
    Some(SandboxEntry { allows: Some(sandbox), mark: at.mark })
}
