//! Which charts there are. This only reads files, so it runs no chart's code.

use hyperchart_runner::Runner;
use hyperchart_runner::internal::text;
use hyperchart_runner::run::Meta;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The folder of a project's charts.
pub(super) const FOLDER: &str = ".hypercharts";

/// Whose a chart is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// It is in a `.hypercharts/`.
    Project,
    /// It is the user's, and is found from every directory.
    User,
    /// It is ready-made, and has no file.
    #[serde(rename = "built-in")]
    BuiltIn,
}

impl Scope {
    /// The word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Project => "project",
            Self::User => "user",
            Self::BuiltIn => "built-in",
        }
    }
}

/// A chart that has a name.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KnownChart {
    /// What to give as CHART.
    pub name: String,
    /// Whose it is.
    pub scope: Scope,
    /// Its Rust source or its JSON.
    pub path: PathBuf,
    /// The first line of its documentation, which may be empty.
    pub doc: String,
    /// The directory of its Cargo package, unless it is JSON.
    #[serde(skip)]
    pub(super) package: Option<PathBuf>,
}

/// The charts that can be named in `cwd`: the project's, then the user's. A nearer one hides others of its name.
pub fn charts(cwd: &Path) -> Vec<KnownChart> {
    let folders = project_folders(cwd).map(|folder| (folder, Scope::Project));
    let folders = folders.chain(Runner::user_folder().map(|folder| (folder, Scope::User)));
    let mut seen = HashSet::new();
    let all = folders.flat_map(|(folder, scope)| charts_in(&folder, scope));
    all.filter(|chart| seen.insert(chart.name.clone())).collect()
}

/// The same, and then the ready-made ones that none of those hides.
pub fn all_charts(cwd: &Path) -> Vec<KnownChart> {
    let mut charts = charts(cwd);
    for ready in crate::ready_made::ALL {
        if charts.iter().all(|chart| chart.name != ready.name) {
            let (name, doc) = (ready.name.into(), ready.doc());
            charts.push(KnownChart { name, scope: Scope::BuiltIn, path: PathBuf::new(), doc, package: None });
        }
    }
    charts
}

/// Every `.hypercharts/` in or above `cwd` but the user's, nearest first.
pub(super) fn project_folders(cwd: &Path) -> impl Iterator<Item = PathBuf> {
    let cwd = real(&Path::new(".").join(cwd));
    let folders: Vec<_> = cwd.ancestors().map(|dir| dir.join(FOLDER)).collect();
    let users = Runner::user_folder().map(|folder| real(&folder));
    folders.into_iter().filter(move |folder| folder.is_dir() && !is_planted(folder) && Some(real(folder)) != users)
}

/// Anyone can leave a folder in a place such as `/tmp`, and building it would run their code as us.
fn is_planted(folder: &Path) -> bool {
    let is_public =
        folder.parent().and_then(|dir| dir.metadata().ok()).is_some_and(|dir| dir.mode() & 0o1002 == 0o1002);
    is_public && folder.symlink_metadata().is_ok_and(|folder| folder.uid() != rustix::process::geteuid().as_raw())
}

