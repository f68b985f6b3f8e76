//! Moves objects between the store and a repository with files.

use super::{Git, Oid, Repository, Store, fields};
use crate::error::source::{Result, SourceError};
use crate::workspace::source::path::TreePath;
use crate::workspace::source::{disk, parallel};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// A `git gc` that runs meanwhile replaces packs, and the linking then starts over.
const MOST_LINKING_ATTEMPTS: usize = 5;

fn file_name(path: &Path) -> &Path {
    Path::new(path.file_name().unwrap_or_default())
}

/// Links or copies each loose object. One that is gone has been packed, so packs are taken after these.
fn link_loose(from: &Path, to: &Path) -> Result<()> {
    let mut folders = disk::list(from)?;
    folders.retain(|folder| file_name(folder).as_os_str().len() == 2);
    let link_folder = |folder: &PathBuf| {
        let target = to.join(file_name(folder));
        disk::make_dirs(&target)?;
        for object in disk::list(folder)? {
            if !file_name(&object).to_string_lossy().starts_with("tmp") {
                disk::link_or_copy(&object, &target.join(file_name(&object)))?;
            }
        }
        Ok(target)
    };
    let linked: Vec<PathBuf> = parallel::map(&folders, link_folder).into_iter().collect::<Result<_>>()?;
    linked.iter().try_for_each(|folder| disk::sync(folder))
}

/// Says whether every pack was still there.
fn link_packs(from: &Path, to: &Path) -> Result<bool> {
    disk::make_dirs(&to.join("pack"))?;
    let mut indexes = disk::list(&from.join("pack"))?;
    indexes.retain(|path| path.extension().is_some_and(|extension| extension == "idx"));
    let mut is_whole = true;
    for index in indexes {
        // Git finds a pack by its index, so that comes last.
        for file in [index.with_extension("pack"), index] {
            is_whole = is_whole && disk::link_or_copy(&file, &to.join("pack").join(file_name(&file)))?;
        }
    }
    disk::sync(&to.join("pack"))?;
    Ok(is_whole)
}

/// Gives the folder of objects `to` all that `from` has.
fn link_objects(from: &Path, to: &Path) -> Result<()> {
    for _ in 0..MOST_LINKING_ATTEMPTS {
        link_loose(from, to)?;
        if link_packs(from, to)? {
            break;
        }
    }
    disk::sync(to)
}

impl Store {
    /// Takes every object of `repository`. Links are used, and not alternates, which lose what it collects.
    pub fn link_from(&self, repository: &Repository) -> Result<()> {
        self.note_shallow_commits(repository)?;
        for dir in repository.object_dirs()? {
            link_objects(&dir, &self.objects_dir())?;
        }
        Ok(())
    }

    /// Gives `repository` every object of the store, so that it outlives the run.
    pub fn link_into(&self, repository: &Repository) -> Result<()> {
        link_objects(&self.objects_dir(), &repository.common_dir.join("objects"))
    }

    /// The file that lists the commits whose parents the store lacks.
    pub fn shallow_file(&self) -> PathBuf {
        self.dir.join("shallow")
    }

    fn note_shallow_commits(&self, repository: &Repository) -> Result<()> {
        let Some(theirs) = disk::read(&repository.common_dir.join("shallow"))? else { return Ok(()) };
        let ours = disk::read(&self.shallow_file())?.unwrap_or_default();
        let valid = fields(&theirs, b'\n').filter(|line| Oid::parse(&String::from_utf8_lossy(line)).is_ok());
        let all: BTreeSet<&[u8]> = fields(&ours, b'\n').chain(valid).collect();
        let all: Vec<u8> = all.into_iter().flat_map(|commit| [commit, b"\n"].concat()).collect();
        if all == ours { Ok(()) } else { disk::write_durably(&self.shallow_file(), &all) }
    }

