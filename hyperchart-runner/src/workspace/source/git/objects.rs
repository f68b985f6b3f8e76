//! Git's names for content, and what is made of them.

use crate::error::source::{Result, SourceError};
use crate::workspace::source::path::TreePath;
use hyperchart::log::SnapshotId;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An object's hash, kept as the hex digits that git reads and writes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Oid {
    digits: [u8; 64],
    len: u8,
}

impl Oid {
    /// Takes the digits that git has printed.
    pub fn from_git(digits: &[u8]) -> Result<Self> {
        if !matches!(digits.len(), 40 | 64) {
            return Err(SourceError::unexpected("(an object's name)"));
        }
        let mut oid = Self { digits: [0; 64], len: digits.len() as u8 };
        oid.digits[..digits.len()].copy_from_slice(digits);
        Ok(oid)
    }

    /// Takes digits from a log or a file, which anyone may have written.
    pub fn parse(text: &str) -> Result<Self> {
        match Self::from_git(text.as_bytes()) {
            Ok(oid) if text.bytes().all(|digit| digit.is_ascii_hexdigit()) => Ok(oid),
            _ => Err(SourceError::Git { command: "cat-file".into(), problem: format!("{text:?} names no object") }),
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.digits[..self.len as usize]
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).unwrap_or_default()
    }

    /// The name that stands for no object, in the same hash.
    pub fn zero(&self) -> String {
        "0".repeat(self.len.into())
    }
}

impl AsRef<std::ffi::OsStr> for Oid {
    fn as_ref(&self) -> &std::ffi::OsStr {
        self.as_str().as_ref()
    }
}

impl std::fmt::Display for Oid {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(self.as_str())
    }
}

impl std::fmt::Debug for Oid {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.as_str())
    }
}

impl Serialize for Oid {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Oid {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(source)?).map_err(serde::de::Error::custom)
    }
}

/// What kind of thing stands at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    File,
    Executable,
    Link,
    /// A submodule's commit. A snapshot has one only outside the folder that it covers.
    Submodule,
    Folder,
}

impl Mode {
    /// `None` for the mode of a path that is absent.
    pub fn from_git(octal: &[u8]) -> Option<Self> {
        match octal {
            b"100755" => Some(Self::Executable),
            b"120000" => Some(Self::Link),
            b"160000" => Some(Self::Submodule),
            b"040000" => Some(Self::Folder),
            b"000000" => None,
            _ => Some(Self::File),
        }
    }

    pub fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
            Self::Submodule => "160000",
            Self::Folder => "040000",
        }
    }

    pub fn is_regular(self) -> bool {
        matches!(self, Self::File | Self::Executable)
    }
}

/// What stands at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub mode: Mode,
    pub oid: Oid,
}

impl Entry {
    /// `None` for a path that is absent.
    pub fn from_git(mode: &[u8], oid: &[u8]) -> Result<Option<Self>> {
        Mode::from_git(mode).map(|mode| Ok(Self { mode, oid: Oid::from_git(oid)? })).transpose()
    }
}

/// A path at which two trees differ.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Change {
    pub path: TreePath,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

/// Where a repository's `HEAD` is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Head {
    /// Absent before the first commit.
    pub commit: Option<Oid>,
    /// A whole name such as `refs/heads/main`; absent if `HEAD` is detached.
    pub branch: Option<TreePath>,
}

/// One snapshot. In the store it is a commit: its tree is the files, its parent is `HEAD`, and its message is the rest.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tree {
    /// That commit.
    pub id: Oid,
    /// Its tree.
    pub files: Oid,
    pub head: Head,
    /// The files that were too large to cover, sorted. `files` keeps what each held when it last was not.
    pub uncovered: Vec<TreePath>,
}

impl Tree {
    pub fn snapshot_id(&self) -> SnapshotId {
        self.id.as_str().into()
    }

    pub fn is_uncovered(&self, path: &TreePath) -> bool {
        self.uncovered.binary_search(path).is_ok()
    }

    pub(super) fn message(head: &Head, uncovered: &[TreePath]) -> String {
        let branch = head.branch.iter().map(|branch| format!("branch {}\n", branch.encode()));
        let uncovered = uncovered.iter().map(|path| format!("uncovered {}\n", path.encode()));
        branch.chain(uncovered).collect()
    }

    pub(super) fn from_commit(id: Oid, commit: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(commit);
        let values = |key: &'static str| text.lines().filter_map(move |line| line.strip_prefix(key));
        let files = Oid::parse(values("tree ").next().unwrap_or_default())?;
        let commit = values("parent ").next().map(Oid::parse).transpose()?;
        let head = Head { commit, branch: values("branch ").next().map(TreePath::decode) };
        Ok(Self { id, files, head, uncovered: values("uncovered ").map(TreePath::decode).collect() })
    }
}
