//! The `.git` of an own checkout: a repository with the project's history, and with no way back to the project.

use crate::error::source::Result;
use crate::workspace::source::disk;
use crate::workspace::source::git::{Head, Oid, Repository, Settings, Store, fields};
use crate::workspace::source::path::{PathSet, TreePath};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// Stands in for a person who has told git no name.
pub(in crate::workspace::source) const FALLBACK_IDENTITY: [(&str, &str); 2] =
    [("user.name", "Hyperchart"), ("user.email", "hyperchart@localhost")];

/// The settings without which git would judge a checkout's files, or sign its author, otherwise than the project's.
/// Remotes and hooks are not among them.
const CARRIED_SETTINGS: [&str; 16] = [
    "user.",
    "author.",
    "committer.",
    "filter.",
    "diff.",
    "merge.",
    "i18n.",
    "core.autocrlf",
    "core.eol",
    "core.safecrlf",
    "core.filemode",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.excludesfile",
    "core.attributesfile",
    "core.whitespace",
];

/// A confined agent has no key to sign with, and commits are signed as they land.
const OWN_SETTINGS: [(&str, &str); 6] = [
    ("core.bare", "false"),
    ("core.logallrefupdates", "true"),
    ("commit.gpgsign", "false"),
    ("tag.gpgsign", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];

/// Each rule slows every `git status` a little.
const MOST_EXCLUDES_ADDED: usize = 1_000;

/// What every checkout's `.git` starts with. It is kept in the store, and so outlives the project.
pub(in crate::workspace::source) struct Template<'a> {
    store: &'a Store,
    dir: PathBuf,
}

fn setting_text(key: &str, value: &str) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
    let (section, name) = key.rsplit_once('.').unwrap_or(("", key));
    match section.split_once('.') {
        Some((section, inner)) => format!("[{section} {}]\n\t{name} = {}\n", quoted(inner), quoted(value)),
        None => format!("[{section}]\n\t{name} = {}\n", quoted(value)),
    }
}

