//! Finds the variables that hold the store's credentials, so that steps do not inherit them.

use super::environment::Environment;
use super::settings::{Parameters, Server, Settings};
use crate::variables::{BUCKET_PREFIX, STORE_VARIABLE};

/// Those of the `AWS_*` variables that prove who is asking.
const AWS_KEYS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

/// Two servers do not have the same password of this length by chance, as they may have `postgres`.
const UNIQUE_PASSWORD_BYTES: usize = 12;

/// Whether the bucket is set up by `HYPERCHART_AWS_*`, which leaves the keys in `AWS_*` to steps.
pub(super) fn has_own_bucket_settings(environment: &Environment) -> bool {
    environment.iter().any(|(name, _)| name.starts_with(BUCKET_PREFIX))
}

/// The variables, other than Hyperchart's own, with which a step could act as the store does.
///
/// One that has another password, or names another database, is there for the steps.
pub(super) fn variables_of(settings: &Settings, environment: &Environment) -> Vec<String> {
    let uses_aws_keys = settings.artifacts.is_some() && !has_own_bucket_settings(environment);
    let is_credential = |&(name, value): &(&str, &str)| match name {
        STORE_VARIABLE => false,
        "PGPASSWORD" => settings.servers.iter().any(|server| server.config.get_password() == Some(value.as_bytes())),
        name if AWS_KEYS.contains(&name) => uses_aws_keys,
        _ => settings.servers.iter().any(|server| logs_in_to(server, value)),
    };
    environment.iter().filter(is_credential).map(|(name, _)| name.to_owned()).collect()
}

/// Whether `url` has the server's password and database. Other programs have schemes and settings of their own.
fn logs_in_to(server: &Server, url: &str) -> bool {
    let Some(Ok(mut theirs)) = url.trim().split_once("://").map(|(_, rest)| Parameters::from_url(rest)) else {
        return false;
    };
    let Some(password) = theirs.take("password") else { return false };
    let dbname = theirs.take_text("dbname").or(theirs.take_text("user"));
    // A hosted database has several names, such as one for its pooler.
    let is_same_server =
        password.bytes.len() >= UNIQUE_PASSWORD_BYTES || theirs.take_list("host").contains(&server.host);
    is_same_server
        && server.config.get_password() == Some(&password.bytes)
        && server.config.get_dbname() == dbname.as_deref()
}
