//! The run's own bare repository, which holds every snapshot.
//!
//! It has no ref and no index, so there is no lock that a kill could leave behind. Nothing in it is ever collected.

use super::{Entry, Git, Mode, Oid, Tree, fields};
use crate::error::source::{Result, SourceError};
use crate::workspace::source::disk;
use crate::workspace::source::path::{SortedPaths, TreePath};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

const EMPTY_SHA1_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
const EMPTY_SHA256_TREE: &str = "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321";

/// A command line has a limit, so long lists of paths are passed in parts.
const PATHS_PER_COMMAND: usize = 200;

/// Every write is synced. Any name that the file system took is taken, and is exact.
const SETTINGS: &str = "[core]
\tbare = true
\tfsync = objects,pack-metadata
\tcompression = 1
\tprotectNTFS = false
\tprotectHFS = false
\tattributesFile = /dev/null
\tmultiPackIndex = false
\tcommitGraph = false
[gc]
\tauto = 0
\tpruneExpire = never
[pack]
\twriteReverseIndex = false
[fastimport]
\tunpackLimit = 0
[merge]
\tdirectoryRenames = false
";

pub(crate) struct Store {
    pub(super) dir: PathBuf,
    is_sha256: bool,
    trees: Mutex<HashMap<Oid, Arc<Tree>>>,
}

/// A file in a tree.
pub(in crate::workspace::source) struct Listed<'a> {
    pub path: &'a [u8],
    pub entry: Entry,
    /// Absent if the store lacks the content, as in a partial clone, or if sizes were not asked for.
    pub size: Option<u64>,
}

/// An object's content. If it is cut short that is an error, so that no part of a file is taken for all of it.
struct Whole<R>(io::Take<R>);

impl<R: Read> Read for Whole<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => Err(io::ErrorKind::UnexpectedEof.into()),
            count => Ok(count),
        }
    }
}

/// The part of a repository's settings that says how its objects are named.
fn format_settings(is_sha256: bool) -> &'static str {
    match is_sha256 {
        true => "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n",
        false => "[core]\n\trepositoryformatversion = 0\n",
    }
}

impl Store {
    pub fn create(dir: &Path, is_sha256: bool) -> Result<Self> {
        disk::make_private_dir(dir)?;
        for folder in ["refs", "objects/pack"] {
            disk::make_dirs(&dir.join(folder))?;
        }
        disk::sync(&dir.join("objects"))?;
        disk::write_durably(&dir.join("HEAD"), b"ref: refs/heads/none\n")?;
        disk::write_durably(&dir.join("config"), [format_settings(is_sha256), SETTINGS].concat().as_bytes())?;
        Ok(Self::open(dir, is_sha256))
    }

    pub fn open(dir: &Path, is_sha256: bool) -> Self {
        Self { dir: dir.into(), is_sha256, trees: Mutex::default() }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn objects_dir(&self) -> PathBuf {
        self.dir.join("objects")
    }

    /// What a repository that shares its objects must have in its settings.
    pub fn format_settings(&self) -> &'static str {
        format_settings(self.is_sha256)
    }

    pub fn is_sha256(&self) -> bool {
        self.is_sha256
    }

    pub fn empty_tree(&self) -> Oid {
        Oid::parse(if self.is_sha256 { EMPTY_SHA256_TREE } else { EMPTY_SHA1_TREE }).expect("both are object names")
    }

    /// Whether `oid` is in the store's kind of hash.
    pub fn can_hold(&self, oid: Oid) -> bool {
        oid.as_str().len() == self.empty_tree().as_str().len()
    }

    /// A command that none of the user's settings reach.
    pub(in crate::workspace::source) fn git(&self, name: &'static str) -> Git {
        Git::new(name)
            .in_dir(&self.dir)
            .env("GIT_DIR", &self.dir)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_ATTR_NOSYSTEM", "1")
            .without_env("GIT_CONFIG_COUNT")
            .without_env("GIT_CONFIG_PARAMETERS")
    }

    pub fn has(&self, object: Oid) -> Result<bool> {
        self.git("cat-file").arg("-e").arg(object).succeeds()
    }

    /// The snapshot that a log calls `id`.
    pub fn tree(&self, id: &str) -> Result<Arc<Tree>> {
        let id = Oid::parse(id)?;
        if let Some(known) = self.remembered(id) {
            return Ok(known);
        }
        Ok(self.remember(Tree::from_commit(id, &self.read(id)?)?))
    }

    pub(super) fn remembered(&self, id: Oid) -> Option<Arc<Tree>> {
        self.trees.lock().unwrap_or_else(PoisonError::into_inner).get(&id).cloned()
    }

    pub(super) fn remember(&self, tree: Tree) -> Arc<Tree> {
        let tree = Arc::new(tree);
        self.trees.lock().unwrap_or_else(PoisonError::into_inner).insert(tree.id, tree.clone());
        tree
    }

