//! Artifacts stay inside the working directory, and restoring one destroys nothing.

use crate::support::{assert_says, read};
use hyperchart::log::Pin;
use hyperchart::model::chart::Asset;
use hyperchart_runner::WorkspaceError;
use hyperchart_runner::internal::{Directory, lay_out_assets, safe_dir_name};
use hyperchart_runner::store::{FileStore, Store};
use std::collections::HashSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// A working directory, `work`, next to a file `secret` and the store.
struct Fixture {
    outer: tempfile::TempDir,
    work: PathBuf,
    objects: PathBuf,
    workspace: Directory,
}

impl Fixture {
    fn new() -> Self {
        let outer = tempfile::tempdir().unwrap();
        let work = outer.path().join("work");
        fs::create_dir(&work).unwrap();
        fs::write(outer.path().join("secret"), "secret").unwrap();
        let (run, _) = FileStore::new(outer.path().join("runs")).create("run", &[], b"").unwrap();
        let objects = run.local_dir().join("artifact_store/objects");
        Self { workspace: Directory::new(&work, run), outer, work, objects }
    }

    fn pinned(&self, path: &str, content: &str) -> Pin {
        self.workspace.write(path, content.as_bytes()).unwrap();
        self.workspace.pin(path).unwrap()
    }

    /// The refusal from each operation that takes a path.
    fn refusals(&self, path: &str) -> [WorkspaceError; 5] {
        let (workspace, pin) = (&self.workspace, self.pinned("other", "other"));
        [
            workspace.pin(path).unwrap_err(),
            workspace.read(path).unwrap_err(),
            workspace.write(path, b"new").unwrap_err(),
            workspace.restore(path, &pin).unwrap_err(),
            workspace.restore_if_missing(path, &pin).unwrap_err(),
        ]
    }
}

fn entries(dir: &Path) -> usize {
    fs::read_dir(dir).unwrap().count()
}

#[test]
fn a_pin_keeps_what_the_file_held() {
    let fixture = Fixture::new();
    let pin = fixture.pinned("deep/er/plan.json", "\u{feff}{\r\n\"a\": 1}\r\n");
    fixture.workspace.write("deep/er/plan.json", b"later").unwrap();
    assert_eq!(fixture.workspace.read("deep/er/plan.json").unwrap(), b"later");
    assert_eq!(fixture.workspace.read_json(&pin).unwrap().to_string(), r#"{"a":1}"#);
}

#[test]
fn says_what_is_wrong_with_an_artifact() {
    let fixture = Fixture::new();
    let workspace = &fixture.workspace;
    assert_says(workspace.pin("out/plan.md").unwrap_err(), &["`out/plan.md` does not exist", "write it"]);
    assert_says(workspace.read_json(&fixture.pinned("bad", "{\n  oops")).unwrap_err(), &["line 2 column 3"]);
    let huge = Pin { size: 65 << 20, ..fixture.pinned("small", "x") };
    assert_says(workspace.read_pinned(&huge).unwrap_err(), &["64 MiB"]);
}

#[test]
fn paths_and_links_that_stay_inside_work() {
    let Fixture { outer, work, workspace, .. } = Fixture::new();
    fs::create_dir_all(work.join("real/dir")).unwrap();
    fs::write(work.join("real/dir/file"), "content").unwrap();
    symlink("real/dir", work.join("relative")).unwrap();
    symlink(work.join("real/dir/file"), work.join("absolute")).unwrap();
    symlink(&work, outer.path().join("alias")).unwrap();
    let through_alias = outer.path().join("alias/real/dir/file");
    for path in ["./real/../real//dir/file", "relative/file", "absolute", through_alias.to_str().unwrap()] {
        assert_eq!(workspace.read(path).unwrap(), b"content", "{path}");
    }
    workspace.write("absolute", b"new").unwrap();
    assert!(work.join("absolute").is_symlink());
    assert_eq!(read(&work.join("real/dir/file")), "new");
}

#[test]
fn nothing_outside_is_read_or_written() {
    let fixture = Fixture::new();
    let secret = fixture.outer.path().join("secret");
    for (link, target) in [("file", "../secret"), ("dir", ".."), ("dangling", "../new"), ("loop", "loop")] {
        symlink(target, fixture.work.join(link)).unwrap();
    }
    let cases = [
        ("../secret", "is outside"),
        ("a/../../secret", "is outside"),
        ("../work2/file", "is outside"),
        (secret.to_str().unwrap(), "is outside"),
        ("file:///secret", "is a URL"),
        ("file", "through a link"),
        ("dir/secret", "through a link"),
        ("dir/made/file", "through a link"),
        ("dangling", "through a link"),
        ("loop", "symbolic links"),
    ];
    for (path, cause) in cases {
        let refusals = fixture.refusals(path).into_iter().chain([fixture.workspace.confine(path).unwrap_err()]);
        refusals.for_each(|error| assert_says(error, &[path, cause]));
    }
    assert_eq!((&*read(&secret), entries(fixture.outer.path())), ("secret", 3));
}

#[test]
fn only_regular_files_count() {
    let fixture = Fixture::new();
    assert!(std::process::Command::new("mkfifo").arg(fixture.work.join("fifo")).status().unwrap().success());
    fs::create_dir(fixture.work.join("dir")).unwrap();
    for path in ["fifo", "dir", ".", ""] {
        fixture.refusals(path).into_iter().for_each(|error| assert_says(error, &["not a regular file"]));
    }
    for path in ["fifo/file", "nul\0"] {
        fixture.refusals(path).into_iter().for_each(|error| assert_says(error, &["cannot use"]));
    }
}

#[test]
fn restoring_saves_what_it_displaces_and_keeps_the_mode() {
    let fixture = Fixture::new();
    let (workspace, file) = (&fixture.workspace, fixture.work.join("a/file"));
    let pin = fixture.pinned("a/file", "first");
    let inode = file.metadata().unwrap().ino();
    assert_eq!(workspace.restore("a/file", &pin).unwrap(), None);
    assert_eq!(file.metadata().unwrap().ino(), inode);

    fs::write(&file, "other").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o750)).unwrap();
    workspace.restore_if_missing("a/file", &pin).unwrap();
    let displaced = workspace.restore("a/file", &pin).unwrap().unwrap();
    assert_eq!(workspace.read_pinned(&displaced).unwrap(), b"other");
    assert_eq!((&*read(&file), file.metadata().unwrap().mode() & 0o777), ("first", 0o750));

    // A directory that has been moved away is not made again, though the folders in it are.
    fs::remove_dir_all(&fixture.work).unwrap();
    workspace.restore_if_missing("a/file", &pin).unwrap_err();
    fs::create_dir(&fixture.work).unwrap();
    workspace.restore_if_missing("a/file", &pin).unwrap();
    assert_eq!(read(&file), "first");
}

