//! The front matter of an agent definition.
//!
//! It looks like YAML, but the files that people have are often not: a description may hold a bare colon
//! or run on for lines. So each line is split at its first colon, and only text and lists are understood.

use std::collections::HashMap;

/// The text after each key: the rest of its line, and the indented lines and list items below it.
#[derive(Default)]
pub(super) struct FrontMatter<'a>(HashMap<&'a str, Vec<&'a str>>);

/// Splits a file into its front matter and its body, whose lines then end in LF.
pub(super) fn split(file: &str) -> Result<(FrontMatter<'_>, String), &'static str> {
    let (mut lines, mut fields, mut key) = (file.trim_start().lines().peekable(), FrontMatter::default(), "");
    if lines.next_if(|line| line.trim_end() == "---").is_some() {
        loop {
            match lines.next().ok_or("its front matter has no closing `---` line")?.trim_end() {
                "---" => break,
                line if line.trim_start().starts_with('#') || line.is_empty() => {}
                line if line.starts_with([' ', '\t', '-', ']']) && !key.is_empty() => {
                    fields.0.entry(key).or_default().push(line.trim_start());
                }
                line => {
                    let (name, value) = line.split_once(':').unwrap_or((line, ""));
                    key = unquoted(name);
                    fields.0.insert(key, vec![value.trim_start()]);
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
    /// The lines of a value, without comments or the mark of a block.
    fn lines(&self, key: &str) -> Vec<&str> {
        let lines = self.0.get(key).into_iter().flatten();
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
        let lines = self.lines(key).into_iter().map(|line| line.strip_prefix("- ").unwrap_or(line));
        let (text, mut depth) = (lines.collect::<Vec<_>>().join(","), 0);
        let items = text.split(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0 && matches!(c, ',' | ' ' | '[' | ']' | '"' | '\'')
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
