//! Each top-level module imports only from those below it. `docs/architecture.md` says what each is for.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up.
const MODULES: &str = "blocking clock crypto variables text schema form secrets platform process store history events \
                       error sandbox chart settings stored project inbox notices workspace jobs agents options telemetry \
                       engine run schedule server worker cli";

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// The first segment of each path in `code` that starts with `root`, also inside braces.
fn first_segments<'a>(code: &'a str, root: &str) -> Vec<&'a str> {
    let word = |text: &'a str| text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
    let mut found = Vec::new();
    for rest in code.split(root).skip(1) {
        match rest.strip_prefix('{') {
            Some(list) => found.extend(list.split('}').next().unwrap().split(',').map(word)),
            None => found.push(word(rest)),
        }
    }
    found.retain(|segment| !segment.is_empty());
    found
}

#[test]
fn each_module_imports_only_from_below() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    // What the crate's root exports counts as the top layer's.
    let level = |module: &str| MODULES.split_whitespace().position(|known| known == module);
    let top = level("cli");
    let mut faults = Vec::new();
    for file in sources(&src).iter().filter(|file| file.extension().is_some_and(|extension| extension == "rs")) {
        let relative = file.strip_prefix(&src).unwrap().with_extension("");
        let segments: Vec<_> =
            relative.iter().map(|segment| segment.to_str().unwrap()).filter(|it| *it != "mod").collect();
        if segments == ["lib"] {
            continue;
        }
        let own = level(segments[0]);
        assert!(own.is_some(), "give `{}` a place in MODULES, and in docs/architecture.md", segments[0]);
        let text = fs::read_to_string(file).unwrap();
        let code = text.split("#[cfg(test)]").next().unwrap();
        let code: Vec<_> = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        let code = code.join("\n").replace(&"super::".repeat(segments.len()), "crate::");
        for used in first_segments(&code, "crate::") {
            if level(used).or(top) > own {
                faults.push(format!("{} uses `{used}`", relative.display()));
            }
        }
    }
    assert!(faults.is_empty(), "these reach up from their layer: {faults:#?}");
}
