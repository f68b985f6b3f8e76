//! Brings a chart's program up to date.

use super::cargo::{self, Cargo};
use super::stamp::{self, Stamp};
use super::{KnownChart, Progress, ProjectError};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

/// Where a package's programs are run from. Cargo's own copies may be in a directory that other
/// projects share, where a chart of the same name would replace them.
const PROGRAMS: &str = "target/charts";

/// The program of `chart`, built first if anything that it is made from has changed.
pub(super) fn program(chart: &KnownChart, package: &Path, progress: Progress<'_>) -> Result<PathBuf, ProjectError> {
    let program = package.join(PROGRAMS).join(&chart.name);
    let stamp_path = program.with_added_extension("stamp");
    let stamp = Stamp::read(&stamp_path, package);
    // Once it has a feature it keeps it, so that using both kinds of store does not rebuild each time.
    let had = stamp.as_ref().map(|stamp| stamp.features.clone()).unwrap_or_default();
    let features = &had | &needed_features();
    if features == had && stamp.as_ref().is_some_and(Stamp::is_current) {
        return Ok(program);
    }
    let refused = |report| ProjectError::Build { name: chart.name.clone(), path: chart.path.clone(), report };
    let started = Instant::now();
    let mut layout = Cargo::at(package).layout()?.map_err(refused)?;
    let shared = shared_directory(&layout);
    let mut cargo = Cargo::at(package);
    if let Some(shared) = &shared {
        cargo = cargo.building_in(shared);
        layout.build_directory.clone_from(shared);
    }
    let is_first = !layout.build_directory.join(OWNER).exists();
    progress(&format!(
        "building {}{}",
        chart.name,
        if is_first { "; the first build takes a minute or more" } else { "" }
    ));
    let _claim = claim(package, &cargo, &layout, progress)?;

    if let Some(stamp) = &stamp {
        stamp.touch_backdated_sources();
    }
    let flags: Vec<_> = features.iter().map(|name| format!("--features=hyperchart-runner/{name}")).collect();
    let began = SystemTime::now();
    let mut args = vec!["--bin", &chart.name];
    args.extend(flags.iter().map(String::as_str));
    let built = cargo::build(&cargo, &args, progress)?.map_err(refused)?;
    place(&built.executable, &program).map_err(ProjectError::file("write", &program))?;

    let sources = if built.has_build_script { None } else { stamp::sources_of(&built.executable) };
    let mut others = built.manifests;
    others.extend(["build.rs", "rust-toolchain.toml"].map(|name| package.join(name)));
    others.extend(package.ancestors().map(|dir| dir.join(".cargo/config.toml")));
    others.extend([layout.workspace_root.join("Cargo.lock"), program.clone()]);
    Stamp::new(package, features, began, sources, others).write(&stamp_path);
    progress(&format!("built {} in {:.1}s", chart.name, started.elapsed().as_secs_f64()));
    Ok(program)
}

/// What a chart's program needs for this command's store, and for its collector of spans.
fn needed_features() -> BTreeSet<String> {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let args: Vec<_> = std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()).collect();
    let typed = args.iter().enumerate().rev().find_map(|(at, arg)| match arg.strip_prefix("--store")? {
        "" => args.get(at + 1).cloned(),
        rest => rest.strip_prefix('=').map(str::to_owned),
    });
    let chosen = Some(typed.unwrap_or_else(|| variable("HYPERCHART_STORE"))).filter(|url| !url.is_empty());
    let url = chosen.or_else(|| hyperchart_runner::Runner::store_setting().ok()?).unwrap_or_default();
    let collector = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"].map(variable).concat();
    let exports_spans = !collector.is_empty() || !matches!(variable("OTEL_TRACES_EXPORTER").as_str(), "" | "none");
    let needs = [("postgres", url.contains("://")), ("s3", url.contains("artifacts=")), ("otlp", exports_spans)];
    needs.into_iter().filter(|(_, is_needed)| *is_needed).map(|(feature, _)| feature.into()).collect()
}

/// The build directory that the user's projects share, unless Cargo's settings choose another or it cannot be written.
fn shared_directory(layout: &cargo::Layout) -> Option<PathBuf> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let is_chosen = layout.build_directory != layout.workspace_root.join("target")
        || ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"]
            .into_iter()
            .any(|it| set(it).is_some());
    if is_chosen {
        return None;
    }
    let cache =
        || set("XDG_CACHE_HOME").filter(|dir| dir.is_absolute()).or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let home = set("HYPERCHART_HOME").or_else(|| Some(cache()?.join("hyperchart")))?;
    let shared = std::path::absolute(home.join("build")).ok()?;
    // Cargo takes braces in this setting for a template.
    let is_plain = shared.to_str().is_some_and(|path| !path.contains(['{', '}']));
    (is_plain && make_directory(&shared).and_then(|()| tempfile::tempfile_in(&shared)).is_ok()).then_some(shared)
}

/// Cargo tells backups to skip only a build directory that it made itself.
fn make_directory(build_directory: &Path) -> std::io::Result<()> {
    if build_directory.exists() {
        return Ok(());
    }
    fs::create_dir_all(build_directory)?;
    fs::write(build_directory.join("CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n")
}

/// The file in Cargo's build directory that names the package last built there.
const OWNER: &str = "hyperchart-package";

/// Takes the build directory for `package`, for as long as the file is open.
///
/// Cargo cannot tell apart two packages of one name that share a directory, nor a package from its
/// copy, and would call the other's program fresh. So that is removed first; dependencies stay.
fn claim(
    package: &Path,
    cargo: &Cargo<'_>,
    layout: &cargo::Layout,
    progress: Progress<'_>,
) -> Result<File, ProjectError> {
    let path = layout.build_directory.join(OWNER);
    let ours = package.as_os_str().as_encoded_bytes();
    let mut owner = Vec::new();
    let mut open = || {
        make_directory(&layout.build_directory)?;
        let mut file = File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        if file.try_lock().is_err() {
            progress("  waiting for another build");
            file.lock()?;
        }
        file.read_to_end(&mut owner).map(|_| file)
    };
    let mut file = open().map_err(ProjectError::file("lock", &path))?;
    if owner != ours {
        let members = layout.workspace_default_members.iter().flat_map(|id| ["--package", id]);
        // What keeps Cargo from cleaning keeps it from building, and is reported then.
        if owner.is_empty() || cargo.ask(&["clean"].into_iter().chain(members).collect::<Vec<_>>())?.is_ok() {
            let written = file.set_len(0).and_then(|()| file.rewind()).and_then(|()| file.write_all(ours));
            written.map_err(ProjectError::file("write", &path))?;
        }
    }
    Ok(file)
}

/// Replaces `program` in one step, so that a run which is using it or starting it is not disturbed.
fn place(executable: &Path, program: &Path) -> std::io::Result<()> {
    let staged = program.with_added_extension("new");
    program.parent().map_or(Ok(()), fs::create_dir_all)?;
    _ = fs::remove_file(&staged);
    fs::hard_link(executable, &staged).or_else(|_| fs::copy(executable, &staged).map(drop))?;
    fs::rename(&staged, program)
}
