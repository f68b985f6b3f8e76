//! Keeps the keys in this process's environment out of what a run stores about its agents and scripts.

use hyperchart::Value;
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

/// A variable whose name ends like this is taken to hold a secret.
const ENDINGS: [&str; 11] = [
    "KEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "CREDENTIALS",
    "_PAT",
    "_CUSTOM_HEADERS",
    "OTLP_HEADERS",
    "OTLP_TRACES_HEADERS",
    "HYPERCHART_STORE",
];

/// So is one with any of these inside its name, such as `AWS_BEARER_TOKEN_BEDROCK`, if it looks like a key.
const MIDDLES: [&str; 5] = ["API_KEY", "SECRET_KEY", "BEARER_TOKEN", "AUTH_TOKEN", "ACCESS_TOKEN"];

/// Those names also go with settings, which are shorter than this, or are URLs.
const SHORTEST_KEY: usize = 20;

/// A shorter value is a placeholder, or a setting.
const SHORTEST: usize = 8;

/// A shorter secret may well be an ordinary word, so it is hidden from records but does not hinder the work.
const SHORTEST_UNMISTAKABLE: usize = 12;

/// So much of a secret's start gives nothing away.
const HARMLESS_START: usize = 4;

/// Names and values, the longest value first. A value that JSON spells in another way is there in both.
#[derive(Default)]
pub(crate) struct Secrets(Vec<(String, String)>);

impl Secrets {
    /// The secrets of this process, and among the variables that a run has `added` to those.
    pub fn of_run(added: &BTreeMap<String, String>) -> Self {
        let own = std::env::vars_os().flat_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self::among(own.chain(added.clone()))
    }

    fn among(variables: impl Iterator<Item = (String, String)>) -> Self {
        let mut secrets = Vec::new();
        for (name, value) in variables {
            let (name, value) = match url_password(&value) {
                _ if value.len() >= SHORTEST && is_secret(&name, &value) => (name, value),
                Some(password) if password.len() >= SHORTEST_UNMISTAKABLE => (name, password.to_owned()),
                _ => continue,
            };
            let json = serde_json::Value::from(&*value).to_string();
            let escaped = &json[1..json.len() - 1];
            secrets.extend((escaped != value).then(|| (name.clone(), escaped.to_owned())));
            secrets.push((name, value));
        }
        secrets.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        Self(secrets)
    }

    fn unmistakable(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter().filter(|(_, value)| value.len() >= SHORTEST_UNMISTAKABLE)
    }

    /// The variables that an agent's tools should not show.
    pub fn variables(&self) -> Vec<String> {
        BTreeSet::from_iter(self.unmistakable().map(|(name, _)| name.clone())).into_iter().collect()
    }

    /// Whether a variable's value must not be written down.
    pub fn is_confidential(&self, name: &str, value: &str) -> bool {
        is_secret(name, value)
            || self.found_in(value).is_some()
            || url_password(value).is_some()
            || value.to_ascii_lowercase().contains("password=")
    }

    /// The variable whose value is in `text`, if there is one.
    pub fn found_in(&self, text: &str) -> Option<&str> {
        self.unmistakable().find(|(_, value)| text.contains(value)).map(|(name, _)| &**name)
    }

    /// `text` with `[NAME]` for each secret.
    pub fn hide<'a>(&self, text: impl Into<Cow<'a, str>>) -> String {
        let hide = |text: String, (name, value): &(String, String)| {
            if text.contains(value) { text.replace(value, &format!("[{name}]")) } else { text }
        };
        self.0.iter().fold(text.into().into_owned(), hide)
    }

    /// The same, but a short secret that could as well be a word stays.
    pub fn hide_unmistakable(&self, text: String) -> String {
        Self(self.unmistakable().cloned().collect()).hide(text)
    }

    /// Like [`hide`](Self::hide), for every text in `value`.
    pub fn hide_in(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.hide(text.as_str()).into(),
            Value::Array(items) => items.iter().map(|item| self.hide_in(item)).collect(),
            Value::Object(fields) => {
                Value::object(fields.iter().map(|(key, field)| (self.hide(key.as_str()), self.hide_in(field))))
            }
            other => other.clone(),
        }
    }

    /// The same for text that is still arriving, and so may end in the middle of a secret.
    pub fn hide_unfinished(&self, text: &str) -> String {
        let mut text = self.hide(text);
        let starts =
            self.0.iter().flat_map(|(_, value)| (HARMLESS_START..value.len()).flat_map(|end| value.get(..end)));
        let begun = starts.filter(|start| text.ends_with(start)).map(str::len).max();
        text.truncate(text.len() - begun.unwrap_or(0));
        text
    }
}

