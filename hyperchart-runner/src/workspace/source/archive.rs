//! A run's snapshots in a store that many machines share.
//!
//! Each machine works on a git store of its own. Before a record names a snapshot, the objects that the archive lacks
//! go to the run as one pack, and a line is added to an index. Other machines read on in that index from where they
//! stopped. The log is synced after the index, in the same database, so every snapshot that it names is there.

use super::disk;
use super::git::{Oid, ShortName, Store, fields, short_name};
use super::run::RunSource;
use crate::error::source::{Result, SourceError};
use crate::store::{Durability, RunStore, safe_dir_name};
use hyperchart::log::Pin;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The folder of a git store in which it notes how it stands to the archive.
pub(super) const NOTES: &str = "archive";

/// A line of the index.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    /// The git store that it came from.
    by: String,
    is_sha256: bool,
    pack: Option<Pin>,
    /// If the pack is the project's history: what leads to all that is in it. A git store that has these needs no pack.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    history: Vec<Oid>,
    /// Files of the git store, by their paths in it. They are written after the pack, in order.
    files: Vec<(PathBuf, Pin)>,
}

/// Where the directories of a branch are.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Holder {
    /// The git store beside them: its host's name, a space and a random number.
    store: String,
    /// Whether the branch has since been rewound on another machine.
    is_outdated: bool,
}

/// One machine's way to a run's archive.
pub(super) struct Archive {
    run: Arc<dyn RunStore>,
    /// The git store on this machine.
    dir: PathBuf,
    archived: Mutex<Archived>,
}

/// The names of the objects that the archive is known to have, as far as their file has been read.
#[derive(Default)]
struct Archived {
    names: HashSet<ShortName>,
    bytes_read: u64,
}

fn index_name() -> String {
    format!("{}/index.jsonl", RunSource::ARCHIVE)
}

fn holder_name(branch: &str) -> String {
    format!("{}/holders/{}.json", RunSource::ARCHIVE, safe_dir_name(branch))
}

impl Archive {
    /// `None` if `run` is in a store that only one machine uses. Does no I/O.
    pub fn of(run: &Arc<dyn RunStore>) -> Option<Self> {
        let dir = run.local_dir().join(RunSource::STORE);
        run.queue().map(|_| Self { run: run.clone(), dir, archived: Mutex::default() })
    }

    /// Whether anything has been archived.
    pub fn exists(&self) -> Result<bool> {
        Ok(self.run.size(&index_name())?.is_some())
    }

    fn note(&self, name: &str) -> PathBuf {
        self.dir.join(NOTES).join(name)
    }

    /// Keeps other threads and processes from the notes. Also gives the name of this machine's git store.
    fn lock(&self) -> Result<(MutexGuard<'_, Archived>, Option<disk::FolderLock>, String)> {
        let archived = self.archived.lock().unwrap_or_else(PoisonError::into_inner);
        disk::make_private_dir(&self.dir.join(NOTES))?;
        let lock = disk::FolderLock::take(&self.dir.join(NOTES));
        if let Some(name) = self.own_name()? {
            return Ok((archived, lock, name));
        }
        let name = format!("{} {:032x}", crate::platform::host_name(), fastrand::u128(..));
        disk::write_json(&self.note("name"), &name)?;
        Ok((archived, lock, name))
    }

    fn own_name(&self) -> Result<Option<String>> {
        disk::read_json(&self.note("name"))
    }

    /// Adds to the file of names. Losing its end only makes some content go to the archive twice.
    fn note_archived(&self, names: &[ShortName]) -> Result<()> {
        let path = self.note("objects");
        let write = || {
            let file = File::options().write(true).create(true).truncate(false).open(&path)?;
            let length = file.metadata()?.len();
            file.write_all_at(names.as_flattened(), length - length % size_of::<ShortName>() as u64)
        };
        write().map_err(SourceError::io("write", &path))
    }

    fn read_archived(&self, archived: &mut Archived) -> Result<()> {
        let (path, mut bytes) = (self.note("objects"), Vec::new());
        let read = File::open(&path).and_then(|mut file| {
            file.seek(SeekFrom::Start(archived.bytes_read))?;
            file.read_to_end(&mut bytes)
        });
        disk::if_found(read, "read", &path)?;
        for name in bytes.chunks(size_of::<ShortName>()).filter_map(|name| name.first_chunk()) {
            archived.names.insert(*name);
            archived.bytes_read += size_of::<ShortName>() as u64;
        }
        Ok(())
    }

    /// Archives all that `tips` lead to, and the files at `paths` in the git store, where there are any.
    pub fn add(&self, store: &Store, tips: &[Oid], paths: &[&str]) -> Result<()> {
        self.add_entry(store, tips, paths, false)
    }

    /// Archives the project's history, which a worker may have from an earlier run.
    pub fn add_history(&self, store: &Store, tips: &[Oid]) -> Result<()> {
        self.add_entry(store, tips, &[], true)
    }

