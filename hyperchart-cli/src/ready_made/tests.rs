use super::common::usual_commands;
use super::issues::{Issue, parse_issues};
use super::unit_tests::changed_tests;
use futures_util::FutureExt;

fn parsed(text: &str) -> Result<Vec<Issue>, String> {
    parse_issues(text.into()).now_or_never().unwrap()
}

/// Each issue as `title|body`.
fn issues(text: &str) -> Vec<String> {
    let issues = parsed(text).unwrap();
    assert_eq!(parsed(&text.replace('\n', "\r\n")).unwrap(), issues);
    issues.into_iter().map(|issue| format!("{}|{}", issue.title, issue.body)).collect()
}

#[test]
fn each_open_item_of_a_list_is_an_issue() {
    let text = "# To do\n\nSome words.\n\n## Bugs\nUrgent:\n- [ ] One\n  - a step\n- [x] Done\n  and gone\n\n\
        <!--\n- Hidden\n-->\n## Wishes\n1. Two\n   ```\n- code\n   ```\n* ~~Dropped~~\n+ Three\n";
    assert_eq!(issues(text), ["One|- a step", "Two|```\n- code\n   ```", "Three|"]);
}

#[test]
fn a_list_may_be_typed_loosely() {
    let text =
        "- One\n - Two\n\t- a step\n-[ ] Three\n-[x] Done\n- [ x] Done\n- [✓] Done\n- [ ] ~~Dropped~~\n- [  ] Four\n";
    assert_eq!(issues(text), ["One|", "Two|- a step", "Three|", "Four|"]);
}

#[test]
fn front_matter_holds_no_issue() {
    assert_eq!(issues("---\ntags:\n- todo\n---\n- One\n"), ["One|"]);
    assert_eq!(issues("---\ntitle: All\n---\n# All\n## One ##\nText.\n## In C#\n"), ["One|Text.", "In C#|"]);
    assert_eq!(issues("---\n- One\n---\n- Two\n"), ["One|---", "Two|"]);
}

#[test]
fn each_heading_with_prose_under_it_is_an_issue() {
    let text = "# Backlog\n\n## One\nIt fails.\n- step\n### Notes\nMore.\n\n## Two\n```sh\n# no heading\n```\n";
    assert_eq!(issues(text), ["One|It fails.\n- step\n### Notes\nMore.", "Two|```sh\n# no heading\n```"]);
    assert_eq!(issues("# One\nText.\n# Two\n"), ["One|Text.", "Two|"]);
    assert_eq!(issues("One\n---\nText.\n\nTwo\n---\nMore.\n"), ["One|Text.", "Two|More."]);
    assert_eq!(issues("# Only one\n\nIt fails.\nBadly.\n"), ["Only one|It fails.\nBadly."]);
}

#[test]
fn otherwise_each_line_is_one() {
    assert_eq!(
        issues("[bug] One\n\n[ ] Two\n  in detail\n#3 is slow\n"),
        ["[bug] One|", "Two|in detail", "#3 is slow|"]
    );
    assert_eq!(issues("\n"), [""; 0]);
    assert_eq!(issues("[\u{a0}]\u{a0}One\n"), ["One|"]);
}