/// The password of the first URL in `text` that has one.
fn url_password(text: &str) -> Option<&str> {
    text.split("://").skip(1).find_map(|url| {
        let (credentials, _) = url.split(char::is_whitespace).next()?.rsplit_once('@')?;
        let (user, password) = credentials.split_once(':')?;
        // `host:8080/path@x` has a port, and no password.
        let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        (!user.contains('/') && !is_port).then_some(password)
    })
}

fn is_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let looks_like_key = value.len() >= SHORTEST_KEY && !value.contains("://");
    let is_named_so = ENDINGS.iter().any(|ending| name.ends_with(ending))
        || looks_like_key && MIDDLES.iter().any(|middle| name.contains(middle));
    let names_file = || value.starts_with('/') && std::path::Path::new(value).exists();
    is_named_so && name != "HYPERCHART_IDEMPOTENCY_KEY" && !value.is_empty() && !names_file()
}

/// Hides unmistakable secrets in a stream of bytes, wherever the stream is cut.
#[derive(Default)]
pub(crate) struct Mask {
    /// The end of the stream so far, if a secret starts like that.
    held: Vec<u8>,
}

impl Mask {
    /// Takes more of the stream, and gives what can be shown now.
    pub fn pass(&mut self, more: &[u8], secrets: &Secrets) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend_from_slice(more);
        for (name, value) in secrets.unmistakable() {
            let found: Vec<_> = memchr::memmem::find_iter(&bytes, value).collect();
            for at in found.into_iter().rev() {
                bytes.splice(at..at + value.len(), format!("[{name}]").bytes());
            }
        }
        let starts = secrets.unmistakable().flat_map(|(_, value)| (1..value.len()).map(|end| &value.as_bytes()[..end]));
        let begun = starts.filter(|start| bytes.ends_with(start)).map(<[u8]>::len).max();
        self.held = bytes.split_off(bytes.len() - begun.unwrap_or(0));
        bytes
    }

    /// What was still held back when the stream ended.
    pub fn rest(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_hidden_whole_or_begun_and_other_variables_are_not() {
        let variables = [("A_API_KEY", "sk-0123456789ab"), ("DB_PASSWORD", "postgres"), ("USER", "somebody-else")];
        let secrets = among(&variables);
        assert_eq!(secrets.hide("sk-0123456789ab postgres somebody-else"), "[A_API_KEY] [DB_PASSWORD] somebody-else");
        assert_eq!(secrets.hide_unfinished("it is sk-012345"), "it is ");
        assert_eq!((secrets.found_in("use postgres"), secrets.found_in("sk-0123456789ab")), (None, Some("A_API_KEY")));
    }

    fn among(variables: &[(&str, &str)]) -> Secrets {
        Secrets::among(variables.iter().map(|&(name, value)| (name.into(), value.into())))
    }

    #[test]
    fn a_key_is_known_by_the_middle_of_its_name_and_in_json() {
        let secrets = among(&[
            ("AWS_BEARER_TOKEN_BEDROCK", "ABSK0123456789abcdefghij"),
            ("ACCESS_TOKEN_URL", "https://example.com/oauth"),
            ("PRIVATE_KEY", "first \"line\"\nsecond"),
        ]);
        assert_eq!(secrets.variables(), ["AWS_BEARER_TOKEN_BEDROCK", "PRIVATE_KEY"]);
        assert_eq!(secrets.hide(r#"{"text":"first \"line\"\nsecond"}"#), r#"{"text":"[PRIVATE_KEY]"}"#);
    }

    #[test]
    fn a_stream_is_masked_however_it_is_cut_up() {
        let secrets = among(&[("A_KEY", "sk-0123456789ab"), ("DB_PASSWORD", "postgres")]);
        for size in 1..60 {
            let (mut mask, stream) = (Mask::default(), b"\xff sk-sk-0123456789absk-0123456789ab postgres sk-01");
            let mut shown: Vec<_> = stream.chunks(size).flat_map(|more| mask.pass(more, &secrets)).collect();
            shown.extend(mask.rest());
            assert_eq!(shown, b"\xff sk-[A_KEY][A_KEY] postgres sk-01", "chunks of {size}");
        }
    }
}
