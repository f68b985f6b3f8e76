//! How a confined command's variables differ from those that it would have had.

use super::policy::Policy;
use crate::secrets::Secrets;
use std::collections::BTreeMap;
use std::path::Path;

/// These lead to programs that hold keys, or that start others outside the sandbox.
const SOCKET_VARIABLES: [&str; 3] = ["SSH_AUTH_SOCK", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS"];

/// The keys that sign are hidden, and upkeep in the background would be cut short.
const GIT_SETTINGS: [(&str, &str); 4] =
    [("commit.gpgsign", "false"), ("tag.gpgsign", "false"), ("gc.auto", "0"), ("maintenance.auto", "false")];

pub(super) struct Environment {
    /// What it would have had.
    pub original: BTreeMap<String, String>,
    pub withheld: Vec<String>,
    /// These win over both.
    pub set: Vec<(String, String)>,
}

impl Environment {
    /// For a command that would have had this process's variables, and those `added` to them.
    pub fn new(policy: &Policy, added: &BTreeMap<String, String>) -> Self {
        let own =
            std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
        let original: BTreeMap<String, String> = own.chain(added.clone()).collect();
        let secrets = Secrets::of_run(added);
        // A path may hold a project's name that some `*_KEY` holds too.
        let is_path = |part: &str| part.starts_with('/') && !part.starts_with("//") && Path::new(part).exists();
        let is_secret = |name: &str, value: &str| {
            SOCKET_VARIABLES.contains(&name) || secrets.is_confidential(name, value) && !value.split(':').any(is_path)
        };
        let withheld = original.iter().filter(|(name, value)| is_secret(name, value) && !policy.secrets.contains(name));
        let withheld: Vec<_> = withheld.map(|(name, _)| name.clone()).collect();

        let temp_dir = if policy.mechanism.can_mount() { "/tmp".into() } else { policy.temp_dir.display().to_string() };
        let earlier: u16 = original.get("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
        let count = usize::from(earlier) + GIT_SETTINGS.len();
        let mut set = vec![("TMPDIR".into(), temp_dir), ("GIT_CONFIG_COUNT".into(), count.to_string())];
        for (at, (key, value)) in (earlier.into()..count).zip(GIT_SETTINGS) {
            set.extend([
                (format!("GIT_CONFIG_KEY_{at}"), key.into()),
                (format!("GIT_CONFIG_VALUE_{at}"), value.into()),
            ]);
        }
        // Git refuses to run if one of those that are counted is missing, as one with a token in it would be.
        for name in &withheld {
            if name.starts_with("GIT_CONFIG_KEY_") || name.starts_with("GIT_CONFIG_VALUE_") {
                set.push((name.clone(), "hyperchart.withheld".into()));
            }
        }
        Self { original, withheld, set }
    }
}
