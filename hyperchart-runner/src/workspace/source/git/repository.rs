//! A repository with files: the user's, a checkout's, or one that is nested in either.

use super::{Change, Entry, Git, Head, Oid, fields};
use crate::error::source::{NoSnapshots, Result, SourceError};
use crate::workspace::source::disk;
use crate::workspace::source::path::{SortedPaths, TreePath};
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// An editor's `git status` holds the index's lock for a moment, again and again.
const INDEX_PATIENCE: Duration = Duration::from_secs(3);
const INDEX_POLL: Duration = Duration::from_millis(20);

/// The files in a git directory that show an operation which has not been finished.
const UNFINISHED: [(&str, &str); 5] = [
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase"),
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
];

/// Parts of the names of filters that encrypt: git-crypt, transcrypt and git-agecrypt have the first.
const ENCRYPTING_FILTERS: [&str; 3] = ["crypt", "sops", "strongbox"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Repository {
    /// The top of its files.
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
}

/// A file in an index, with what the file system said of it when git last read it.
pub(in crate::workspace::source) struct IndexEntry<'a> {
    pub path: &'a [u8],
    pub oid: &'a [u8],
    /// Both in nanoseconds.
    pub ctime: i64,
    pub mtime: i64,
    /// Both cut to 32 bits.
    pub inode: u32,
    pub size: u32,
}

/// A repository's settings in force, in the order in which git read them.
pub(in crate::workspace::source) struct Settings(pub Vec<(String, String)>);

impl Settings {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key).map(|value| !["false", "no", "off", "0", ""].contains(&&*value.to_ascii_lowercase()))
    }
}

/// The numbers in `text`, whatever stands between them.
fn numbers(text: &[u8]) -> [i64; 9] {
    let mut numbers = [0i64; 9];
    let mut count = 0;
    let mut is_in_number = false;
    let mut at = 0;
    // A plain loop, because a chart's program is not optimized and this reads megabytes.
    while at < text.len() && count < 9 {
        let digit = text[at].wrapping_sub(b'0');
        if digit < 10 {
            numbers[count] = numbers[count].wrapping_mul(10).wrapping_add(digit as i64);
        } else if is_in_number {
            count += 1;
        }
        is_in_number = digit < 10;
        at += 1;
    }
    numbers
}

impl Repository {
    /// The repository that `dir` is in, and the path of `dir` in it.
    pub fn around(dir: &Path) -> Result<(Self, TreePath), NoSnapshots> {
        let found = Self::locate(Git::new("rev-parse").in_dir(dir)).map_err(|error| {
            let has_repository = dir.ancestors().any(|dir| dir.join(".git").exists());
            match error {
                SourceError::Git { problem, .. } if has_repository && problem.contains("safe.directory") => {
                    NoSnapshots::Unreadable { dir: dir.into(), problem }
                }
                _ => NoSnapshots::NoRepository(dir.into()),
            }
        })?;
        let real_dir = dir.canonicalize().unwrap_or_else(|_| dir.into());
        let inside = real_dir.strip_prefix(&found.root).map_err(|_| NoSnapshots::NoRepository(dir.into()))?;
        let folder = TreePath::from(inside.as_os_str().as_bytes()).to_folder();
        Ok((found, folder))
    }

    /// The repository whose `.git` is directly in `dir`, if that is one.
    pub fn nested_in(dir: &Path) -> Option<Self> {
        Self::locate(Git::new("rev-parse").in_dir(dir).env("GIT_DIR", dir.join(".git")).env("GIT_WORK_TREE", dir)).ok()
    }

    /// A repository that we have made at `root`.
    pub fn made_at(root: &Path) -> Self {
        Self { root: root.into(), git_dir: root.join(".git"), common_dir: root.join(".git") }
    }

    fn locate(git: Git) -> Result<Self> {
        let output =
            git.args(["--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"]).output()?;
        // A path may hold line ends itself, and each of the three is absolute.
        let starts = memchr::memmem::find_iter(&output, b"\n/").map(|at| at + 1);
        let bounds: Vec<_> = std::iter::once(0).chain(starts).chain([output.len()]).collect();
        let [_, second, third, end] = bounds[..] else { return Err(SourceError::unexpected("rev-parse")) };
        let path = |start: usize, end: usize| PathBuf::from(OsStr::from_bytes(&output[start..end - 1]));
        Ok(Self { root: path(0, second), git_dir: path(second, third), common_dir: path(third, end) })
    }