    fn add_entry(&self, store: &Store, tips: &[Oid], paths: &[&str], is_history: bool) -> Result<()> {
        let (mut archived, _lock, by) = self.lock()?;
        self.read_archived(&mut archived)?;
        let is_known = |line: &[u8]| short_name(line).is_some_and(|name| archived.names.contains(&name));
        let mut tips: Vec<_> = tips.iter().copied().filter(|tip| !is_known(tip.as_bytes())).collect();
        tips.sort();
        tips.dedup();
        let objects = if tips.is_empty() { Vec::new() } else { store.objects_beyond(&tips, is_known)? };
        let mut names: Vec<_> = fields(&objects, b'\n').filter_map(short_name).collect();
        let history = if is_history { tips } else { Vec::new() };
        let mut entry = Entry { by, is_sha256: store.is_sha256(), pack: None, history, files: Vec::new() };
        let mut files = Vec::new();
        if !objects.is_empty() {
            entry.pack = Some(store.pack(&objects, |pack| Ok(self.run.put_object(pack)?))?);
            // A commit that was made in a checkout may name these, and no other repository has them.
            for path in files_under(&store.lfs_dir())? {
                if let Some(name) = name_of_lfs_file(&path).filter(|name| !archived.names.contains(name)) {
                    names.push(name);
                    files.extend(path.strip_prefix(store.dir()).map(PathBuf::from));
                }
            }
        }
        for path in files.into_iter().chain(paths.iter().map(PathBuf::from)) {
            let whole = self.dir.join(&path);
            if let Some(mut file) = disk::if_found(File::open(&whole), "read", &whole)? {
                entry.files.push((path, self.run.put_object(&mut file)?));
            }
        }
        if entry.pack.is_none() && entry.files.is_empty() {
            return Ok(());
        }
        let line = serde_json::to_string(&entry).map_err(SourceError::io("write", index_name()))? + "\n";
        self.run.append(&index_name(), line.as_bytes())?;
        // The index is not synced by itself, and no name may be noted that a crash of the database could take back.
        self.run.put(&format!("{}/synced", RunSource::ARCHIVE), b"", Durability::Synced)?;
        self.note_archived(&names)
    }

    fn position(&self) -> Result<u64> {
        let text = disk::read(&self.note("position"))?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&text).parse().unwrap_or(0))
    }

    /// Gives this machine's git store, which is made if need be, all that other machines have archived.
    pub fn fetch(&self) -> Result<()> {
        if !self.dir.is_dir() && !self.exists()? {
            return Ok(());
        }
        let (_archived, _lock, own_name) = self.lock()?;
        let position = self.position()?;
        let lines = self.run.get(&index_name(), position)?.unwrap_or_default();
        if lines.is_empty() {
            return Ok(());
        }
        for line in fields(&lines, b'\n') {
            let entry: Entry = serde_json::from_slice(line).map_err(SourceError::io("read", index_name()))?;
            if entry.by != own_name {
                self.take(&entry)?;
            }
        }
        // Not synced, since taking an entry twice does no harm.
        disk::write(&self.note("position"), (position + lines.len() as u64).to_string())
    }

    fn take(&self, entry: &Entry) -> Result<()> {
        let store = match self.dir.join("config").exists() {
            true => Store::open(&self.dir, entry.is_sha256),
            false => Store::create(&self.dir, entry.is_sha256)?,
        };
        let mut names = match &entry.pack {
            Some(_) if !entry.history.is_empty() && store.has_all(&entry.history)? => {
                entry.history.iter().filter_map(|tip| short_name(tip.as_bytes())).collect()
            }
            Some(pack) => store.add_pack(&mut *self.run.get_object(pack)?)?,
            None => Vec::new(),
        };
        for (path, pin) in &entry.files {
            if !path.components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(SourceError::io("fetch", path)(io::ErrorKind::InvalidData));
            }
            let whole = self.dir.join(path);
            disk::make_dirs(whole.parent().unwrap_or(&whole))?;
            disk::copy_durably(&mut *self.run.get_object(pin)?, &whole)?;
            names.extend(name_of_lfs_file(path));
        }
        self.note_archived(&names)
    }

    /// The hash of each pack.
    pub fn packs(&self) -> Result<HashSet<hyperchart::Str>> {
        let lines = self.run.get(&index_name(), 0)?.unwrap_or_default();
        let entries = fields(&lines, b'\n').filter_map(|line| serde_json::from_slice::<Entry>(line).ok());
        Ok(entries.filter_map(|entry| Some(entry.pack?.hash)).collect())
    }

    /// The host that has the directories of `branch`, unless they are those beside this git store.
    pub fn other_holder(&self, branch: &str) -> Result<Option<String>> {
        let own_name = self.own_name()?;
        let other = self.holder(branch)?.filter(|holder| Some(&holder.store) != own_name.as_ref());
        Ok(other.map(|holder| holder.store.rsplit_once(' ').unwrap_or_default().0.into()))
    }

    /// Whether the checkouts of `branch` that are beside this git store have its files.
    pub fn is_current(&self, branch: &str) -> Result<bool> {
        let own_name = self.own_name()?;
        Ok(self.holder(branch)?.is_none_or(|holder| Some(holder.store) == own_name && !holder.is_outdated))
    }

    /// Notes that the directories of `branch` are those beside this git store.
    pub fn hold(&self, branch: &str) -> Result<()> {
        let store = self.lock()?.2;
        self.set_holder(branch, &Holder { store, is_outdated: false })
    }

    /// Leaves `branch` with its holder, whose checkouts no longer have its files.
    pub fn outdate(&self, branch: &str) -> Result<()> {
        self.holder(branch)?.map_or(Ok(()), |holder| self.set_holder(branch, &Holder { is_outdated: true, ..holder }))
    }

    fn holder(&self, branch: &str) -> Result<Option<Holder>> {
        let name = holder_name(branch);
        let parse = |bytes: Vec<u8>| serde_json::from_slice(&bytes).map_err(SourceError::io("read", &name));
        self.run.get(&name, 0)?.map(parse).transpose()
    }

    fn set_holder(&self, branch: &str, holder: &Holder) -> Result<()> {
        Ok(self.run.put(&holder_name(branch), serde_json::json!(holder).to_string().as_bytes(), Durability::Synced)?)
    }
}

fn name_of_lfs_file(path: &Path) -> Option<ShortName> {
    short_name(path.file_name()?.as_encoded_bytes())
}

fn files_under(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in disk::list(dir)? {
        if path.is_dir() { files.extend(files_under(&path)?) } else { files.push(path) }
    }
    Ok(files)
}
