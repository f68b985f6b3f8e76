//! Turns a file's bytes into what git would commit for it: with its line ends converted and its filter applied.

use crate::error::source::{Result, SourceError};
use crate::workspace::source::git::{Entries, Entry, Mode, Oid, Repository, Settings, Store, fields};
use crate::workspace::source::path::TreePath;
use std::collections::HashMap;

/// What a repository does to a path's content as it is added.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Conversion {
    None,
    /// CRLF becomes LF, unless the committed file has CRLF.
    LineEndsUnlessCommitted,
    LineEnds,
    Filter,
}

pub(super) struct Cleaner<'a> {
    pub store: &'a Store,
    pub repository: &'a Repository,
    pub settings: &'a Settings,
}

impl Cleaner<'_> {
    /// `files` as they would be committed on top of `committed`. The new blobs are in the store.
    pub fn clean(&self, files: &Entries, committed: &Entries) -> Result<Entries> {
        let is_committed = |path, entry: &Entry| committed.get(path).is_some_and(|it: &Entry| it.oid == entry.oid);
        let doubtful: Vec<_> =
            files.iter().filter(|(path, it)| it.mode.is_regular() && !is_committed(*path, it)).collect();
        let conversions = self.conversions(doubtful.iter().map(|(path, _)| *path))?;
        let conversion = |path: &TreePath| conversions.get(path).copied().unwrap_or(Conversion::None);
        let converted: Vec<_> = doubtful.into_iter().filter(|(path, _)| conversion(path) != Conversion::None).collect();
        let mut cleaned = files.clone();
        self.store.read_each(
            &converted.iter().map(|(_, entry)| entry.oid).collect::<Vec<_>>(),
            |position, content| {
                let (path, entry) = converted[position];
                let mut bytes = Vec::new();
                content.read_to_end(&mut bytes).map_err(SourceError::io("read from", "git"))?;
                let stays = match conversion(path) {
                    Conversion::Filter => false,
                    _ if !has_crlf(&bytes) => true,
                    Conversion::LineEndsUnlessCommitted => {
                        match committed.get(path).filter(|it| it.mode.is_regular()) {
                            Some(committed) => has_crlf(&self.store.read(committed.oid)?),
                            None => false,
                        }
                    }
                    _ => false,
                };
                if !stays {
                    cleaned.insert(path.clone(), Entry { oid: self.convert(path, &bytes)?, ..*entry });
                }
                Ok(())
            },
        )?;
        if self.settings.flag("core.filemode") == Some(false) {
            for (path, entry) in cleaned.iter_mut().filter(|(_, entry)| entry.mode.is_regular()) {
                entry.mode = committed.get(path).map(|it| it.mode).filter(|it| it.is_regular()).unwrap_or(Mode::File);
            }
        }
        Ok(cleaned)
    }

    fn convert(&self, path: &TreePath, bytes: &[u8]) -> Result<Oid> {
        let git = self.repository.git_with("hash-object", &["core.fsync=objects"]).in_foreground();
        let git = git.env("GIT_OBJECT_DIRECTORY", self.store.objects_dir()).args(["-w", "--stdin", "--path"]);
        Oid::from_git(git.arg(path.as_path()).given(bytes)?.trim_ascii_end())
    }

    fn conversions<'p>(&self, paths: impl Iterator<Item = &'p TreePath>) -> Result<HashMap<TreePath, Conversion>> {
        let input: Vec<u8> = paths.flat_map(|path| [&path[..], b"\0"].concat()).collect();
        let mut conversions = HashMap::new();
        if input.is_empty() {
            return Ok(conversions);
        }
        let attributes = ["text", "crlf", "eol", "filter", "ident", "working-tree-encoding"];
        let output = self.repository.git("check-attr").args(["-z", "--stdin"]).args(attributes).given(&input)?;
        let by_default = self.settings.flag("core.autocrlf") == Some(true);
        // Each path has three fields for each attribute: itself, the attribute and its value.
        for answers in fields(&output, 0).collect::<Vec<_>>().chunks_exact(attributes.len() * 3) {
            let [text, crlf, eol, filter, ident, encoding] = std::array::from_fn(|at| answers[at * 3 + 2]);
            let is_set = |value: &[u8]| value != b"unspecified" && value != b"unset";
            let conversion = match if text == b"unspecified" { crlf } else { text } {
                _ if [filter, ident, encoding].into_iter().any(is_set) => Conversion::Filter,
                b"unset" => Conversion::None,
                b"auto" => Conversion::LineEndsUnlessCommitted,
                text if is_set(text) || is_set(eol) => Conversion::LineEnds,
                _ if by_default => Conversion::LineEndsUnlessCommitted,
                _ => Conversion::None,
            };
            conversions.insert(answers[0].into(), conversion);
        }
        Ok(conversions)
    }
}

fn has_crlf(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"\r\n").is_some()
}
