//! Where this `hyperchart` came from, which is where a new package gets the libraries.

use std::path::{Path, PathBuf};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What a chart depends on, and then what those depend on.
const CRATES: [&str; 4] = ["hyperchart", "hyperchart-runner", "hyperchart-macros", "hyperchart-model"];
const DIRECT: usize = 2;

/// The versions of other crates that we were built with.
pub(super) const LOCK: &str = include_str!(concat!(env!("OUT_DIR"), "/Cargo.lock"));

/// A source of Hyperchart's crates.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Origin {
    /// A checkout of the workspace.
    Checkout(PathBuf),
    Git {
        url: String,
        revision: String,
    },
    /// crates.io or what replaces it, unless an index is given.
    Registry {
        index: Option<String>,
    },
    /// The directory of each of [`CRATES`], as it was packaged.
    Unpacked(Vec<PathBuf>),
}

impl Origin {
    /// The ways to our source, best first.
    pub fn all() -> Vec<Self> {
        let source = Path::new(env!("CARGO_MANIFEST_DIR"));
        let beside = source.parent().unwrap_or(source);
        let recorded = Self::recorded();
        if let Some((url, revision)) = option_env!("HYPERCHART_GIT_URL").zip(option_env!("HYPERCHART_GIT_REVISION")) {
            // Git's own note of the URL lacks the user name that SSH needs.
            let exact =
                recorded.filter(|it| matches!(it, Self::Git { revision: installed, .. } if installed == revision));
            return vec![exact.unwrap_or(Self::Git { url: url.into(), revision: revision.into() })];
        }
        if option_env!("HYPERCHART_PACKAGED").is_none() {
            return vec![recorded.filter(|it| matches!(it, Self::Git { .. })).unwrap_or(Self::Checkout(beside.into()))];
        }
        let registry =
            recorded.filter(|it| matches!(it, Self::Registry { .. })).unwrap_or(Self::Registry { index: None });
        let dir_of = |name: &&str| {
            [format!("{name}-{VERSION}"), name.to_string()]
                .map(|dir| beside.join(dir))
                .into_iter()
                .find(|dir| dir.join("Cargo.toml").is_file())
        };
        let is_from_cargo = [".cargo-ok", ".cargo-checksum.json"].iter().any(|mark| source.join(mark).exists());
        let is_from_crates_io =
            beside.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"index.crates.io-"));
        let local_dirs = if is_from_crates_io { None } else { CRATES.iter().map(dir_of).collect::<Option<_>>() };
        match local_dirs {
            // A local registry or a vendor directory may have been configured for the installation alone.
            Some(dirs) if is_from_cargo => vec![registry, Self::Unpacked(dirs)],
            Some(dirs) => vec![Self::Unpacked(dirs)],
            None => vec![registry],
        }
    }

    /// What `cargo install` noted beside the `bin` directory that we are in.
    fn recorded() -> Option<Self> {
        let record = std::env::current_exe().ok()?.canonicalize().ok()?.parent()?.with_file_name(".crates.toml");
        Self::from_record(&std::fs::read_to_string(record).ok()?)
    }

    fn from_record(record: &str) -> Option<Self> {
        let (_, rest) = record.split_once(&format!("\"{} {VERSION} (", env!("CARGO_PKG_NAME")))?;
        let (source, _) = rest.split_once(")\"")?;
        match source.split_once('+')? {
            ("git", place) => {
                let (url, revision) = place.rsplit_once('#')?;
                Some(Self::Git { url: url.split('?').next()?.into(), revision: revision.into() })
            }
            ("registry", "https://github.com/rust-lang/crates.io-index") => Some(Self::Registry { index: None }),
            ("registry", index) => Some(Self::Registry { index: Some(index.into()) }),
            ("sparse", _) => Some(Self::Registry { index: Some(source.into()) }),
            _ => None,
        }
    }

    /// The end of a manifest that depends on this source.
    pub fn dependencies(&self) -> String {
        // JSON's strings are TOML's too.
        let string = |text: &str| serde_json::Value::from(text).to_string();
        let path = |dir: &Path| format!("{{ path = {} }}", string(&dir.to_string_lossy()));
        let entry = |name: &str| match self {
            Self::Checkout(root) => path(&root.join(name)),
            Self::Git { url, revision } => format!("{{ git = {}, rev = {} }}", string(url), string(revision)),
            Self::Registry { index: Some(index) } => {
                format!("{{ version = \"={VERSION}\", registry-index = {} }}", string(index))
            }
            Self::Registry { index: None } | Self::Unpacked(_) => format!("\"={VERSION}\""),
        };
        let mut text = String::from("[dependencies]\n");
        text.extend(CRATES[..DIRECT].iter().map(|name| format!("{name} = {}\n", entry(name))));
        if let Self::Unpacked(dirs) = self {
            text += "\n[patch.crates-io]\n";
            text.extend(CRATES.iter().zip(dirs).map(|(name, dir)| format!("{name} = {}\n", path(dir))));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_dependency(source: &str) -> Option<String> {
        let record = format!(
            "[v1]\n\"other 1.0.0 (path+file:///x)\" = [\"x\"]\n\"hyperchart-cli {VERSION} ({source})\" = [\"hyperchart\"]\n"
        );
        Some(Origin::from_record(&record)?.dependencies().lines().nth(1)?.replace(VERSION, "V"))
    }

    #[test]
    fn the_record_of_an_installation_gives_the_dependency() {
        for (source, dependency) in [
            (
                "git+ssh://git@example.com/h.git?branch=main#abc",
                r#"{ git = "ssh://git@example.com/h.git", rev = "abc" }"#,
            ),
            ("registry+https://github.com/rust-lang/crates.io-index", r#""=V""#),
            ("sparse+https://example.com/", r#"{ version = "=V", registry-index = "sparse+https://example.com/" }"#),
        ] {
            assert_eq!(first_dependency(source), Some(format!("hyperchart = {dependency}")));
        }
        assert_eq!(first_dependency("path+file:///src/hyperchart-cli"), None);
    }
}
