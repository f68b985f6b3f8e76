//! Tells from a command's output what the sandbox refused, and which entry would allow it.
//!
//! The kernel does not report what it refuses, so this goes by the usual words of such errors.

use super::policy::{Access, Policy};
use std::path::{Component, Path, PathBuf};

/// Starts each line of advice, which is also how a denial is recognised in a tool's result.
pub(crate) const ADVICE_PREFIX: &str = "hyperchart sandbox: ";

const MOST_LINES: usize = 4;

const READ_ONLY: &str = "read-only file system";
const DENIED: [&str; 2] = ["permission denied", "operation not permitted"];
/// What comes of writing to a mount point, or to a placeholder.
const IN_THE_WAY: [&str; 2] = ["device or resource busy", "is a directory"];
const NO_NETWORK: [&str; 8] = [
    "could not resolve",
    "couldn't resolve",
    "failure in name resolution",
    "name or service not known",
    "failed to lookup address",
    "network is unreachable",
    "enotfound",
    "eai_again",
];
/// These may as well be about a server of the command's own.
const NOT_CONNECTED: [&str; 4] = ["connection refused", "econnrefused", "failed to connect", "couldn't connect"];

/// These can fail without a word.
const NETWORK_PROGRAMS: [&str; 4] = ["curl", "wget", "nc", "ping"];

/// A line for each thing that `command` seems to have been refused.
pub(super) fn lines(policy: &Policy, withheld: &[String], command: &str, output: &str, has_failed: bool) -> String {
    let mut advice: Vec<String> = Vec::new();
    for line in output.lines().filter_map(|line| about(policy, line, has_failed)) {
        if !advice.contains(&line) && advice.len() < MOST_LINES {
            advice.push(line);
        }
    }
    let names =
        |text: &str, name: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
    let wanted: Vec<_> =
        withheld.iter().filter(|name| has_failed && (names(command, name) || names(output, name))).collect();
    if has_failed
        && advice.is_empty()
        && !output.contains(ADVICE_PREFIX)
        && NETWORK_PROGRAMS.iter().any(|it| names(command, it))
    {
        advice.extend(maybe_no_network(policy));
    }
    if !wanted.is_empty() {
        advice.push(format!("secret variables are withheld; `sandbox: {{ secrets: {wanted:?} }}` would pass them on"));
    }
    advice.iter().map(|line| format!("{ADVICE_PREFIX}{line}\n")).collect()
}

fn about(policy: &Policy, line: &str, has_failed: bool) -> Option<String> {
    let lower = line.to_ascii_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let is_denied = says(&[READ_ONLY]) || says(&DENIED) && !policy.mechanism.can_mount();
    let is_missing = has_failed && says(&["no such file"]);
    if says(&NO_NETWORK) || has_failed && says(&NOT_CONNECTED) {
        return no_network(policy);
    }
    if !(is_denied || is_missing || says(&DENIED) || says(&IN_THE_WAY)) {
        return None;
    }
    let writes = |path: &Path| format!("`sandbox: {{ writes: [{:?}] }}` would allow it", shown(path));
    match path_in(line, &policy.work_dir) {
        Some(path) if path.starts_with("/dev/tcp") || path.starts_with("/dev/udp") => no_network(policy),
        Some(path) if policy.access(&path) == Access::Hidden && (!is_missing || path.exists()) => {
            Some(format!("{} may hold secrets, and is closed; {}", shown(&path), writes(&path)))
        }
        _ if is_missing => None,
        Some(path) if policy.is_protected(&path) => {
            Some(format!("{} is protected, and cannot be changed", shown(&path)))
        }
        Some(path) if is_denied && policy.access(&path) == Access::Read => {
            let folder = if path.is_dir() { &path } else { path.parent()? };
            Some(format!("{} is outside the checkout; {}", shown(&path), writes(folder)))
        }
        _ if says(&[READ_ONLY]) => Some(format!("only the checkout can be written; {}", writes(Path::new("FOLDER")))),
        None if is_denied && has_failed => maybe_no_network(policy),
        _ => None,
    }
}

fn no_network(policy: &Policy) -> Option<String> {
    let state = if policy.lists_hosts() {
        "only the listed hosts can be reached, through $https_proxy"
    } else {
        "there is no network"
    };
    policy
        .hosts
        .is_some()
        .then(|| format!("{state}; `sandbox: {{ network: [\"HOST\"] }}` or `network: all` would allow more"))
}

fn maybe_no_network(policy: &Policy) -> Option<String> {
    no_network(policy).map(|advice| format!("if a connection failed: {advice}"))
}

/// The last word of an error that looks like a path.
fn path_in(line: &str, work_dir: &Path) -> Option<PathBuf> {
    let mut words = line.rsplit(|c: char| c.is_whitespace() || "'\"`‘’:,()".contains(c));
    let word =
        words.find(|word| word.contains('/') && !word.starts_with("//") || word.len() > 1 && word.starts_with('.'))?;
    let mut path = PathBuf::new();
    for part in work_dir.join(word).components() {
        match part {
            Component::ParentDir => _ = path.pop(),
            part => path.push(part),
        }
    }
    Some(path)
}

/// As an author would write it.
fn shown(path: &Path) -> String {
    match std::env::home_dir().and_then(|home| path.strip_prefix(home).ok()) {
        Some(inner) => format!("~/{}", inner.display()),
        None => path.display().to_string(),
    }
}