    pub(in crate::workspace::source) fn git(&self, name: &'static str) -> Git {
        self.git_with(name, &[])
    }

    pub(in crate::workspace::source) fn git_with(&self, name: &'static str, settings: &[&str]) -> Git {
        let git = Git::with_settings(name, settings).in_dir(&self.root);
        git.env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.root)
    }

    pub fn head(&self) -> Result<Head> {
        let both = self.git("rev-parse").args(["HEAD", "--symbolic-full-name", "HEAD", "--"]).output();
        if let Ok(both) = &both
            && let [commit, name, ..] = fields(both, b'\n').collect::<Vec<_>>()[..]
        {
            return Ok(Head { commit: Some(Oid::from_git(commit)?), branch: (name != b"HEAD").then(|| name.into()) });
        }
        // That fails on a branch with no commit yet.
        let branch = self.git("symbolic-ref").arg("HEAD").output()?;
        let branch = TreePath::from(branch.trim_ascii_end());
        match self.commit_at(&branch)? {
            None => Ok(Head { commit: None, branch: Some(branch) }),
            Some(_) => Err(both.err().unwrap_or_else(|| SourceError::unexpected("rev-parse"))),
        }
    }

    /// Differs whenever [`head`](Self::head) may, and costs no process.
    pub(in crate::workspace::source) fn head_fingerprint(&self) -> Vec<u8> {
        use std::os::unix::fs::MetadataExt;
        let read = |path: PathBuf| std::fs::read(path).unwrap_or_default();
        let mut fingerprint = read(self.git_dir.join("HEAD"));
        if let Some(branch) = fingerprint.strip_prefix(b"ref: ").map(|name| TreePath::from(name.trim_ascii())) {
            fingerprint.extend(read(self.common_dir.join(branch.as_path())));
        }
        if let Ok(packed) = self.common_dir.join("packed-refs").metadata() {
            fingerprint.extend(format!("{} {} {}", packed.ino(), packed.ctime(), packed.ctime_nsec()).bytes());
        }
        for dir in [&self.git_dir, &self.common_dir] {
            fingerprint.extend(read(dir.join("reftable/tables.list")));
        }
        fingerprint
    }

    /// The commit that a ref names, if it exists.
    pub fn commit_at(&self, name: &TreePath) -> Result<Option<Oid>> {
        let found = self.git("rev-parse").args(["-q", "--verify"]).arg(name.as_path()).may_say_no().text()?;
        (!found.is_empty()).then(|| Oid::parse(&found)).transpose()
    }

    pub fn has(&self, object: Oid) -> Result<bool> {
        self.git("cat-file").arg("-e").arg(object).succeeds()
    }

    pub(in crate::workspace::source) fn settings(&self) -> Result<Settings> {
        let output = self.git("config").args(["--list", "-z"]).output()?;
        let setting = |field| {
            let text = String::from_utf8_lossy(field);
            let (key, value) = text.split_once('\n').unwrap_or((&text, "true"));
            (key.to_owned(), value.to_owned())
        };
        Ok(Settings(fields(&output, 0).map(setting).collect()))
    }

    /// The files that hold its ignore rules, besides each folder's `.gitignore`.
    pub(in crate::workspace::source) fn ignore_files(&self) -> Result<Vec<PathBuf>> {
        let named = self.git("config").args(["--path", "core.excludesFile"]).may_say_no().output()?;
        let global = match named.trim_ascii_end() {
            b"" => {
                let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
                let config = variable("XDG_CONFIG_HOME").or_else(|| Some(variable("HOME")?.join(".config")));
                config.map(|config| config.join("git/ignore"))
            }
            named => Some(self.root.join(OsStr::from_bytes(named))),
        };
        Ok([self.common_dir.join("info/exclude"), self.common_dir.join("config")].into_iter().chain(global).collect())
    }

    /// Those of `paths` that its rules ignore, tracked or not. A folder's path ends with `/`, and must exist.
    pub fn ignored(&self, paths: &[TreePath]) -> Result<HashSet<TreePath>> {
        // With `./` before it, a name that starts with `:` is not taken for magic.
        let input: Vec<u8> = paths.iter().flat_map(|path| [b"./", path.bare(), b"\0"].concat()).collect();
        let output = self.git("check-ignore").args(["--no-index", "-z", "--stdin"]).may_say_no().given(&input)?;
        let ignored: HashSet<&[u8]> = fields(&output, 0).map(|path| path.strip_prefix(b"./").unwrap_or(path)).collect();
        Ok(paths.iter().filter(|path| ignored.contains(path.bare())).cloned().collect())
    }

    pub(in crate::workspace::source) fn tracked(&self) -> Result<SortedPaths> {
        let output = self.git("ls-files").args(["--sparse", "-z"]).output()?;
        Ok(SortedPaths(fields(&output, 0).map(TreePath::from).collect()))
    }

    /// The files that are encrypted in commits, and that a filter in `settings` has made plain on disk.
    pub(in crate::workspace::source) fn decrypted(&self, settings: &Settings) -> Result<Vec<TreePath>> {
        let filters = settings.0.iter().filter_map(|(key, _)| key.strip_prefix("filter.")?.strip_suffix(".smudge"));
        let encrypting = filters.filter(|name| ENCRYPTING_FILTERS.iter().any(|part| name.contains(part)));
        let patterns: Vec<_> = encrypting.map(|name| format!(":(attr:filter={name})")).collect();
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
        let listing = self.git("ls-files").args(["--cached", "--others", "--exclude-standard", "-z", "--"]);
        Ok(fields(&listing.args(patterns).output()?, 0).map(TreePath::from).collect())
    }

    /// The index in the form that [`index_entries`](Self::index_entries) reads.
    pub(in crate::workspace::source) fn dump_index(&self) -> Result<Vec<u8>> {
        self.git("ls-files").args(["--sparse", "--stage", "--debug", "-z"]).output()
    }

    /// The entries of a dump. Numbers that are not as expected match no file, so that the file is read.
    pub(in crate::workspace::source) fn index_entries(dump: &[u8]) -> impl Iterator<Item = IndexEntry<'_>> {
        const LINES_OF_NUMBERS: usize = 5;
        let mut rest = dump;
        std::iter::from_fn(move || {
            let tab = memchr::memchr(b'\t', rest)?;
            let path_end = memchr::memchr(0, rest)?;
            let end = path_end + memchr::memchr_iter(b'\n', &rest[path_end..]).nth(LINES_OF_NUMBERS - 1)? + 1;
            let [ctime, ctime_ns, mtime, mtime_ns, _, inode, _, _, size] = numbers(&rest[path_end..end]);
            let entry = IndexEntry {
                path: rest.get(tab + 1..path_end)?,
                // It stands between the mode and the stage.
                oid: rest.get("100644 ".len()..tab.checked_sub(" 0".len())?)?,
                ctime: ctime.wrapping_mul(1_000_000_000).wrapping_add(ctime_ns),
                mtime: mtime.wrapping_mul(1_000_000_000).wrapping_add(mtime_ns),
                inode: inode as u32,
                size: size as u32,
            };
            rest = &rest[end..];
            Some(entry)
        })
    }

    /// The tracked files whose content git may have changed on its way in, and without changing its size.
    pub(in crate::workspace::source) fn filtered(&self) -> Result<HashSet<TreePath>> {
        let unfiltered = ":(exclude,attr:!filter !ident !working-tree-encoding)";
        let output = self.git("ls-files").args(["--sparse", "-z", "--", ".", unfiltered]).output()?;
        Ok(fields(&output, 0).map(TreePath::from).collect())
    }

    /// What the index holds at `paths`. For a path in conflict that is its last stage.
    pub fn staged(&self, paths: &[TreePath]) -> Result<BTreeMap<TreePath, Entry>> {
        let wanted: HashSet<&[u8]> = paths.iter().map(|path| &path[..]).collect();
        let output = self.git("ls-files").args(["--stage", "-z"]).output()?;
        let mut staged = BTreeMap::new();
        for line in fields(&output, 0) {
            let (info, path) = line.split_at(memchr::memchr(b'\t', line).map_or(0, |tab| tab + 1));
            if wanted.contains(path)
                && let [mode, oid, _] = info.split(|&byte| byte == b' ').collect::<Vec<_>>()[..]
                && let Some(entry) = Entry::from_git(mode, oid)?
            {
                staged.insert(path.into(), entry);
            }
        }
        Ok(staged)
    }

    /// Makes each of `changes` in the index, unless the index has something else than its old entry there.
    pub fn update_index(&self, changes: &[Change]) -> Result<()> {
        let staged = self.staged(&changes.iter().map(|change| change.path.clone()).collect::<Vec<_>>())?;
        let mut due: Vec<_> = changes.iter().filter(|change| staged.get(&change.path) == change.old.as_ref()).collect();
        due.sort_by_key(|change| change.new.is_some());
        let mut input = Vec::new();
        for change in due {
            match (change.new, change.old) {
                (Some(new), _) => input.extend(format!("{} {}\t", new.mode.octal(), new.oid).bytes()),
                (None, Some(old)) => input.extend(format!("0 {}\t", old.oid.zero()).bytes()),
                (None, None) => continue,
            }
            input.extend([&change.path[..], b"\0"].concat());
        }
        let started = Instant::now();
        while !input.is_empty() {
            self.await_index()?;
            // Filters are turned off, since git would run one to compare a file that has just been written.
            match self.unfiltered("update-index")?.args(["-z", "--index-info"]).given_whole(&input) {
                Err(SourceError::Git { problem, .. })
                    if problem.contains("index.lock") && started.elapsed() < INDEX_PATIENCE => {}
                outcome => return outcome.map(drop),
            }
        }
        Ok(())
    }

    /// A command for which no filter is defined.
    pub(in crate::workspace::source) fn unfiltered(&self, name: &'static str) -> Result<Git> {
        let filters = self.settings()?.0.into_iter().filter(|(key, _)| key.starts_with("filter."));
        let blanked: Vec<_> = filters.map(|(key, _)| format!("{key}=")).collect();
        Ok(self.git_with(name, &blanked.iter().map(String::as_str).collect::<Vec<_>>()))
    }

    /// Waits a little for whoever is writing the index. The lock is never ours to remove.
    pub fn await_index(&self) -> Result<()> {
        let lock = self.git_dir.join("index.lock");
        let started = Instant::now();
        while lock.exists() {
            if started.elapsed() > INDEX_PATIENCE {
                return Err(SourceError::IndexLocked(lock));
            }
            std::thread::sleep(INDEX_POLL);
        }
        Ok(())
    }

    /// Waits for any git that is still moving a ref for us, which it goes on with if its runner is killed.
    pub(in crate::workspace::source) fn lock_refs(&self) -> Option<disk::FolderLock> {
        disk::FolderLock::take(&self.common_dir.join("refs"))
    }

    /// Moves a ref, or `HEAD` if there is none, from `old` to `new`. Fails if it is no longer at `old`.
    pub fn move_ref(&self, name: Option<&TreePath>, old: Option<Oid>, new: Option<Oid>, why: &str) -> Result<()> {
        let git = self.git_with("update-ref", &["core.fsync=reference"]).args(["--no-deref", "-m", why]);
        let lock = self.lock_refs();
        let git = git.stdin(lock.as_ref().and_then(disk::FolderLock::share));
        let name = name.map_or(Path::new("HEAD"), TreePath::as_path);
        match (new, old) {
            (Some(new), old) => git.arg(name).arg(new).arg(old.map_or(new.zero(), |old| old.to_string())),
            (None, Some(old)) => git.arg("-d").arg(name).arg(old),
            (None, None) => return Ok(()),
        }
        .output()
        .map(drop)
    }

    /// Puts `HEAD` on a branch or detaches it, and moves no branch.
    pub fn attach_head(&self, head: &Head, why: &str) -> Result<()> {
        match (&head.branch, head.commit) {
            (Some(branch), _) => self.git("symbolic-ref").args(["-m", why, "HEAD"]).arg(branch.as_path()),
            (None, Some(commit)) => self.git("update-ref").args(["--no-deref", "-m", why, "HEAD"]).arg(commit),
            (None, None) => return Ok(()),
        }
        .output()
        .map(drop)
    }

    /// The operation that a person has begun here and not finished, such as "a rebase".
    pub fn unfinished_operation(&self) -> Option<&'static str> {
        UNFINISHED.into_iter().find(|(file, _)| self.git_dir.join(file).exists()).map(|(_, operation)| operation)
    }

    /// Its folder of objects, and every folder that it borrows from.
    pub(super) fn object_dirs(&self) -> Result<Vec<PathBuf>> {
        const MOST_DIRS: usize = 32;
        let mut dirs = vec![self.common_dir.join("objects")];
        let mut next = 0;
        while let Some(dir) = dirs.get(next).filter(|_| next < MOST_DIRS).cloned() {
            let alternates = disk::read(&dir.join("info/alternates"))?.unwrap_or_default();
            let lines = alternates.split(|&byte| byte == b'\n').filter(|line| !line.is_empty() && line[0] != b'#');
            dirs.extend(lines.map(|line| dir.join(OsStr::from_bytes(line))));
            next += 1;
        }
        Ok(dirs)
    }
}
