//! A policy as a profile for macOS's `sandbox-exec`, in which the last rule that fits counts.

use super::policy::{Access, Policy};
use std::path::Path;

/// Apple events and the services named here start programs outside the sandbox, or hand out passwords.
const START: &str = r#"(version 1)
(allow default)
(deny file-write*)
(allow file-write* (regex #"^/dev/(null|zero|tty|ptmx|ttys[0-9]+|fd/[0-9]+|dtracehelper)$"))
(deny appleevent-send job-creation lsopen)
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.coreservices.launchservicesd"))
(deny network-outbound (remote unix-socket))
"#;

const ONLY_LOOPBACK: &str = r#"(deny network-outbound (remote ip))
(allow network-outbound (remote ip "localhost:*"))
"#;

const RESOLVER: &str =
    "(allow network-outbound (remote unix-socket (path-literal \"/private/var/run/mDNSResponder\")))\n";

pub(super) fn profile(policy: &Policy) -> String {
    let tree =
        |path: &Path| format!("(subpath \"{}\")", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\""));
    let mut profile = format!("{START}{}", if policy.hosts.is_some() { ONLY_LOOPBACK } else { RESOLVER });
    let reserved = policy.reserved.iter().chain(&policy.swept).map(|path| (path, &Access::Read));
    for (path, access) in policy.paths.iter().chain(reserved) {
        let tree = tree(path);
        profile += &match access {
            Access::Hidden => format!("(deny file-read-data file-write* {tree})\n"),
            Access::Read => format!("(allow file-read-data {tree})\n(deny file-write* {tree})\n"),
            Access::Write => {
                format!(
                    "(allow file-read-data file-write* {tree})\n(allow network-outbound (remote unix-socket {tree}))\n"
                )
            }
        };
    }
    profile
}
