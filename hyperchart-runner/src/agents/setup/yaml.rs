//! The part of YAML in which definitions write their hooks and MCP servers: maps, lists and text.

use hyperchart::Value;

/// Nothing that is read here is nested half as deep.
const MOST_DEPTH: usize = 16;

/// The value that starts as `rest` of a key's line, and goes on in the lines `below` that.
pub(super) fn parse(rest: &str, below: &[&str]) -> Result<Value, String> {
    value(rest, below, MOST_DEPTH)
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

fn value(rest: &str, below: &[&str], depth: usize) -> Result<Value, String> {
    let depth = depth.checked_sub(1).ok_or("it is nested too deeply")?;
    let rest = if rest.trim_start().starts_with('#') { "" } else { rest.trim() };
    if rest.starts_with(['|', '>']) {
        let margin = below.iter().filter(|line| !line.trim().is_empty()).map(|line| indent(line)).min().unwrap_or(0);
        let lines: Vec<_> = below.iter().map(|line| line.get(margin..).unwrap_or_default()).collect();
        return Ok(lines.join(if rest.starts_with('|') { "\n" } else { " " }).into());
    }
    let is_content = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    if !rest.is_empty() {
        let lines = [rest].into_iter().chain(below.iter().filter(|line| is_content(line)).map(|line| line.trim()));
        return scalar(&lines.collect::<Vec<_>>().join(" "));
    }
    let Some(first) = below.iter().find(|line| is_content(line)) else { return Ok(Value::Null) };
    let is_item = |line: &str| line.trim() == "-" || line.trim_start().starts_with("- ");
    let (margin, is_list) = (indent(first), is_item(first));
    // A list may start in the column of its key.
    let is_start = |line: &str| is_content(line) && indent(line) <= margin && is_item(line) == is_list;
    let starts: Vec<_> = (0..below.len()).filter(|&at| is_start(below[at])).chain([below.len()]).collect();
    let entries = starts.windows(2).map(|ends| (below[ends[0]].trim_start(), &below[ends[0] + 1..ends[1]]));
    if is_list {
        let item = |(head, inner): (&str, &[&str])| match &head[1..] {
            rest if key_and_rest(rest.trim()).is_some() => {
                let first = format!("{}{rest}", " ".repeat(margin + 1));
                value("", &[&[first.as_str()], inner].concat(), depth)
            }
            rest => value(rest, inner, depth),
        };
        return entries.map(item).collect();
    }
    let entry = |(head, inner): (&str, &[&str])| {
        let (key, rest) = key_and_rest(head).ok_or_else(|| format!("`{head}` is no `key: value`"))?;
        Ok((key.to_owned(), value(rest, inner, depth)?))
    };
    entries.map(entry).collect::<Result<Vec<_>, String>>().map(Value::object)
}

fn key_and_rest(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = line.split_once(": ").or_else(|| Some((line.strip_suffix(':')?, "")))?;
    let key = ['"', '\''].iter().find_map(|quote| key.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(key);
    key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c)).then_some((key, rest))
}

fn scalar(text: &str) -> Result<Value, String> {
    let uncommented = text.rsplit_once(" #").map_or(text, |(value, _)| value.trim_end());
    if let Some(json) = [text, uncommented].iter().find_map(|text| text.parse().ok()) {
        return Ok(json);
    }
    let between = |open: char, close: char| {
        [text, uncommented].into_iter().find_map(|it| it.strip_prefix(open)?.strip_suffix(close))
    };
    match (between('\'', '\''), between('[', ']')) {
        (Some(quoted), _) => Ok(quoted.replace("''", "'").into()),
        (_, Some(items)) if !items.contains(['[', '{']) => items.split(',').map(|item| scalar(item.trim())).collect(),
        _ if text.starts_with(['{', '[', '"', '\'']) => {
            Err(format!("`{text}` is not understood; write it as JSON, or one key to a line"))
        }
        _ => Ok(text.split_once(" #").map_or(text, |(value, _)| value).into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maps_lists_and_each_kind_of_text_are_read() {
        let text = "  Pre:\n  - matcher: \"A|B\" # why\n    hooks:\n      - type: command\n        command: |\n          a: b\n           \
                    # c\n      - 'it''s'\n  args: [a, \"b\"]\n  n: 3";
        let json = r#"{"Pre":[{"matcher":"A|B","hooks":[{"type":"command","command":"a: b\n # c"},"it's"]}],"args":["a","b"],"n":3}"#;
        assert_eq!(parse("", &text.lines().collect::<Vec<_>>()).unwrap(), json.parse::<Value>().unwrap());
        assert!(parse("{a: b}", &[]).is_err());
    }
}
