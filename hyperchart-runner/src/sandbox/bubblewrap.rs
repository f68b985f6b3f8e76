//! A policy as bubblewrap's arguments.

use super::TEMP_PREFIX;
use super::policy::{Access, Policy};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

/// `/run` is hidden for its sockets. These hold programs, drives and the resolver's settings.
const NEEDED_IN_RUN: [&str; 5] =
    ["/run/current-system", "/run/opengl-driver", "/run/wrappers", "/run/media", "/etc/resolv.conf"];

#[derive(Clone, PartialEq)]
enum Mount {
    /// What is at that path outside.
    Same(Access),
    /// The step's temporary folder.
    Temp,
    /// This file, read-only.
    Copy(PathBuf),
}

#[derive(Default)]
struct Mounts(BTreeMap<PathBuf, Mount>);

impl Mounts {
    fn add_if_new(&mut self, path: PathBuf, mount: Mount) {
        self.0.entry(path).or_insert(mount);
    }

    /// What the mounts above `path` make of it.
    fn around(&self, path: &Path) -> &Mount {
        path.ancestors().skip(1).find_map(|outer| self.0.get(outer)).unwrap_or(&Mount::Same(Access::Read))
    }
}

/// The arguments that come before the program. `words` and `variables` are those of the command.
pub(super) fn arguments(policy: &Policy, words: &[OsString], variables: &BTreeMap<String, String>) -> Vec<OsString> {
    let mut args: Vec<OsString> = Vec::new();
    let mut add = |flags: &str, paths: &[&Path]| {
        args.extend(flags.split(' ').map(OsString::from).chain(paths.iter().map(OsString::from)));
    };
    add("--ro-bind / / --dev /dev --proc /proc --unshare-pid --unshare-ipc", &[]);
    if policy.hosts.is_some() {
        add("--unshare-net", &[]);
    }
    // Root could otherwise undo the mounts. It still has to write in a project that another user owns.
    if rustix::process::geteuid().is_root() {
        add("--cap-drop ALL --cap-add CAP_DAC_OVERRIDE --cap-add CAP_FOWNER --cap-add CAP_CHOWN", &[]);
    }
    let (mounts, mut emptied) = (mounts(policy, words, variables), Vec::new());
    for (path, mount) in &mounts.0 {
        match mount {
            Mount::Same(Access::Write) => add("--bind-try", &[path, path]),
            _ if mount == mounts.around(path) => {}
            Mount::Same(Access::Read) => add("--ro-bind-try", &[path, path]),
            Mount::Same(Access::Hidden) if path.is_dir() => {
                add("--tmpfs", &[path]);
                emptied.push(path);
            }
            // A device cannot be opened through such a mount.
            Mount::Same(Access::Hidden) if path.exists() => add("--ro-bind /dev/null", &[path]),
            Mount::Same(Access::Hidden) => {}
            Mount::Temp => add("--bind", &[&policy.temp_dir, path]),
            Mount::Copy(copy) => add("--ro-bind", &[copy, path]),
        }
    }
    emptied.iter().for_each(|path| add("--remount-ro", &[path]));
    args
}

fn mounts(policy: &Policy, words: &[OsString], variables: &BTreeMap<String, String>) -> Mounts {
    let mut mounts = Mounts(policy.paths.iter().map(|(path, access)| (path.clone(), Mount::Same(*access))).collect());
    for path in policy.reserved.iter().flat_map(|path| path.canonicalize()) {
        if policy.access(&path) == Access::Write {
            mounts.0.insert(path, Mount::Same(Access::Read));
        }
    }
    // A mount moves with a folder that is renamed, which would free its name. A mount point cannot be renamed.
    let closed = mounts.0.iter().filter(|(_, mount)| **mount != Mount::Same(Access::Write));
    let is_open = |dir: &&Path| *mounts.around(dir) == Mount::Same(Access::Write);
    let pinned: Vec<_> =
        closed.flat_map(|(path, _)| path.ancestors().skip(1).filter(is_open)).map(Path::to_owned).collect();
    pinned.into_iter().for_each(|dir| mounts.add_if_new(dir, Mount::Same(Access::Write)));
    mounts.0.extend(policy.exclude_file.clone().map(|(original, copy)| (original, Mount::Copy(copy))));

    if policy.access(Path::new("/tmp")) == Access::Read {
        mounts.0.insert("/tmp".into(), Mount::Temp);
        let texts = words.iter().filter_map(|word| word.to_str()).chain(variables.values().map(String::as_str));
        named_in_tmp(policy, texts).into_iter().for_each(|path| mounts.add_if_new(path, Mount::Same(Access::Read)));
    }
    mounts.add_if_new("/run".into(), Mount::Same(Access::Hidden));
    let search_path: Vec<_> = variables.get("PATH").into_iter().flat_map(std::env::split_paths).collect();
    for path in NEEDED_IN_RUN.map(PathBuf::from).into_iter().chain(search_path) {
        let path = if path.starts_with("/run") { Some(path) } else { path.canonicalize().ok() };
        if let Some(path) = path.filter(|path| path.starts_with("/run") && path.exists()) {
            mounts.add_if_new(path, Mount::Same(Access::Read));
        }
    }
    // A read-only mount does not keep anyone from connecting to a socket.
    for socket in listening_sockets() {
        if *mounts.around(&socket) == Mount::Same(Access::Read) {
            mounts.add_if_new(socket, Mount::Same(Access::Hidden));
        }
    }
    mounts
}

/// The entries of the real `/tmp` that show, read-only, in the step's own: those that its policy, its variables or its
/// command name. A file counts only if it is a whole word, since `> /tmp/out` means the step's own.
fn named_in_tmp<'a>(policy: &Policy, texts: impl Iterator<Item = &'a str>) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    for text in texts {
        let names = text.split("/tmp/").skip(1).filter_map(|rest| rest.split(|c| "/:;\"' \n\\)".contains(c)).next());
        let paths = names.filter(|name| !matches!(*name, "" | "." | "..")).map(|name| Path::new("/tmp").join(name));
        let is_meant =
            |path: &PathBuf| path.symlink_metadata().is_ok_and(|it| it.is_dir() || it.is_file() && *path == *text);
        found.extend(paths.filter(is_meant));
    }
    // What the step has made under such a name stays its own. An earlier mount has left only an empty entry.
    found.retain(|path| {
        let own = policy.temp_dir.join(path.file_name().unwrap_or_default());
        match own.symlink_metadata() {
            Ok(entry) if entry.is_dir() => {
                path.is_dir() && fs::read_dir(own).is_ok_and(|mut inner| inner.next().is_none())
            }
            Ok(entry) => path.is_file() && entry.is_file() && entry.len() == 0,
            Err(_) => true,
        }
    });
    found.extend(policy.paths.keys().filter(|path| path.starts_with("/tmp")).map(|path| path.iter().take(3).collect()));
    found.retain(|path| !path.file_name().unwrap_or_default().to_string_lossy().starts_with(TEMP_PREFIX));
    found
}

fn listening_sockets() -> BTreeSet<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let paths: BTreeSet<_> = table.lines().filter_map(|line| Some(&line[line.find(" /")? + 1..])).collect();
    let real = paths.into_iter().flat_map(fs::canonicalize);
    real.filter(|path| path.metadata().is_ok_and(|found| found.file_type().is_socket())).collect()
}