#[test]
fn json_is_read_as_gh_prints_it() {
    let text = r#"[{"number": 7, "title": "One", "body": "Text"}, "Two", {"title": "Old", "state": "CLOSED"}]"#;
    assert_eq!(issues(text), ["One|Text", "Two|"]);
    assert_eq!(parsed(text).unwrap()[0].number, Some(7));
    assert_eq!(issues("{\"title\": \"One\"}\n{\"Title\": \"Two\", \"body\": null}\n"), ["One|", "Two|"]);
    assert_eq!(issues("[]"), [""; 0]);
    let wrapped = format!("```json\n// exported\n{}\n```\n", text.replace('7', "7.0"));
    assert_eq!(parsed(&wrapped), parsed(text));
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause() {
    for (text, cause) in [
        ("[{\"title\": \"One\"},]", "not valid JSON"),
        ("[\"One\", {\"name\": \"Two\"}]", "issue 2 has no title"),
        (r#"[{"title": "One", "title": "Two"}]"#, "`title` comes a second time"),
        (r#"[{"title": "One", "state": "Done"}]"#, r#"issue 1 has the state "done""#),
        (r#"["One\u0000"]"#, "NUL"),
        ("# To do\n\n| Title | Size |\n|---|---|\n| One | 1 |\n", "a table"),
        ("Open:\n\nTitle | Size\n:-- | --:\nOne | 1\n", "a table"),
        ("O\0n\0e\0", "UTF-8"),
        ("\u{1b}[32m- One\n- Two", "colour codes"),
        (&"One\n".repeat(1001), "at most 1000"),
    ] {
        assert!(parsed(text).unwrap_err().contains(cause), "{text}");
    }
}

#[test]
fn a_change_to_a_unit_test_or_a_doctest_is_told_from_one_to_the_code() {
    const OLD: &str = "/// Doubles.\n/// ```\n/// assert_eq!(twice(2), 4);\n/// ```\nfn twice(n: u8) -> u8 {\n    n + 3\n}\n\n\
        #[test]\nfn works() {\n    if true {\n    }\n    assert_eq!(twice(1), 2);\n}\n\n#[cfg(test)]\nmod more;\n\nfn last() {}\n";
    for (from, to, is_test) in [
        ("n + 3", "let m = n;\n    m * 2", false),
        ("Doubles.", "Doubles it.", false),
        ("fn last() {}", "fn last() -> u8 { 1 }", false),
        ("(1), 2", "(1), 4", true),
        ("(2), 4", "(2), 5", true),
        ("/// ```\n/// assert", "/// ```ignore\n/// assert", true),
        ("#[test]", "#[ignore]\n#[test]", true),
        ("#[test]\n", "", true),
        ("#[cfg(test)]\nmod more;\n", "", true),
        (OLD, "", true),
    ] {
        let new = OLD.replace(from, to);
        let diff = similar::TextDiff::from_lines(OLD, &new);
        let patch =
            format!("diff --git a/a.rs b/a.rs\n{}", diff.unified_diff().context_radius(1).header("a/a.rs", "b/a.rs"));
        assert_eq!(changed_tests(&patch, |_| new.clone()).len(), usize::from(is_test), "{patch}");
    }
}

#[test]
fn each_usual_kind_of_project_has_its_commands() {
    const NODE: (&str, &str) = ("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    const NO_TESTS: (&str, &str) = ("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\""}}"#);
    for (files, setup, check) in [
        (&[("Cargo.toml", ""), NODE][..], "cargo fetch", "cargo test"),
        (&[("go.mod", "")], "go mod download", "go test ./..."),
        (&[NODE], "npm install", "npm test"),
        (&[NODE, ("package-lock.json", "")], "npm ci", "npm test"),
        (&[NODE, ("pnpm-lock.yaml", "")], "pnpm install", "pnpm test"),
        (
            &[NO_TESTS, ("pyproject.toml", "[project]"), ("requirements-dev.txt", "")],
            "-r requirements-dev.txt -e",
            "pytest",
        ),
        (&[("pyproject.toml", ""), ("uv.lock", "")], "uv sync", ".venv/bin/python"),
        (&[("Makefile", "test:\n\ttrue\n")], "", "make test"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(dir.path().join(name), text).unwrap());
        let found = usual_commands(dir.path()).unwrap();
        assert!(found.0.contains(setup) && found.1.contains(check), "{files:?}: {found:?}");
    }
    assert_eq!(usual_commands(tempfile::tempdir().unwrap().path()), None);
}

#[test]
fn a_copy_has_its_own_name_and_every_file_that_it_names() {
    for chart in super::ALL {
        assert_eq!(chart.runnable().chart().id, chart.name);
        let files = chart.copy("mine");
        let has = |path: &str| files.iter().any(|(file, _)| file == path);
        let program = &files[0].1;
        assert!(program.contains("id: \"mine\","));
        assert!(program.split("include \"").skip(1).all(|rest| has(rest.split('"').next().unwrap())), "{}", chart.name);
        let mut modules = program.split("use crate::").skip(1).map(|rest| rest.split("::").next().unwrap());
        assert!(modules.all(|module| has(&format!("src/bin/mine/{module}.rs"))), "{}", chart.name);
    }
}