/// The named chart that a run is of, if it is of one and that still exists.
pub(super) fn chart_of(meta: &Meta) -> Option<KnownChart> {
    let user = Runner::user_folder().and_then(|folder| folder.canonicalize().ok());
    let linked =
        |folder: &Path| meta.work_dir.iter().flat_map(|dir| project_folders(dir)).any(|it| real(&it) == folder);
    let (folder, scope) = meta.chart_dir.as_ref()?.ancestors().take(2).find_map(|folder| match folder {
        _ if folder.ends_with(FOLDER) || linked(folder) => Some((folder, Scope::Project)),
        _ => (user.as_deref() == Some(folder)).then_some((folder, Scope::User)),
    })?;
    charts_in(folder, scope).into_iter().find(|chart| match (&chart.package, &meta.program) {
        (Some(_), Some(program)) => chart.package == meta.chart_dir && program.ends_with(&chart.name),
        (None, _) => !meta.compiled && meta.chart_source.as_ref() == Some(&chart.path),
        _ => false,
    })
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// The charts in one folder, by name.
pub(super) fn charts_in(folder: &Path, scope: Scope) -> Vec<KnownChart> {
    let folder = real(folder);
    let mut found = BTreeMap::new();
    for (name, path) in named_files(&folder, "json", "chart.json")
        .filter(|(name, _)| !name.starts_with("settings.") && name != "settings")
    {
        let doc = text::read_json(&path).ok().and_then(|chart| Some(chart.get("description")?.as_str()?.to_owned()));
        found.insert(name, (path, doc, None));
    }
    for (name, path) in programs(&folder) {
        let doc = text::read(&path).ok().and_then(|source| doc_comment(&source));
        found.insert(name, (path, doc, Some(folder.clone())));
    }
    let chart = |(name, (path, doc, package)): (_, (PathBuf, Option<String>, _))| {
        let doc = doc.unwrap_or_default().lines().next().unwrap_or_default().trim().into();
        KnownChart { name, scope, path: real(&path), doc, package }
    };
    found.into_iter().map(chart).collect()
}

/// Each `NAME.extension` and `NAME/inner` in `dir`.
fn named_files(dir: &Path, extension: &str, inner: &str) -> impl Iterator<Item = (String, PathBuf)> {
    std::fs::read_dir(dir).into_iter().flatten().flatten().filter_map(move |entry| {
        let name = entry.file_name().into_string().ok()?;
        let path = entry.path();
        let (name, path) = match name.rsplit_once('.') {
            Some((stem, ending)) if ending == extension => (stem.into(), path),
            _ => (name, path.join(inner)),
        };
        (!name.is_empty() && !name.starts_with('.') && path.is_file()).then_some((name, path))
    })
}

/// What we need of a `Cargo.toml`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    package: Package,
    bin: Vec<Bin>,
}

#[derive(Default, Deserialize)]
struct Package {
    name: Option<String>,
    autobins: Option<bool>,
}

#[derive(Deserialize)]
struct Bin {
    name: String,
    path: Option<PathBuf>,
}

/// The package's programs, by Cargo's rules. Under a broken manifest they are still listed, and Cargo explains.
fn programs(package: &Path) -> BTreeMap<String, PathBuf> {
    let manifest = text::read(package.join("Cargo.toml")).ok().and_then(|text| toml::from_str(&text).ok());
    let Manifest { package: about, bin } = manifest.unwrap_or_default();
    let main = about.name.zip(Some(package.join("src/main.rs")).filter(|main| main.is_file()));
    let mut usual: BTreeMap<_, _> = named_files(&package.join("src/bin"), "rs", "main.rs").chain(main).collect();
    let place = |bin: Bin| {
        let path = bin.path.map(|path| package.join(path)).or_else(|| usual.get(&bin.name).cloned())?;
        Some((bin.name, path))
    };
    let declared: BTreeMap<_, _> = bin.into_iter().filter_map(place).collect();
    usual.retain(|_, path| about.autobins != Some(false) && !declared.values().any(|declared| declared == path));
    usual.extend(declared);
    usual
}

/// The first line of the comment on the file's main chart, or else on the file.
fn doc_comment(source: &str) -> Option<String> {
    let main = source.split_once("main::<").and_then(|(_, rest)| rest.split_once('>')).map(|(name, _)| name);
    let mut comment = None;
    let mut first = None;
    for line in source.lines().map(str::trim) {
        let mut words = line.split([' ', '(', '{']).skip_while(|word| word.starts_with("pub") || word.ends_with(')'));
        match (line.strip_prefix("///"), words.next(), words.next()) {
            (Some(text), ..) => comment = comment.or(Some(text)),
            (_, Some("chart"), name) if name == main && comment.is_some() => return comment.map(str::to_owned),
            (_, Some("chart"), _) if main.is_none() => first = first.or(comment.take()),
            (_, Some("chart"), _) => comment = None,
            _ if line.starts_with("#[") => {}
            _ => comment = None,
        }
    }
    first.or_else(|| source.lines().find_map(|line| line.strip_prefix("//!"))).map(str::to_owned)
}
