//! What follows a tool's name and narrows it, as in `Edit(docs/**)` and `Bash(git diff *)`.
//!
//! A rule becomes a regular expression that means the same in Rust and in JavaScript.

/// Splits a tool as it was written into its name and its rule. `Bash(*)` has no rule.
pub(in crate::agents) fn split(written: &str) -> Result<(&str, Option<&str>), String> {
    let Some((name, rest)) = written.split_once('(') else { return Ok((written.trim(), None)) };
    match rest.trim_end().strip_suffix(')').map(str::trim) {
        None => Err("its rule has no closing `)`".into()),
        Some("") => Err("its rule is empty; write one, or remove the parentheses".into()),
        Some(rule) => Ok((name.trim(), Some(rule).filter(|rule| *rule != "*"))),
    }
}

/// The name alone.
pub(in crate::agents) fn tool_of(written: &str) -> &str {
    written.split_once('(').map_or(written, |(name, _)| name).trim()
}

/// A path for a rule of Claude Code's. These characters have a meaning there, and `?` matches them too.
pub(in crate::agents) fn literal_path(path: &std::path::Path) -> String {
    path.to_string_lossy().replace(['[', ']', '(', ')', '\\'], "?")
}

/// Why a tool that is neither a shell nor works on one file cannot have a rule.
pub(in crate::agents) fn unenforceable(tool: &str) -> String {
    format!("`{tool}` cannot be held to a rule; write `{tool}` to allow all of it, or leave it out")
}

/// The names in a path rule, which starts at the working directory with or without a `./` or a `/`.
pub(in crate::agents) fn names(rule: &str) -> impl Iterator<Item = &str> {
    rule.split('/').filter(|name| !matches!(*name, "" | "."))
}

/// Matches the paths, relative to the working directory, that `rule` allows.
pub(super) fn paths(rule: &str) -> Result<String, String> {
    if rule.starts_with("//") || rule.starts_with('~') || rule.split('/').any(|name| name == "..") {
        return Err("file tools stay in the working directory; write the path from there, as in `docs/**`".into());
    }
    if rule.contains(['[', '{', '!', '\\', ',']) {
        return Err("a path rule is one path with `*`, `?` and `**`; list the tool again for each other path".into());
    }
    let names: Vec<_> = names(rule).collect();
    let pattern: String = names
        .iter()
        .map(|name| match *name {
            "**" => "(?:[^/]+/)*".into(),
            _ => regex::escape(name).replace(r"\*", "[^/]*").replace(r"\?", "[^/]") + "/",
        })
        .collect();
    let is_folder = rule.ends_with('/') || names.last().is_none_or(|name| !name.contains(['*', '?']));
    // The path is matched with a `/` after it.
    Ok(format!("^{pattern}{}", if is_folder { "" } else { "$" }))
}

/// Matches the commands that `rule` allows. A last ` *` or `:*` stands for any further arguments.
pub(in crate::agents) fn commands(rule: &str) -> String {
    let start = rule.strip_suffix(" *").or(rule.strip_suffix(":*"));
    let pattern = regex::escape(start.unwrap_or(rule)).replace(r"\*", ".*");
    format!("^{pattern}{}$", if start.is_some() { "(?: .*)?" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;
    use regex::Regex;

    #[test]
    fn a_path_rule_starts_at_the_working_directory() {
        let files = ["a.md", "docs/a.md", "docs/deep/a.rs", "docs2/a.md", "src/docs/a.md"];
        for (rules, allowed) in [
            (&["docs/**", "./docs/**", "/docs/**", "docs", "docs/"][..], &files[1..3]),
            (&["*.md", "a.md", "?.md"], &files[..1]),
            (&["docs/*"], &files[1..2]),
            (&["**/*.rs", "docs/**/a.rs"], &files[2..3]),
            (&["**", "./**", "."], &files),
            (&["a+md", "doc"], &[]),
        ] {
            for rule in rules {
                let pattern = Regex::new(&paths(rule).unwrap()).unwrap();
                let matched: Vec<_> = files.into_iter().filter(|file| pattern.is_match(&format!("{file}/"))).collect();
                assert_eq!(matched, allowed, "{rule}");
            }
        }
    }

    #[test]
    fn a_command_rule_ends_at_a_word() {
        for rule in ["git diff *", "git diff:*"] {
            let pattern = Regex::new(&commands(rule)).unwrap();
            let matched = ["git diff", "git diff a b", "git difftool", "x git diff"].map(|it| pattern.is_match(it));
            assert_eq!(matched, [true, true, false, false], "{rule}");
        }
    }
}
