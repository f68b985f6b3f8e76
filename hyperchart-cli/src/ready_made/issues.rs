//! Reads a list of issues as people write one: in JSON, as a Markdown list, under headings, or one to a line.

use hyperchart::Context;
use hyperchart::serde_json::{self, Value};

const MOST_ISSUES: usize = 1_000;

/// Files that would be misread as one issue to a line.
const OTHER_FORMATS: [&str; 8] = ["csv", "tsv", "yaml", "yml", "toml", "xml", "html", "rtf"];

#[hyperchart::data]
#[derive(PartialEq)]
pub struct Issue {
    /// Its number in the tracker, if it has one.
    pub number: Option<u64>,
    pub title: String,
    pub body: String,
}

/// The text of the file at `path`.
pub async fn read_issues(path: String, cx: Context) -> Result<String, String> {
    let path = cx.work_dir().join(path);
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if OTHER_FORMATS.contains(&extension.as_str()) {
        return Err(format!(
            "{} is {extension}; give the issues in Markdown, in JSON or one to a line",
            path.display()
        ));
    }
    hyperchart_runner::read_text(path).map_err(|error| error.to_string())
}

/// The open issues in `text`.
pub async fn parse_issues(text: String) -> Result<Vec<Issue>, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    check_plain(&text)?;
    // JSON may come with comments, or in a code fence.
    let is_wrapping = |line: &str| ["//", "```"].iter().any(|mark| line.trim_start().starts_with(mark));
    let json = text.lines().map(|line| if is_wrapping(line) { "" } else { line }).collect::<Vec<_>>().join("\n");
    // A line such as `[ ] fix it` or `[bug] it crashes` starts like JSON too.
    let after_bracket = json.trim().strip_prefix('[').map(str::trim_start);
    let is_list = after_bracket.is_some_and(|rest| rest.starts_with(['{', '"']) || rest == "]");
    match if is_list || json.trim_start().starts_with('{') { from_json(&json)? } else { from_markdown(&text)? } {
        issues if issues.len() > MOST_ISSUES => {
            Err(format!("there are {} issues; give at most {MOST_ISSUES}", issues.len()))
        }
        issues => Ok(issues),
    }
}

fn check_plain(text: &str) -> Result<(), String> {
    if text.contains(['\0', '\u{1b}']) {
        return Err("the issues hold NUL bytes or a terminal's colour codes; save them as plain text in UTF-8".into());
    }
    Ok(())
}

/// A list of issues, or one on each line. Each is its title, or an object such as `gh` prints.
fn from_json(text: &str) -> Result<Vec<Issue>, String> {
    let mut entries = Vec::new();
    for value in serde_json::Deserializer::from_str(text).into_iter() {
        match value.map_err(|error| format!("the issues are not valid JSON: {error}"))? {
            Value::Array(several) => entries.extend(several),
            one => entries.push(one),
        }
    }
    hyperchart_runner::check_unique_keys(text).map_err(|error| format!("in the issues, {error}"))?;
    let mut issues = Vec::new();
    for (position, entry) in (1..).zip(&entries) {
        let field = |names: &[&str]| {
            let mut fields = entry.as_object()?.iter().filter(|(_, value)| !value.is_null());
            fields.find(|(key, _)| names.contains(&key.trim().to_lowercase().as_str())).map(|(_, value)| value)
        };
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
        let title =
            field(&["title"]).or(Some(entry).filter(|entry| entry.is_string())).map(text).filter(|it| !it.is_empty());
        let title =
            title.ok_or_else(|| format!("issue {position} has no title; write [{{\"title\": …, \"body\": …}}, …]"))?;
        // It becomes a commit's subject.
        check_plain(&title)?;
        let number = field(&["number"])
            .and_then(|number| text(number).trim_start_matches('#').trim_end_matches(".0").parse().ok());
        let body = field(&["body", "description"]).map(text).unwrap_or_default();
        match field(&["state"]).map(text).unwrap_or_default().to_lowercase().as_str() {
            // GitLab says `opened`.
            "" | "open" | "opened" => issues.push(Issue { number, title, body }),
            "closed" => {}
            other => return Err(format!("issue {position} has the state {other:?}; make it \"open\" or \"closed\"")),
        }
    }
    Ok(issues)
}

#[derive(Clone, Copy, PartialEq)]
enum Line<'a> {
    /// Its level and its text.
    Heading(usize, &'a str),
    /// Its indentation and its text.
    Item(usize, &'a str),
    /// Text that is not indented.
    Paragraph,
    /// Code, or indented text.
    Detail,
    /// An empty line or a rule.
    Blank,
}

fn classify(line: &str) -> Line<'_> {
    let text = line.trim();
    let indentation = line.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum();
    let (mark, rest) =
        text.split_once(char::is_whitespace).map_or((text, ""), |(mark, rest)| (mark, rest.trim_start()));
    let is_number = mark.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok());
    match mark {
        _ if text.chars().all(|c| "-*_= ".contains(c)) => Line::Blank,
        _ if mark.chars().all(|c| c == '#') && indentation < 4 => {
            Line::Heading(mark.len(), without_closing_marks(rest))
        }
        "-" | "*" | "+" | "•" | "–" => Line::Item(indentation, rest),
        _ if is_number => Line::Item(indentation, rest),
        _ if mark.starts_with("-[") => Line::Item(indentation, &text[1..]),
        _ if indentation > 0 => Line::Detail,
        _ => Line::Paragraph,
    }
}

