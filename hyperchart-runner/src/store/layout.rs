//! Where each document is kept in a run. `docs/formats.md` says what they hold.

use hyperchart::log::{Seq, StatePath};
use sha2::{Digest, Sha256};

pub(crate) const META: &str = "meta.json";
pub(crate) const CHART: &str = "chart.json";
pub(crate) const STATUS: &str = "status.json";
pub(crate) const PAUSES: &str = "pauses.jsonl";
pub(crate) const CONFIG: &str = "runner.config.json";
pub(crate) const RUNNER_STDOUT: &str = "runner.stdout.log";
pub(crate) const RUNNER_STDERR: &str = "runner.stderr.log";
pub(crate) const MOVING: &str = "moving.json";
pub(crate) const REVISIONS: &str = "chart-revisions";
pub(crate) const REPLIES: &str = "sessions/replies.json";
pub(crate) const DISPLACED: &str = "artifact_store/displaced.jsonl";
pub(crate) const ORIGINALS: &str = "artifact_store/originals.jsonl";
pub(crate) const RESTORING: &str = "artifact_store/restoring.json";
pub(crate) const EXPORTS: &str = "artifact_store/exports";
/// Each new line has the runner look for steering, a request to stop, and the answer to the gate that it numbers.
pub(crate) const DOORBELL: &str = "user-interactions/.doorbell";
pub(crate) const STOP: &str = "user-interactions/.stop";

/// The folder that a branch works in if it has been given none.
pub(crate) fn workspace(branch: &str) -> String {
    format!("workspaces/{}", safe_dir_name(branch))
}

/// A note on where a branch has worked.
pub(crate) fn branch_note(branch: &str, note: &str) -> String {
    format!("artifact_store/places/{}/{note}", safe_dir_name(branch))
}

/// The note that names the directory in which a branch last worked.
pub(crate) fn last_place(branch: &str) -> String {
    branch_note(branch, "last")
}

/// What a store calls the item that works in `checkout`.
pub(crate) fn item(branch: &str, checkout: &hyperchart::log::CheckoutId) -> String {
    safe_dir_name(&format!("{branch}:{}:{}", checkout.entered, checkout.owner))
}

/// The folder of all that passes between a branch and people.
pub(crate) fn interactions(branch: &str) -> String {
    format!("user-interactions/{}", safe_dir_name(branch))
}

/// The notices that a branch reached while nobody was watching it.
pub(crate) fn kept_notices(branch: &str) -> String {
    format!("{}/notices.json", interactions(branch))
}

/// A file about the gate, or the ending, at record `seq`.
pub(crate) fn interaction(branch: &str, seq: Seq, file: &str) -> String {
    format!("{}/{seq}/{file}", interactions(branch))
}

/// The folder for the output of one visit to an action.
pub(crate) fn visit(branch: &str, state: &StatePath, invoke: Seq) -> String {
    format!("sessions/{}/{}/{invoke}", safe_dir_name(branch), safe_dir_name(state.as_str()))
}

/// One path segment for `name`, different for different names.
///
/// A short name of letters, digits, `_`, `-` and inner dots is kept. In others, `_` stands for each
/// other character, the end is cut off if need be, and a hash of the whole follows a `~`.
pub fn safe_dir_name(name: &str) -> String {
    const LONGEST: usize = 96;
    const HASH_DIGITS: usize = 32;

    let plain = |at: usize, c: char| c.is_ascii_alphanumeric() || c == '_' || (at > 0 && matches!(c, '.' | '-'));
    if (1..=LONGEST).contains(&name.len()) && name.char_indices().all(|(at, c)| plain(at, c)) {
        return name.into();
    }
    let readable = name.char_indices().map(|(at, c)| if plain(at, c) { c } else { '_' });
    let readable: String = readable.take(LONGEST - HASH_DIGITS - 1).collect();
    let hash = hex::encode(&Sha256::digest(name)[..HASH_DIGITS / 2]);
    format!("{readable}~{hash}")
}
