//! `sandbox` entries.

use super::{Checker, Code};
use crate::chart::*;

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c == '=' || c == '$' || c.is_whitespace() || c.is_control())
}

/// A name or an address, perhaps with a port or a leading `*.`, and with no scheme or path.
fn is_host(host: &str) -> bool {
    let name = host.strip_prefix("*.").unwrap_or(host);
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c))
}

impl Checker<'_> {
    pub(super) fn check_sandbox(&self, id: NodeId) {
        let node = &self.chart[id];
        let Some(entry) = &node.sandbox else { return };
        let refuse = |message: String| self.report(Code::InvalidSandbox, entry.mark, message);
        let kind = node.action().map(|action| action.task.work.kind());
        if id != NodeId::ROOT && !matches!(kind, Some(ActionKind::Agent | ActionKind::Script | ActionKind::Merge)) {
            let fix = "put it on an `agent`, `script` or `merge` state, or on the chart";
            return refuse(format!("{} takes no `sandbox`; {fix}", self.declared(id)));
        }
        let Some(sandbox) = &entry.allows else { return };
        for path in sandbox.writes.iter().filter(|path| path.trim().is_empty() || path.contains('\0')) {
            refuse(format!("{path:?} in `writes` is no path; write one such as \"~/.cache/tool\""));
        }
        if let Network::Hosts(hosts) = &sandbox.network {
            for host in hosts {
                if host == "all" || host == "*" {
                    refuse(format!("{host:?} is no host; for every host, write `network: all`, with no list"));
                } else if !is_host(host) {
                    refuse(format!("{host:?} in `network` is no host; write its name alone, as in \"crates.io\""));
                }
            }
        }
        for name in sandbox.secrets.iter().filter(|name| !is_variable_name(name)) {
            // It may be a value that was pasted by mistake, so only what comes before any `=` is shown.
            let shown = name.split('=').next().unwrap_or_default();
            refuse(format!("`secrets` takes the names of variables alone, as in \"API_KEY\"; correct {shown:?}"));
        }
    }
}
