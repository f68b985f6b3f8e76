//! The checkout that a step may write, and the parts of its repository that it may not.

use super::is_placeholder;
use super::policy::{Access, Policy};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// What in a repository names programs for git to run, or leads it to another repository.
const PROTECTED: [&str; 9] = [
    "config",
    "config.worktree",
    "hooks",
    "info",
    "modules",
    "worktrees",
    "commondir",
    "gitdir",
    "objects/info/alternates",
];

pub(super) struct Checkout {
    pub root: PathBuf,
    repository: Option<Repository>,
}

struct Repository {
    git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    common_dir: PathBuf,
}

impl Checkout {
    pub fn at(root: PathBuf) -> Self {
        Self { repository: Repository::of(&root), root }
    }

    /// The git work tree that `work_dir` is part of, or else `work_dir` alone.
    pub fn around(work_dir: &Path, run_dir: &Path, home: Option<&Path>) -> Self {
        // A home directory that is kept in git is no project.
        let home = home.and_then(|home| home.canonicalize().ok()).unwrap_or_default();
        let mut above = work_dir.ancestors().take_while(|dir| *dir != run_dir && !home.starts_with(dir));
        let root =
            above.find(|dir| dir.join(".git").exists()).filter(|root| *root == work_dir || !ignores(root, work_dir));
        Self::at(root.unwrap_or(work_dir).into())
    }

    /// Opens git's index, objects and refs, and closes the rest.
    pub fn confine_git(&self, policy: &mut Policy) {
        policy.protect(&self.root.join(".git"));
        let Some(Repository { git_dir, common_dir }) = &self.repository else { return };
        // What is missing cannot be closed.
        for folder in ["hooks", "info"] {
            _ = fs::create_dir(common_dir.join(folder));
        }
        let config = fs::read_to_string(common_dir.join("config")).unwrap_or_default();
        if config.to_ascii_lowercase().contains("worktreeconfig") {
            _ = fs::File::create_new(git_dir.join("config.worktree"));
        }
        // Git writes a file by making another beside it, so the folders themselves have to be open.
        for dir in [common_dir, git_dir] {
            policy.set(dir, Access::Write);
            PROTECTED.iter().for_each(|name| policy.protect(&dir.join(name)));
        }
        if git_dir != common_dir {
            ["HEAD", "index"].iter().for_each(|name| policy.protect(&common_dir.join(name)));
        }
        policy.swept.extend(Some(common_dir.join("commondir")).filter(|file| !file.exists()));
    }

    /// Writes to `copy` the repository's ignore rules and one for each stand-in that the sandbox puts in the checkout, so
    /// that `git add --all` and `git clean` pass over those. Gives the original and the copy.
    pub fn write_excludes(&self, policy: &Policy, copy: &Path) -> Option<(PathBuf, PathBuf)> {
        let original = self.repository.as_ref()?.common_dir.join("info/exclude");
        _ = fs::File::create_new(&original);
        let mut rules = fs::read(&original).ok()?;
        let placeholders = policy.reserved.iter().filter(|path| !path.exists() || is_placeholder(path));
        let hidden = policy.paths.iter().filter(|(_, access)| **access == Access::Hidden).map(|(path, _)| path);
        for path in placeholders.chain(hidden).filter_map(|path| path.strip_prefix(&self.root).ok()?.to_str()) {
            let escaped: String =
                path.chars().flat_map(|c| "\\*?[ ".contains(c).then_some('\\').into_iter().chain([c])).collect();
            rules.extend(format!("\n/{escaped}\n").bytes());
        }
        fs::write(copy, rules).ok()?;
        Some((original.canonicalize().ok()?, copy.into()))
    }
}

impl Repository {
    fn of(root: &Path) -> Option<Self> {
        let entry = root.join(".git");
        if entry.symlink_metadata().ok()?.is_dir() {
            return Some(Self { git_dir: entry.clone(), common_dir: entry });
        }
        let follow = |file: &Path, prefix: &str| {
            let text = fs::read_to_string(file).ok()?;
            let target = text.lines().find_map(|line| line.trim().strip_prefix(prefix))?;
            file.parent()?.join(target.trim()).canonicalize().ok()
        };
        // An earlier step may have written the link, so it counts only if the repository names this work tree in turn.
        let git_dir = follow(&entry, "gitdir:")?;
        if follow(&git_dir.join("gitdir"), "") == Some(entry) && !git_dir.starts_with(root) {
            return Some(Self { common_dir: follow(&git_dir.join("commondir"), "")?, git_dir });
        }
        let is_submodule = follow(&git_dir.join("config"), "worktree =").as_deref() == Some(root);
        is_submodule.then(|| Self { common_dir: git_dir.clone(), git_dir })
    }
}

/// Whether the work tree at `root` ignores `dir`. If git cannot say, it does.
fn ignores(root: &Path, dir: &Path) -> bool {
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false", "check-ignore", "--quiet", "--no-index", "--"]).arg(dir).current_dir(root);
    git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").stdin(Stdio::null());
    !git.output().is_ok_and(|ran| ran.status.code() == Some(1))
}
