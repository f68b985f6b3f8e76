//! Notes where this build's source came from, and its lock file, for the packages that `hyperchart new` makes.
//! Also lists the files of the inspector's page.

use std::path::{Path, PathBuf};
use std::{env, fs};

const PAGE: &str = "src/inspector/page";

fn main() -> std::io::Result<()> {
    let dir = |name| PathBuf::from(env::var_os(name).unwrap_or_default());
    let source = dir("CARGO_MANIFEST_DIR");
    let out = dir("OUT_DIR");
    let root = source.parent().unwrap_or(&source);
    println!("cargo::rerun-if-changed=build.rs");

    println!("cargo::rerun-if-changed={PAGE}");
    let mut entries = Vec::new();
    list_page_files("", &mut entries)?;
    entries.sort();
    fs::write(out.join("page_files.rs"), format!("&[{}]", entries.join(",\n")))?;

    let lock = [&source, root].map(|dir| dir.join("Cargo.lock")).into_iter().find(|lock| lock.is_file());
    if let Some(lock) = &lock {
        println!("cargo::rerun-if-changed={}", lock.display());
    }
    let lock = lock.map(fs::read_to_string).transpose()?.unwrap_or_default();
    // Our own crates may come from another source there, so only the others' versions are kept.
    let others: Vec<_> = lock.split("[[package]]").filter(|entry| !entry.contains("name = \"hyperchart")).collect();
    fs::write(out.join("Cargo.lock"), others.join("[[package]]"))?;

    if let Some((url, revision)) = git_origin(root) {
        println!("cargo::rustc-env=HYPERCHART_GIT_URL={url}");
        println!("cargo::rustc-env=HYPERCHART_GIT_REVISION={revision}");
    }
    // Only `cargo package` rewrites a manifest so that it inherits nothing.
    if !fs::read_to_string(source.join("Cargo.toml"))?.contains("workspace = true") {
        println!("cargo::rustc-env=HYPERCHART_PACKAGED=1");
    }
    Ok(())
}

/// Adds a Rust pair of its path and its content for each of the page's files under `folder`.
fn list_page_files(folder: &str, entries: &mut Vec<String>) -> std::io::Result<()> {
    for entry in fs::read_dir(Path::new(PAGE).join(folder))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = format!("{folder}{name}");
        if entry.file_type()?.is_dir() {
            list_page_files(&format!("{path}/"), entries)?;
        } else if !name.starts_with('.') && !name.ends_with(".d.ts") {
            entries.push(format!(
                r#"({path:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{PAGE}/", {path:?})))"#
            ));
        }
    }
    Ok(())
}

/// The URL and the commit, if `root` is one of Cargo's checkouts: `git/checkouts/NAME/REV`, made from `git/db/NAME`.
fn git_origin(root: &Path) -> Option<(String, String)> {
    let repository = root.parent().filter(|_| root.join(".cargo-ok").exists())?;
    let database = repository.parent()?.with_file_name("db").join(repository.file_name()?);
    let fetched = fs::read_to_string(database.join("FETCH_HEAD")).ok()?;
    let url = fetched.lines().next()?.rsplit(['\t', ' ']).next()?;
    let head = fs::read_to_string(root.join(".git/HEAD")).ok()?;
    let revision = match head.trim().strip_prefix("ref: ") {
        Some(branch) => fs::read_to_string(root.join(".git").join(branch)).ok()?,
        None => head,
    };
    Some((url.into(), revision.trim().into()))
}
