//! Rust's unit tests and doctests share their files with the code, so `protect` cannot cover them.

use hyperchart::Context;

/// Refuses a patch that changes such a test.
pub async fn keeps_unit_tests(patch: String, cx: Context) -> Result<(), String> {
    let patch = std::fs::read(&patch).map_err(|error| format!("cannot read {patch}: {error}"))?;
    let root = cx.work_dir().ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(cx.work_dir());
    let read = |path: &str| String::from_utf8_lossy(&std::fs::read(root.join(path)).unwrap_or_default()).into_owned();
    match changed_tests(&String::from_utf8_lossy(&patch), read).join(", ") {
        files if files.is_empty() => Ok(()),
        files => Err(format!("The tests in {files} have been changed. Put them back as they were, and fix the code.")),
    }
}

/// The files in `patch` whose tests it changes. `read` gives a file as the patch leaves it.
pub fn changed_tests(patch: &str, read: impl Fn(&str) -> String) -> Vec<String> {
    let mut changed = Vec::new();
    for section in patch.split("\ndiff --git ") {
        let Some((header, hunks)) = section.split_once("\n@@ ") else { continue };
        let old_path = header.lines().find_map(|line| line.strip_prefix("--- a/")).map(str::trim_end);
        let Some(path) = old_path.filter(|path| path.ends_with(".rs")) else { continue };
        let text = read(path);
        let new: Vec<_> = text.lines().collect();
        if tests_in(&before(&new, hunks)) != tests_in(&new) {
            changed.push(path.into());
        }
    }
    changed
}

/// The lines that `hunks` have turned into `new`.
fn before<'a>(new: &[&'a str], hunks: &'a str) -> Vec<&'a str> {
    let (mut old, mut next) = (Vec::new(), 0);
    for hunk in hunks.split("\n@@ ") {
        let mut lines = hunk.lines();
        // Its first line is `-START,COUNT +START,COUNT @@`.
        let start = lines.next().and_then(|range| range.split_once('+')?.1.split([',', ' ']).next()?.parse().ok());
        let start = start.unwrap_or(0usize).saturating_sub(1);
        old.extend(new.get(next..start).unwrap_or_default());
        next = start;
        for line in lines {
            old.extend(line.strip_prefix([' ', '-']));
            next += usize::from(line.starts_with([' ', '+']));
        }
    }
    old.extend(new.get(next..).unwrap_or_default());
    old
}

/// The lines of each test, test module and example in a doc comment. An item ends at a line with its own indentation.
fn tests_in<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let indentation = |line: &str| line.len() - line.trim_start().len();
    let (mut tests, mut attributes) = (Vec::new(), Vec::new());
    let (mut open_item, mut is_in_example) = (None, false);
    for &line in lines {
        let code = line.trim();
        let doc = code.strip_prefix("///").or(code.strip_prefix("//!"));
        if let Some(depth) = open_item {
            tests.push(code);
            open_item = open_item.filter(|_| indentation(line) > depth || !code.ends_with(['}', ';']));
        } else if let Some(doc) = doc {
            let is_fence = doc.trim_start().starts_with("```");
            tests.extend((is_in_example || is_fence).then_some(code));
            is_in_example ^= is_fence;
        } else if code == "#[test]"
            || code.starts_with("#[cfg(test)]")
            || code.starts_with("#[") && code.contains("::test")
        {
            // One above it can turn it off.
            tests.append(&mut attributes);
            tests.push(code);
            open_item = Some(indentation(line)).filter(|_| !code.ends_with(['}', ';']));
        } else if code.starts_with("#[") {
            attributes.push(code);
        } else if !code.is_empty() {
            attributes.clear();
        }
    }
    tests
}
