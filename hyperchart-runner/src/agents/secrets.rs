//! Keeps the keys in this process's environment out of what a run stores about its agents.

use std::borrow::Cow;

/// A variable whose name ends like this is taken to hold a secret.
const ENDINGS: [&str; 7] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIALS", "HYPERCHART_STORE"];

/// A shorter value is a placeholder, or a setting.
const SHORTEST: usize = 8;

/// A shorter secret may well be an ordinary word, so it is hidden from records but does not hinder the work.
const SHORTEST_UNMISTAKABLE: usize = 12;

/// So much of a secret's start gives nothing away.
const HARMLESS_START: usize = 4;

/// Names and values, the longest value first.
#[derive(Default)]
pub(super) struct Secrets(Vec<(String, String)>);

impl Secrets {
    pub fn from_environment() -> Self {
        let variables =
            std::env::vars_os().flat_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self::among(variables)
    }

    fn among(variables: impl Iterator<Item = (String, String)>) -> Self {
        let is_secret = |(name, value): &(String, String)| {
            let is_named_so = ENDINGS.iter().any(|ending| name.to_ascii_uppercase().ends_with(ending));
            is_named_so && name != "HYPERCHART_IDEMPOTENCY_KEY" && value.len() >= SHORTEST && !names_file(value)
        };
        let mut secrets: Vec<_> = variables.filter(is_secret).collect();
        secrets.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
        Self(secrets)
    }

    fn unmistakable(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter().filter(|(_, value)| value.len() >= SHORTEST_UNMISTAKABLE)
    }

    /// The variables that an agent's tools should not show.
    pub fn variables(&self) -> Vec<String> {
        self.unmistakable().map(|(name, _)| name.clone()).collect()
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

fn names_file(value: &str) -> bool {
    value.starts_with('/') && std::path::Path::new(value).exists()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_hidden_whole_or_begun_and_other_variables_are_not() {
        let variables = [("A_API_KEY", "sk-0123456789ab"), ("DB_PASSWORD", "postgres"), ("USER", "somebody-else")];
        let secrets = Secrets::among(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        assert_eq!(secrets.hide("sk-0123456789ab postgres somebody-else"), "[A_API_KEY] [DB_PASSWORD] somebody-else");
        assert_eq!(secrets.hide_unfinished("it is sk-012345"), "it is ");
        assert_eq!((secrets.found_in("use postgres"), secrets.found_in("sk-0123456789ab")), (None, Some("A_API_KEY")));
    }
}