    /// A command in the store that can read the objects of `repository` too.
    fn git_borrowing(&self, name: &'static str, repository: &Repository) -> Git {
        let path = repository.common_dir.join("objects").to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"");
        // In quotes, a path may hold the `:` that separates the paths in this variable.
        self.git(name).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", format!("\"{path}\""))
    }

    /// Copies these blobs from `repository`.
    pub fn import_blobs(&self, repository: &Repository, blobs: &[Oid]) -> Result<()> {
        self.import_listed(repository, blobs.iter().map(|oid| format!("{oid}\n")).collect::<String>().as_bytes())
    }

    fn import_listed(&self, repository: &Repository, objects: &[u8]) -> Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        let packs = self.objects_dir().join("pack");
        self.git_borrowing("pack-objects", repository).arg("--quiet").arg(packs.join("pack")).given(objects)?;
        disk::sync(&packs)
    }

    /// Where the content of LFS files that were committed in checkouts is kept.
    pub fn lfs_dir(&self) -> PathBuf {
        self.dir.join("lfs/objects")
    }

    pub fn import_lfs_objects(&self, checkout: &Repository) -> Result<()> {
        disk::mirror(&checkout.common_dir.join("lfs/objects"), &self.lfs_dir(), disk::link_or_copy)
    }

    /// Copies the commits up to `tip` from `repository`, except the history of `known` and the content of any file
    /// that `is_kept_out`. None of that repository's settings is read.
    pub fn import(
        &self,
        repository: &Repository,
        tip: Oid,
        known: Option<Oid>,
        is_kept_out: impl Fn(&TreePath) -> bool,
    ) -> Result<()> {
        if self.has(tip)? {
            return Ok(());
        }
        self.note_shallow_commits(repository)?;
        let git = |name| self.git_borrowing(name, repository);
        let range = std::iter::once(tip.to_string()).chain(known.map(|known| format!("^{known}")));
        let listing = git("rev-list").args(["--objects", "--missing=allow-any"]).args(range).output()?;
        let path_in = |line: &[u8]| TreePath::from(line.get(tip.as_str().len() + 1..).unwrap_or_default());
        let wanted = fields(&listing, b'\n').filter(|line| !is_kept_out(&path_in(line)) || self.is_tree(&git, line));
        let wanted: Vec<u8> = wanted.flat_map(|line| [line, b"\n"].concat()).collect();
        self.import_listed(repository, &wanted)
    }

    /// For a line of `rev-list --objects`. A tree holds only names, and a commit cannot be walked without it.
    fn is_tree(&self, git: &impl Fn(&'static str) -> Git, line: &[u8]) -> bool {
        let oid = String::from_utf8_lossy(line.split(|&byte| byte == b' ').next().unwrap_or_default()).into_owned();
        git("cat-file").arg("-t").arg(oid).text().is_ok_and(|kind| kind == "tree")
    }

    /// Gives `repository` the commits up to `tip`, except the history of `known`, which it has.
    pub fn export(&self, repository: &Repository, tip: Oid, known: Option<Oid>) -> Result<()> {
        if repository.has(tip)? {
            return Ok(());
        }
        let revisions = format!("{tip}\n{}", known.map(|known| format!("^{known}\n")).unwrap_or_default());
        self.send(repository, &["--revs", "--missing=allow-any"], &revisions)
    }

    /// Gives `repository` these blobs.
    pub fn export_blobs(&self, repository: &Repository, blobs: &[Oid]) -> Result<()> {
        let names: String = blobs.iter().map(|oid| format!("{oid}\n")).collect();
        if blobs.is_empty() { Ok(()) } else { self.send(repository, &[], &names) }
    }

    fn send(&self, repository: &Repository, options: &[&str], objects: &str) -> Result<()> {
        let receiver = repository.git_with("unpack-objects", &["core.fsync=objects", "core.fsyncMethod=batch"]);
        let feed = |stdin: &mut dyn std::io::Write| {
            stdin.write_all(objects.as_bytes()).map_err(SourceError::io("write to", "git"))
        };
        let received = receiver.arg("-q").fed(|pack| {
            let copy = |stdout: &mut dyn std::io::BufRead| {
                std::io::copy(stdout, pack).map(drop).map_err(SourceError::io("write to", "git"))
            };
            self.git("pack-objects").args(["--quiet", "--stdout"]).args(options).exchange(feed, copy)
        });
        received.map(drop)
    }
}