/// The line of an exclude file that matches `path` alone.
fn exclude_line(path: &TreePath) -> Vec<u8> {
    let escaped = path.iter().flat_map(|&byte| b"\\*?[ ".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
    [b'/'].into_iter().chain(escaped).chain([b'\n']).collect()
}

/// The way from the folder `from` to `to`, both of which are real paths.
fn relative_path(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    from.components().skip(shared).map(|_| Component::ParentDir).chain(to.components().skip(shared)).collect()
}

impl<'a> Template<'a> {
    pub fn of(store: &'a Store) -> Self {
        Self { store, dir: store.dir().join("template") }
    }

    pub fn capture(&self, project: &Repository, settings: &Settings) -> Result<()> {
        let is_carried =
            |key: &str| CARRIED_SETTINGS.iter().any(|it| key == *it || it.ends_with('.') && key.starts_with(it));
        let carried = settings.0.iter().map(|(key, value)| (&key[..], &value[..])).filter(|(key, _)| is_carried(key));
        let lines =
            FALLBACK_IDENTITY.into_iter().chain(carried).chain(OWN_SETTINGS).map(|(key, it)| setting_text(key, it));
        let config: String = std::iter::once(self.store.format_settings().to_owned()).chain(lines).collect();
        disk::make_dirs(&self.dir)?;
        disk::write_durably(&self.dir.join("config"), config.as_bytes())?;
        let refs = project.git("for-each-ref").args([
            "--format=%(objectname) %(refname)",
            "refs/heads",
            "refs/tags",
            "refs/remotes",
        ]);
        disk::write_durably(&self.dir.join("packed-refs"), &refs.output()?)?;
        for name in ["exclude", "attributes"] {
            if let Some(rules) = disk::read(&project.common_dir.join("info").join(name))? {
                disk::write_durably(&self.dir.join(name), &rules)?;
            }
        }
        let keys = project.git_dir.join("git-crypt");
        if keys.is_dir() {
            disk::write_durably(&self.dir.join("git-crypt-path"), keys.as_os_str().as_bytes())?;
        }
        if settings.flag("core.sparsecheckout") == Some(true) {
            let files = project.git("ls-files").args(["-t", "-z"]).output()?;
            let absent = fields(&files, 0).filter_map(|line| line.strip_prefix(b"S "));
            disk::write_durably(
                &self.dir.join("sparse"),
                &absent.flat_map(|path| [path, b"\0"].concat()).collect::<Vec<_>>(),
            )?;
        }
        Ok(())
    }

    /// What the project's branches and tags named when the run began.
    pub fn refs(&self) -> Result<Vec<Oid>> {
        let refs = disk::read(&self.dir.join("packed-refs"))?.unwrap_or_default();
        fields(&refs, b'\n').filter_map(|line| fields(line, b' ').next()).map(Oid::from_git).collect()
    }

    /// Puts back the settings that a checkout began with. Git is never run with an agent's, which can name programs.
    pub fn restore_settings(&self, checkout: &Repository) -> Result<()> {
        let config = checkout.git_dir.join("config");
        let wanted = disk::read(&self.dir.join("config"))?.unwrap_or_default();
        disk::remove(&checkout.git_dir.join("commondir"))?;
        if config.is_symlink() || disk::read(&config)?.as_ref() != Some(&wanted) {
            disk::remove(&config)?;
            disk::write(&config, wanted)?;
        }
        Ok(())
    }

    /// Removes all that an agent can have left in a checkout's `.git` for an unconfined git to run.
    pub fn remove_programs(&self, checkout: &Repository) -> Result<()> {
        self.restore_settings(checkout)?;
        disk::remove(&checkout.git_dir.join("hooks"))
    }

    /// Gives a checkout a new `.git` at `head`, with nothing left of the commits, stashes and hooks of the last.
    /// If it `is_in_run` it reads the store's objects, and otherwise it gets links to them, to outlive the run.
    pub fn install(&self, checkout: &Repository, head: &Head, is_in_run: bool, hidden: [&PathSet; 2]) -> Result<()> {
        let git_dir = &checkout.git_dir;
        if !git_dir.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            disk::remove(git_dir)?;
        }
        // The index stays, since its stamps spare git from reading every file again.
        let is_index = |path: &PathBuf| path.ends_with("index") && !path.is_symlink();
        disk::list(git_dir)?.iter().filter(|path| !is_index(path)).try_for_each(|path| disk::remove(path))?;
        for folder in ["refs/heads", "refs/tags", "objects/pack", "objects/info", "info"] {
            disk::make_dirs(&git_dir.join(folder))?;
        }
        if is_in_run {
            let store = relative_path(&git_dir.join("objects"), &self.store.objects_dir());
            disk::write(&git_dir.join("objects/info/alternates"), [store.as_os_str().as_bytes(), b"\n"].concat())?;
        } else {
            self.store.link_into(checkout)?;
        }
        self.restore_settings(checkout)?;
        disk::copy(&self.store.shallow_file(), &git_dir.join("shallow"))?;
        disk::copy(&self.dir.join("attributes"), &git_dir.join("info/attributes"))?;
        // The filter of git-crypt finds its key here. The key stays with the project, so the store has only its path.
        if let Some(keys) = disk::read(&self.dir.join("git-crypt-path"))? {
            disk::mirror(TreePath::from(&keys[..]).as_path(), &git_dir.join("git-crypt"), disk::copy)?;
        }
        self.write_excludes(checkout, hidden)?;
        self.install_refs(git_dir, head)?;
        self.reset_index(checkout, head)
    }

    /// Gives a checkout the project's own exclude rules, and hides what no snapshot will hold from `git add --all`.
    pub fn write_excludes(&self, checkout: &Repository, hidden: [&PathSet; 2]) -> Result<()> {
        let mut excludes = disk::read(&self.dir.join("exclude"))?.unwrap_or_default();
        excludes.push(b'\n');
        let files = hidden.into_iter().flat_map(|paths| &paths.0).filter(|path| !path.contains(&b'\n'));
        excludes.extend(files.take(MOST_EXCLUDES_ADDED).flat_map(exclude_line));
        disk::write(&checkout.git_dir.join("info/exclude"), excludes)
    }

    fn install_refs(&self, git_dir: &Path, head: &Head) -> Result<()> {
        let refs = disk::read(&self.dir.join("packed-refs"))?.unwrap_or_default();
        let is_other =
            |line: &&[u8]| head.branch.as_ref().is_none_or(|branch| !line.ends_with(&[b" ", &branch[..]].concat()));
        let mut refs: Vec<u8> = fields(&refs, b'\n').filter(is_other).flat_map(|line| [line, b"\n"].concat()).collect();
        let commit = head.commit.as_ref().map_or(&b""[..], |commit| commit.as_bytes());
        if let (Some(branch), Some(_)) = (&head.branch, head.commit) {
            refs.extend([commit, b" ", &branch[..], b"\n"].concat());
        }
        disk::write(&git_dir.join("packed-refs"), refs)?;
        let target = head.branch.as_ref().map_or(commit.to_vec(), |branch| [b"ref: ", &branch[..]].concat());
        disk::write(&git_dir.join("HEAD"), [&target[..], b"\n"].concat())
    }

    /// Moves a checkout's `HEAD`, and its branch, and leaves its files and its other refs.
    pub fn move_head(&self, checkout: &Repository, head: &Head) -> Result<()> {
        const WHY: &str = "hyperchart: follow the parent";
        self.restore_settings(checkout)?;
        if let Some(commit) = head.commit {
            self.store.export(checkout, commit, None)?;
        }
        if let Some(branch) = &head.branch {
            checkout.move_ref(Some(branch), checkout.commit_at(branch)?, head.commit, WHY)?;
        }
        checkout.attach_head(head, WHY)?;
        self.reset_index(checkout, head)
    }

    fn reset_index(&self, checkout: &Repository, head: &Head) -> Result<()> {
        // No step is at work here, so a lock is one that a killed step has left.
        disk::remove(&checkout.git_dir.join("index.lock"))?;
        let reset = || match head.commit {
            Some(commit) => checkout.git("read-tree").arg("--reset").arg(commit).output(),
            None => checkout.git("read-tree").arg("--empty").output(),
        };
        if reset().is_err() {
            disk::remove(&checkout.git_dir.join("index"))?;
            reset()?;
        }
        // The files that a sparse project lacks are not to look deleted.
        let Some(absent) = disk::read(&self.dir.join("sparse"))? else { return Ok(()) };
        let tracked = checkout.tracked()?;
        let absent = fields(&absent, 0).filter(|path| tracked.has_any_at(path));
        let absent: Vec<u8> = absent.flat_map(|path| [path, b"\0"].concat()).collect();
        checkout.git("update-index").args(["--skip-worktree", "-z", "--stdin"]).given(&absent).map(drop)
    }
}
