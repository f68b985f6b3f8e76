//! Whose settings may name commands that run unconfined.

use super::SearchPaths;
use std::path::Path;
use std::process::Command;

impl SearchPaths {
    /// Whether the commands in a project's `FOLDER/settings.json` may run, in a run of the chart in `chart_dir`.
    pub fn trusts(&self, file: &Path, chart_dir: Option<&Path>) -> bool {
        // Whoever runs a project's chart runs its code anyway. Whoever only works on a repository does not.
        let is_own_chart =
            chart_dir.zip(file.ancestors().nth(2)).is_some_and(|(dir, project)| dir.starts_with(project));
        is_own_chart || !self.counts_as_cloned && !came_with_a_clone(file)
    }
}

/// Whether git tracks `file`, or a link that leads to it, in a repository with a remote. If git cannot say, it does.
fn came_with_a_clone(file: &Path) -> bool {
    let is_cloned = |path: &Path| {
        let (Some(dir), Some(name)) = (path.parent(), path.file_name()) else { return true };
        let prints_nothing = |args: &[&std::ffi::OsStr]| {
            let mut git = Command::new("git");
            // A repository's own configuration must not name a program to run, nor a hook's variables another one.
            git.args(["-c", "core.fsmonitor=false"]).args(args).current_dir(dir);
            git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
            git.output().is_ok_and(|said| said.status.success() && said.stdout.is_empty())
        };
        dir.ancestors().any(|dir| dir.join(".git").exists())
            && !prints_nothing(&["remote".as_ref()])
            && !prints_nothing(&["ls-files".as_ref(), "--".as_ref(), name])
    };
    let link = file.ancestors().take(2).find(|path| path.is_symlink());
    link.is_some_and(is_cloned) || file.canonicalize().map_or(true, |real| is_cloned(&real))
}