#[test]
fn a_damaged_or_missing_object_destroys_nothing() {
    let fixture = Fixture::new();
    let pin = fixture.pinned("file", "first");
    fixture.workspace.write("file", b"edited").unwrap();
    let object = fixture.objects.join(&pin.hash[..2]).join(&pin.hash[2..]);
    for damaged in [true, false] {
        fs::remove_file(&object).unwrap();
        if damaged {
            fs::write(&object, "frist").unwrap();
        }
        fixture.workspace.restore("file", &pin).unwrap_err();
        fixture.workspace.restore_if_missing("absent", &pin).unwrap_err();
        fixture.workspace.read_pinned(&pin).unwrap_err();
        assert_eq!((&*read(&fixture.work.join("file")), entries(&fixture.work)), ("edited", 1));
    }
}

#[test]
fn assets_are_executable_and_written_only_when_they_differ() {
    let outer = tempfile::tempdir().unwrap();
    let dir = outer.path().join("assets");
    let lay_out =
        |name: &str, text: &str| lay_out_assets(&dir, &[Asset { name: name.into(), bytes: text.bytes().collect() }]);
    let about = || dir.join("bin/check").metadata().unwrap();
    lay_out("bin/check", "one").unwrap();
    let first = about();
    lay_out("bin/check", "one").unwrap();
    assert_eq!((about().ino(), first.mode() & 0o777), (first.ino(), 0o755));
    lay_out("bin/check", "two").unwrap();
    assert_eq!(read(&dir.join("bin/check")), "two");
    assert_says(lay_out("../check", "one").unwrap_err(), &["../check", "outside"]);
    assert_eq!(entries(outer.path()), 1);
}

#[test]
fn any_name_makes_one_distinct_directory() {
    assert_eq!(safe_dir_name("review.fix_2-b"), "review.fix_2-b");
    let long = "é".repeat(500);
    let names = ["", ".", "..", "-rf", "a/b", "a_b", "a:b", "a\0b", &long, &format!("{long}x"), &safe_dir_name("a/b")];
    let dir = tempfile::tempdir().unwrap();
    let safe: HashSet<_> = names.iter().map(|name| safe_dir_name(name)).collect();
    for name in &safe {
        assert!(!name.starts_with(['.', '-']));
        fs::create_dir(dir.path().join(name)).unwrap();
    }
    assert_eq!(entries(dir.path()), names.len());
}