/// A heading may end in as many `#` as it began with, unlike one about `C#`.
fn without_closing_marks(heading: &str) -> &str {
    heading.trim_end_matches('#').strip_suffix(' ').unwrap_or(heading)
}

/// Note-taking programs begin a file with `key: value` lines between two rules.
fn without_front_matter(text: &str) -> &str {
    let is_field = |line: &str| line.split_once(':').is_some_and(|(key, _)| !key.contains(' '));
    let is_yaml = |line: &str| line.is_empty() || is_field(line) || line.starts_with([' ', '-']);
    match text.trim_start().strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n")) {
        Some((fields, rest)) if fields.lines().next().is_some_and(is_field) && fields.lines().all(is_yaml) => rest,
        _ => text,
    }
}

/// Each line with its kind, without comments.
fn classified(text: &str) -> Vec<(&str, Line<'_>)> {
    let mut lines: Vec<(&str, Line)> = Vec::new();
    let (mut is_in_code, mut is_in_comment) = (false, false);
    for line in text.lines().map(str::trim_end) {
        let is_fence = line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~");
        let is_underline = line.len() > 2 && ['=', '-'].iter().any(|mark| line.chars().all(|c| c == *mark));
        if is_in_comment || !is_in_code && line.trim_start().starts_with("<!--") {
            is_in_comment = !line.contains("-->");
        } else if is_in_code || is_fence {
            is_in_code ^= is_fence;
            lines.push((line, Line::Detail));
        } else if let (true, Some((title, kind @ Line::Paragraph))) = (is_underline, lines.last_mut()) {
            *kind = Line::Heading(if line.starts_with('=') { 1 } else { 2 }, title);
        } else {
            lines.push((line, classify(line)));
        }
    }
    lines
}

fn from_markdown(text: &str) -> Result<Vec<Issue>, String> {
    let lines = classified(without_front_matter(text));
    let kinds = || lines.iter().map(|(_, kind)| *kind);
    let levels: Vec<_> =
        kinds().filter_map(|kind| if let Line::Heading(level, _) = kind { Some(level) } else { None }).collect();
    // A first heading that is above all the others is the title of the file.
    let has_title = levels.len() > 1 && levels[1..].iter().all(|level| *level > levels[0]);
    let section_level = levels.iter().skip(usize::from(has_title)).min().copied();
    let is_section = |kind: &Line| matches!(kind, Line::Heading(level, _) if Some(*level) == section_level);
    let list_depth = kinds().filter_map(|kind| if let Line::Item(depth, _) = kind { Some(depth) } else { None }).min();

    let prose = || lines.iter().filter(|(_, kind)| *kind == Line::Paragraph).map(|(line, _)| *line);
    let has_table = prose().any(|line| line.contains('|') && line.chars().all(|c| "|-: ".contains(c)));
    if has_table && list_depth.is_none() && (levels.is_empty() || prose().all(|line| line.contains('|'))) {
        return Err("the issues are a table; give them as a list, under headings, in JSON or one to a line".into());
    }

    // Headings that only group lists are no issues. A line such as `Urgent:` only introduces its list.
    let mut in_sections = lines.iter().skip_while(|(_, kind)| !is_section(kind));
    let has_prose = in_sections.any(|(line, kind)| *kind == Line::Paragraph && !line.ends_with(':'));
    let is_titled_list = levels.len() == 1 && list_depth.is_some();
    let is_by_heading = section_level.is_some() && !is_titled_list && (has_prose || list_depth.is_none());

    let mut issues: Vec<(&str, Vec<&str>)> = Vec::new();
    let mut is_in_issue = false;
    for &(line, kind) in &lines {
        let title = match kind {
            Line::Heading(_, title) if is_by_heading && is_section(&kind) => Some(title),
            _ if is_by_heading => None,
            // As in Markdown, one more space does not nest an item.
            Line::Item(depth, title) if list_depth.is_some_and(|outermost| depth <= outermost + 1) => Some(title),
            Line::Paragraph if list_depth.is_none() => Some(line),
            Line::Detail if list_depth.is_none() && issues.is_empty() => Some(line),
            _ => None,
        };
        is_in_issue = title.is_some() || is_in_issue && (is_by_heading || !matches!(kind, Line::Heading(..)));
        match (title, issues.last_mut()) {
            (Some(title), _) => issues.push((title, Vec::new())),
            (None, Some((_, body))) if is_in_issue => body.push(line),
            _ => {}
        }
    }
    Ok(issues.into_iter().filter_map(|(title, body)| open_issue(title.trim(), &body)).collect())
}

/// Nothing if it has been ticked or struck out.
fn open_issue(title: &str, body: &[&str]) -> Option<Issue> {
    let (is_ticked, title) = match title.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((mark, rest)) if matches!(mark.trim(), "" | "x" | "X" | "✓" | "✔") => {
            (!mark.trim().is_empty(), rest.trim())
        }
        _ => (false, title),
    };
    let is_done = is_ticked || title.starts_with("~~");
    let body = body.join("\n").trim().to_owned();
    (!is_done && !title.is_empty()).then(|| Issue { number: None, title: title.into(), body })
}
