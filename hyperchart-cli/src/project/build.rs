//! Brings a chart's program up to date.

use super::stamp::{self, Stamp};
use super::{KnownChart, Progress, ProjectError, cargo};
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
    let layout = cargo::layout(package)?.map_err(refused)?;
    let is_first = !layout.build_directory.join(OWNER).exists();
    progress(&format!(
        "building {}{}",
        chart.name,
        if is_first { "; the first build takes a minute or more" } else { "" }
    ));
    let _claim = claim(package, &layout, progress)?;

    if let Some(stamp) = &stamp {
        stamp.touch_backdated_sources();
    }
    let flags: Vec<_> = features.iter().map(|name| format!("--features=hyperchart-runner/{name}")).collect();
    let began = SystemTime::now();
    let mut args = vec!["--bin", &chart.name];
    args.extend(flags.iter().map(String::as_str));
    let built = cargo::build(package, &args, progress)?.map_err(refused)?;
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

/// The file in Cargo's build directory that names the package last built there.
const OWNER: &str = "hyperchart-package";

/// Takes the build directory for `package`, for as long as the file is open.
///
/// Cargo cannot tell apart two packages of one name that share a directory, nor a package from its
/// copy, and would call the other's program fresh. So that is removed first; dependencies stay.
fn claim(package: &Path, layout: &cargo::Layout, progress: Progress<'_>) -> Result<File, ProjectError> {
    let path = layout.build_directory.join(OWNER);
    let ours = package.as_os_str().as_encoded_bytes();
    let mut owner = Vec::new();
    let mut open = || {
        if !layout.build_directory.exists() {
            // Cargo tells backups to skip only a directory that it made itself.
            fs::create_dir_all(&layout.build_directory)?;
            fs::write(path.with_file_name("CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n")?;
        }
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
        if owner.is_empty() || cargo::ask(package, &["clean"].into_iter().chain(members).collect::<Vec<_>>())?.is_ok() {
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
