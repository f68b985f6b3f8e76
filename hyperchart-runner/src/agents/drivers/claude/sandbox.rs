//! Whether Claude Code can confine shell commands on this machine.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

/// macOS has a sandbox built in. Linux needs bubblewrap and socat, and namespaces that many containers forbid.
pub(super) fn has_shell_sandbox() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| {
        let trial = "--ro-bind / / --unshare-net --unshare-pid --proc /proc --dev /dev true".split(' ');
        let confines = || Command::new("bwrap").args(trial).output().is_ok_and(|ran| ran.status.success());
        cfg!(target_os = "macos") || crate::process::find_program("socat", Path::new(".")).is_some() && confines()
    });
    *WORKS
}