    /// The tree of a commit; the empty tree for none.
    pub fn files_of(&self, commit: Option<Oid>) -> Result<Oid> {
        let Some(commit) = commit else { return Ok(self.empty_tree()) };
        Oid::parse(&self.git("rev-parse").arg(format!("{commit}^{{tree}}")).text()?)
    }

    pub fn read(&self, object: Oid) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_each(&[object], |_, content| {
            content.read_to_end(&mut bytes).map(drop).map_err(SourceError::io("read from", "git"))
        })?;
        Ok(bytes)
    }

    /// Gives `take` the position and the content of each of `objects`, in order.
    pub fn read_each(&self, objects: &[Oid], mut take: impl FnMut(usize, &mut dyn Read) -> Result<()>) -> Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        let unreadable = || SourceError::io("read from", "git");
        let feed = |stdin: &mut dyn io::Write| {
            objects.iter().try_for_each(|oid| writeln!(stdin, "{oid}")).map_err(SourceError::io("write to", "git"))
        };
        self.git("cat-file").args(["--batch=%(objectsize)", "--buffer"]).exchange(feed, |stdout| {
            let mut header = String::new();
            for (position, oid) in objects.iter().enumerate() {
                header.clear();
                stdout.read_line(&mut header).map_err(unreadable())?;
                let size = header.trim_end().parse().map_err(|_| SourceError::Git {
                    command: "cat-file".into(),
                    problem: format!("{} lacks the object {oid}", self.dir.display()),
                })?;
                let mut content = Whole((&mut *stdout).take(size));
                take(position, &mut content)?;
                io::copy(&mut content, &mut io::sink()).map_err(unreadable())?;
                stdout.read_exact(&mut [0]).map_err(unreadable())?;
            }
            Ok(())
        })
    }

    /// Every file of a tree or a commit, with its size, in the form that [`listed`](Self::listed) reads.
    pub(in crate::workspace::source) fn dump_tree(&self, tree: Oid) -> Result<Vec<u8>> {
        self.git("ls-tree").args(["-r", "-l", "-z"]).arg(tree).output()
    }

    pub(in crate::workspace::source) fn listed(dump: &[u8]) -> impl Iterator<Item = Result<Listed<'_>>> {
        fields(dump, 0).map(|line| {
            let malformed = || SourceError::unexpected("ls-tree");
            let tab = memchr::memchr(b'\t', line).ok_or_else(malformed)?;
            let (mode, rest) = line[..tab].split_at_checked("100644".len()).ok_or_else(malformed)?;
            // After the mode come the object's type, its name and perhaps its size.
            let rest = &rest[memchr::memchr_iter(b' ', rest).nth(1).ok_or_else(malformed)? + 1..];
            let (oid, size) = rest.split_at(memchr::memchr(b' ', rest).unwrap_or(rest.len()));
            let size = str::from_utf8(size.trim_ascii_start()).ok().and_then(|size| size.parse().ok());
            Ok(Listed { path: &line[tab + 1..], entry: Entry::from_git(mode, oid)?.ok_or_else(malformed)?, size })
        })
    }

    pub(in crate::workspace::source) fn paths_in(&self, tree: Oid) -> Result<SortedPaths> {
        let output = self.git("ls-tree").args(["-r", "--name-only", "-z"]).arg(tree).output()?;
        Ok(SortedPaths(fields(&output, 0).map(TreePath::from).collect()))
    }

    /// What a tree or a commit has at each of `paths`, where that is no folder.
    pub fn entries(&self, tree: Oid, paths: &BTreeSet<TreePath>) -> Result<BTreeMap<TreePath, Entry>> {
        let mut git = self.git("ls-tree").env("GIT_LITERAL_PATHSPECS", "1").arg("-z");
        git = match paths.len() {
            0 => return Ok(BTreeMap::new()),
            1..=PATHS_PER_COMMAND => git.arg(tree).arg("--").args(paths.iter().map(TreePath::as_path)),
            _ => git.arg("-r").arg(tree),
        };
        let mut entries = BTreeMap::new();
        for file in Self::listed(&git.output()?) {
            let Listed { path, entry, .. } = file?;
            if entry.mode != Mode::Folder && paths.contains(path) {
                entries.insert(path.into(), entry);
            }
        }
        Ok(entries)
    }

    /// The commits that `tip` has and none of `known` has, oldest first, by first parents.
    pub fn commits_since(&self, tip: Oid, known: impl IntoIterator<Item = Oid>) -> Result<Vec<Oid>> {
        let known = known.into_iter().map(|commit| format!("^{commit}"));
        let output = self.git("rev-list").args(["--first-parent", "--reverse"]).arg(tip).args(known).output()?;
        fields(&output, b'\n').map(Oid::from_git).collect()
    }
}
