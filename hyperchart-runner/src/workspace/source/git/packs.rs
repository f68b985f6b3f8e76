//! Carries objects from one store to another as packs.

use super::{Oid, Store, fields};
use crate::error::source::{Result, SourceError};
use crate::workspace::source::disk;
use std::io::{self, Read};

/// How far back from a new commit an earlier one is looked for. Without one, the whole history is walked.
const COMMITS_SEARCHED: &str = "--max-count=1000";
/// How a pack's index of version 2 begins.
pub(super) const INDEX_HEADER: &[u8] = b"\xfftOc\0\0\0\x02";
/// Where the names begin in a pack's index: after its header, and 256 counts of which the last is that of all names.
const INDEX_NAMES_START: usize = 8 + 256 * 4;

/// The first half or more of an object's name, which tells it from all others in less room.
pub(in crate::workspace::source) type ShortName = [u8; 16];

/// The short name for a hash in hex digits; `None` if `text` does not begin with one.
pub(in crate::workspace::source) fn short_name(text: &[u8]) -> Option<ShortName> {
    Some(u128::from_str_radix(str::from_utf8(text.get(..32)?).ok()?, 16).ok()?.to_be_bytes())
}

fn lines(objects: &[Oid]) -> String {
    objects.iter().map(|object| format!("{object}\n")).collect()
}

impl Store {
    /// The objects that `tips` lead to and that are not known, each as a line for [`pack`](Self::pack). Whatever a
    /// known commit leads to must be known too. Objects that the store lacks are left out.
    pub(in crate::workspace::source) fn objects_beyond(
        &self,
        tips: &[Oid],
        is_known: impl Fn(&[u8]) -> bool,
    ) -> Result<Vec<u8>> {
        let rev_list = || self.git("rev-list").args(["--ignore-missing", "--stdin"]);
        let mut revisions = lines(tips);
        let parents: Vec<_> = tips.iter().filter_map(|tip| self.remembered(*tip)?.head.commit).collect();
        if parents.len() == tips.len() && parents.iter().all(|parent| is_known(parent.as_bytes())) {
            revisions.extend(parents.iter().map(|parent| format!("^{parent}\n")));
        } else {
            let history = rev_list().arg(COMMITS_SEARCHED).given(revisions.as_bytes())?;
            let known = fields(&history, b'\n').find(|commit| is_known(commit));
            revisions.extend(known.map(|commit| format!("^{}\n", String::from_utf8_lossy(commit))));
        }
        let listing = rev_list().args(["--objects", "--missing=allow-any"]).given(revisions.as_bytes())?;
        Ok(fields(&listing, b'\n').filter(|line| !is_known(line)).flat_map(|line| [line, b"\n"].concat()).collect())
    }

    /// The oldest commit that `tips` lead to.
    pub(in crate::workspace::source) fn first_commit(&self, tips: &[Oid]) -> Result<Option<Oid>> {
        let git = self.git("rev-list").args(["--ignore-missing", "--stdin", "--max-parents=0"]);
        fields(&git.given(lines(tips).as_bytes())?, b'\n').last().map(Oid::from_git).transpose()
    }

    /// Whether the store has each of `objects`.
    pub(in crate::workspace::source) fn has_all(&self, objects: &[Oid]) -> Result<bool> {
        let said = self.git("cat-file").arg("--batch-check=found").given(lines(objects).as_bytes())?;
        Ok(fields(&said, b'\n').all(|line| line == b"found"))
    }

    /// Gives `take` a pack of `objects` that needs no other to be read.
    pub(in crate::workspace::source) fn pack<T>(
        &self,
        objects: &[u8],
        take: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let feed = |stdin: &mut dyn io::Write| stdin.write_all(objects).map_err(SourceError::io("write to", "git"));
        let git = self.git("pack-objects").args(["--quiet", "--stdout", "--delta-base-offset"]);
        git.exchange(feed, |mut stdout| take(&mut stdout))
    }

    /// Adds a pack durably, and gives the names of its objects.
    pub(in crate::workspace::source) fn add_pack(&self, pack: &mut (dyn Read + Send)) -> Result<Vec<ShortName>> {
        let dir = self.dir.join("objects/pack");
        // Keeps the pack from being joined with others before its index has been read.
        let joining = disk::FolderLock::take(&dir);
        let feed =
            |stdin: &mut dyn io::Write| io::copy(pack, stdin).map(drop).map_err(SourceError::io("fetch", "a pack"));
        let said = self.git("index-pack").arg("--stdin").fed(feed)?;
        let said = String::from_utf8_lossy(&said);
        let name = Oid::parse(said.split_whitespace().nth(1).unwrap_or_default())?;
        let index = disk::read(&dir.join(format!("pack-{name}.idx")))?.unwrap_or_default();
        disk::sync(&dir)?;
        drop(joining);
        self.join_small_packs()?;
        Ok(self.names_in(&index)?.filter_map(|name| name.first_chunk().copied()).collect())
    }

    /// The names of the objects in a pack's index, as bytes.
    pub(super) fn names_in<'a>(&self, index: &'a [u8]) -> Result<impl Iterator<Item = &'a [u8]> + use<'a>> {
        let malformed = || SourceError::unexpected("index-pack");
        let (header, names) = index.split_at_checked(INDEX_NAMES_START).ok_or_else(malformed)?;
        let count = header.last_chunk().filter(|_| header.starts_with(INDEX_HEADER)).ok_or_else(malformed)?;
        Ok(names.chunks(self.empty_tree().as_bytes().len() / 2).take(u32::from_be_bytes(*count) as usize))
    }
}
