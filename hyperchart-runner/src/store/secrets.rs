//! Finds and masks the passwords in a store's URL.

/// Splits what follows `://` into the credentials and the rest. People do not always escape a password.
pub(super) fn split_credentials(url: &str) -> (Option<&str>, &str) {
    let Some(first) = url.find('@') else { return (None, url) };
    // The first `@` is in a setting, as in `HOST/DATABASE?user=a@b` or `HOST?user=a@b`.
    if let Some((address, query)) = url[..first].split_once('?')
        && (address.contains('/') || !address.contains(':'))
        && query.contains('=')
    {
        return (None, url);
    }
    let is_query = |at: &usize| url[*at..].split('@').next().is_some_and(|query| query.contains('='));
    let query = url.match_indices('?').map(|(at, _)| at).filter(|at| *at > first).find(is_query);
    let last = url[..query.unwrap_or(url.len())].rfind('@').unwrap_or(first);
    (Some(&url[..last]), &url[last + 1..])
}

/// A word of a command line, with `***` for each password if it holds a URL.
pub fn without_password(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else { return word.into() };
    let (credentials, rest) = split_credentials(rest);
    let user =
        credentials.map(|both| both.split_once(':').map_or(format!("{both}@"), |(user, _)| format!("{user}:***@")));
    let mask = |part: &str| match part.split_once('=') {
        Some((key, _)) if key.ends_with("password") => {
            format!("{key}=***{}", if part.ends_with('&') { "&" } else { "" })
        }
        _ => part.into(),
    };
    format!("{scheme}://{}{}", user.unwrap_or_default(), rest.split_inclusive('&').map(mask).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::without_password;

    #[test]
    fn passwords_are_masked_however_they_are_written() {
        for (given, shown) in [
            ("postgres://ann:secret@db/runs", "postgres://ann:***@db/runs"),
            ("--store=postgres://ann:s@e/c?r#t@db:5/runs?user=a@b", "--store=postgres://ann:***@db:5/runs?user=a@b"),
            ("postgres://db/runs?password=s@t&user=ann", "postgres://db/runs?password=***&user=ann"),
            ("postgres://ann@db/runs?sslmode=disable", "postgres://ann@db/runs?sslmode=disable"),
            ("postgres://db?password=s@t", "postgres://db?password=***"),
            ("name=value", "name=value"),
        ] {
            assert_eq!(without_password(given), shown);
        }
    }
}
