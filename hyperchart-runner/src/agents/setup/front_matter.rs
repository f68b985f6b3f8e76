//! The front matter of an agent definition.
//!
//! It looks like YAML, but the files that people have are often not: a description may hold a bare colon
//! or run on for lines. So each line is split at its first colon, and only the few nested values are read as YAML.

use hyperchart::Value;

/// Each key as it was written, and the text after it: the rest of its line, and the indented lines and list
/// items below it.
#[derive(Default)]
pub(super) struct FrontMatter<'a>(Vec<(&'a str, Vec<&'a str>)>);

/// Equal for `disallowedTools`, `disallowed_tools` and `Disallowed-Tools`.
pub(super) fn folded(key: &str) -> String {
    key.replace(['-', '_'], "").to_lowercase()
}

/// Splits a file into its front matter and its body, whose lines then end in LF.
pub(super) fn split(file: &str) -> Result<(FrontMatter<'_>, String), &'static str> {
    let (mut lines, mut fields) = (file.trim_start().lines().peekable(), FrontMatter::default());
    let mut margin = None;
    if lines.next_if(|line| line.trim_end() == "---").is_some() {
        loop {
            let line = lines.next().ok_or("its front matter has no closing `---` line")?.trim_end();
            let text = line.trim_start();
            if text.starts_with('#') || text.is_empty() {
                continue;
            }
            // A file that was pasted from a page may be indented throughout.
            let indent = line.len() - text.len();
            let is_indented = indent > *margin.get_or_insert(indent);
            match fields.0.last_mut() {
                _ if text == "---" && !is_indented => break,
                Some((_, value)) if is_indented || text.starts_with(['-', ']']) => value.push(line),
                _ => {
                    let (key, value) = text.split_once(':').unwrap_or((text, ""));
                    fields.0.push((unquoted(key), vec![value.trim_start()]));
                }
            }
        }
    }
    Ok((fields, lines.collect::<Vec<_>>().join("\n").trim().to_owned()))
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

impl FrontMatter<'_> {
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| *key)
    }

    fn written(&self, key: &str) -> &[&str] {
        self.0.iter().rfind(|(written, _)| folded(written) == folded(key)).map_or(&[], |(_, lines)| lines)
    }

    /// A value with maps and lists inside it; null if there is none.
    pub fn nested(&self, key: &str) -> Result<Value, String> {
        self.written(key).split_first().map_or(Ok(Value::Null), |(rest, below)| super::yaml::parse(rest, below))
    }

    /// The lines of a value, without comments or the mark of a block.
    fn lines(&self, key: &str) -> Vec<&str> {
        let lines = self.written(key).iter();
        let lines = lines.map(|line| line.split_once(" #").map_or(*line, |(value, _)| value).trim());
        lines.filter(|line| !line.starts_with('#') && !matches!(*line, "" | "|" | "|-" | ">" | ">-")).collect()
    }

    pub fn text(&self, key: &str) -> Option<String> {
        let text = self.lines(key).join(" ");
        Some(unquoted(&text).to_owned()).filter(|text| !matches!(&**text, "" | "null" | "~"))
    }

    /// `a, b`, `[a, b]`, or a line `- a` for each item. A comma in parentheses does not split.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        self.text(key)?;
        let lines = self.lines(key).into_iter().map(|line| line.strip_prefix('-').unwrap_or(line));
        let (text, mut depth) = (lines.collect::<Vec<_>>().join(","), 0);
        let items = text.split(|c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0 && (c.is_whitespace() || matches!(c, ',' | '[' | ']' | '"' | '\''))
        });
        Some(items.filter(|item| !item.is_empty()).map(String::from).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_writing_a_list_gives_the_same_items() {
        for written in [
            "tools: Read, Bash(git diff, git log)",
            "tools: [Read, \"Bash(git diff, git log)\"]  # few",
            "tools: Read,\u{a0}Bash(git diff, git log)",
            "tools: Read,\tBash(git diff, git log)",
            "tools:\n  -\tRead\n  -\u{a0}Bash(git diff, git log)",
            "tools: 'Read, Bash(git diff, git log)'",
            "tools:\n  - Read\n  # a comment\n  - 'Bash(git diff, git log)'",
            "tools:\n- Read\n- Bash(git diff, git log)",
            "tools: [\n  Read,\n  Bash(git diff, git log)\n]",
        ] {
            let file = format!("---\n{written}\nhooks:\n  model: nested\n---\nBody");
            let (fields, body) = split(&file).unwrap();
            assert_eq!(fields.list("tools").unwrap(), ["Read", "Bash(git diff, git log)"], "{written}");
            assert_eq!((fields.text("model"), &*body), (None, "Body"));
        }
    }

    #[test]
    fn an_empty_list_differs_from_none() {
        let (fields, _) = split("---\na: []\nb:\n---").unwrap();
        assert_eq!((fields.list("a"), fields.list("b"), fields.list("c")), (Some(Vec::new()), None, None));
    }
}
