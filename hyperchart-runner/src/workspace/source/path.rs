//! Paths as git has them: bytes with `/` between the names, counted from the root of a checkout.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// The path of a file, or of a folder if it ends with `/`. The root is the empty path.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TreePath(Vec<u8>);

impl TreePath {
    /// For a folder: the path of `name` in it.
    pub fn join(&self, name: &[u8]) -> Self {
        Self([&self.0, name].concat())
    }

    /// For a folder: the path of the folder `name` in it.
    pub fn join_folder(&self, name: &[u8]) -> Self {
        Self([&self.0, name, b"/"].concat())
    }

    /// This path as a folder's.
    pub fn to_folder(&self) -> Self {
        if self.is_folder() { self.clone() } else { self.join(b"/") }
    }

    pub fn is_folder(&self) -> bool {
        self.0.is_empty() || self.0.ends_with(b"/")
    }

    /// The path with no `/` at its end.
    pub fn bare(&self) -> &[u8] {
        self.0.strip_suffix(b"/").unwrap_or(&self.0)
    }

    /// The folder that holds it, and its name there.
    pub fn split(&self) -> (&[u8], &[u8]) {
        let bare = self.bare();
        bare.split_at(memchr::memrchr(b'/', bare).map_or(0, |slash| slash + 1))
    }

    /// The folders that it is in, outermost first and without the root.
    pub fn folders(&self) -> impl DoubleEndedIterator<Item = &[u8]> {
        memchr::memchr_iter(b'/', self.bare()).map(|slash| &self.0[..=slash])
    }

    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.bare()))
    }

    /// The path as a step that works in `folder` would write it.
    pub fn seen_from(&self, folder: &Self) -> String {
        let shared = folder.folders().chain([&folder[..]]).rfind(|it| self.starts_with(it)).map_or(0, <[u8]>::len);
        let steps_up = memchr::memchr_iter(b'/', &folder[shared..]).count();
        format!("{}{}", "../".repeat(steps_up), String::from_utf8_lossy(&self[shared..]))
    }

    /// One line of text that [`decode`](Self::decode) turns back into exactly this path.
    pub fn encode(&self) -> String {
        percent_encode(&self.0, ESCAPED).to_string()
    }

    pub fn decode(text: &str) -> Self {
        Self(percent_decode_str(text).collect())
    }
}

impl From<&[u8]> for TreePath {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }
}

impl From<&str> for TreePath {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl std::ops::Deref for TreePath {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl std::borrow::Borrow<[u8]> for TreePath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl std::fmt::Display for TreePath {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&String::from_utf8_lossy(&self.0))
    }
}

impl std::fmt::Debug for TreePath {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "\"{}\"", self.0.escape_ascii())
    }
}

impl Serialize for TreePath {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&self.encode())
    }
}

impl<'de> Deserialize<'de> for TreePath {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        String::deserialize(source).map(|text| Self::decode(&text))
    }
}

/// Files and whole folders.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PathSet(pub BTreeSet<TreePath>);

impl PathSet {
    /// Whether `path` is in the set, or in a folder that is.
    pub fn covers(&self, path: &TreePath) -> bool {
        !self.0.is_empty() && (self.0.contains(path) || path.folders().any(|folder| self.0.contains(folder)))
    }
}

/// The files of an index or a tree, in git's order.
#[derive(Default)]
pub(super) struct SortedPaths(pub Vec<TreePath>);

/// A stretch of [`SortedPaths`].
#[derive(Clone, Copy)]
pub(super) struct SortedSlice<'a>(&'a [TreePath]);

impl SortedPaths {
    /// Those in `folder`, which are quicker to search.
    pub fn inside(&self, folder: &[u8]) -> SortedSlice<'_> {
        let from = &self.0[self.0.partition_point(|listed| &listed[..] < folder)..];
        SortedSlice(&from[..from.partition_point(|listed| listed.starts_with(folder))])
    }

    pub fn has_any_at(&self, path: &[u8]) -> bool {
        SortedSlice(&self.0).has_any_at(path)
    }
}

impl SortedSlice<'_> {
    /// Whether the file `path` is listed or, for a folder, anything in it is, or it is itself as a submodule.
    pub fn has_any_at(self, path: &[u8]) -> bool {
        let first_from = |path: &[u8]| self.0.get(self.0.partition_point(|listed| &listed[..] < path));
        let is_listed = |path: &[u8]| first_from(path).is_some_and(|listed| &listed[..] == path);
        match path.strip_suffix(b"/") {
            Some(bare) => first_from(path).is_some_and(|listed| listed.starts_with(path)) || is_listed(bare),
            None => is_listed(path),
        }
    }
}

/// A few of `paths` in a phrase: "a, b and 3 more".
pub(crate) fn listed(paths: &[impl std::fmt::Display]) -> String {
    const MOST_NAMED: usize = 20;
    crate::text::first_few(paths, MOST_NAMED).unwrap_or_default()
}
