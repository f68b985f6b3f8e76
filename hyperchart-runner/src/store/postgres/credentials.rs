//! The credentials that a store takes from the environment.

use super::settings::Settings;
use crate::runner::{BUCKET_PREFIX, STORE_VARIABLE};
use crate::store::secrets::split_credentials;
use tokio_postgres::Config;

pub(super) const PASSWORD: &str = "PGPASSWORD";

/// Those of the `AWS_*` variables that prove who is asking.
const AWS_KEYS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

pub(super) type Environment = [(String, String)];

pub(super) fn environment() -> Vec<(String, String)> {
    std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
}

/// The variables that set a bucket up, by their usual names: the store's own if it has any, and else the usual ones.
#[cfg(feature = "s3")]
pub(super) fn bucket_settings(environment: &Environment) -> impl Iterator<Item = (String, &str)> {
    let prefix = if has_own_bucket_settings(environment) { BUCKET_PREFIX } else { "AWS_" };
    environment.iter().filter_map(move |(name, value)| Some((format!("AWS_{}", name.strip_prefix(prefix)?), &**value)))
}

fn has_own_bucket_settings(environment: &Environment) -> bool {
    environment.iter().any(|(name, _)| name.starts_with(BUCKET_PREFIX))
}

/// The variables, other than Hyperchart's own, with which a step could act as the store does.
///
/// One that has another password, or names another database, is there for the steps.
pub(super) fn variables_of(settings: &Settings, environment: &Environment) -> Vec<String> {
    let ours = &settings.config;
    let is_ours = |theirs: &Config| {
        (theirs.get_password(), theirs.get_dbname()) == (ours.get_password(), ours.get_dbname())
            && theirs.get_password().is_some()
            && theirs.get_hosts() == ours.get_hosts()
    };
    let uses_aws_keys = settings.artifacts.is_some() && !has_own_bucket_settings(environment);
    let is_credential = |(name, value): &&(String, String)| match name.as_str() {
        STORE_VARIABLE => false,
        PASSWORD => ours.get_password() == Some(value.as_bytes()),
        name if AWS_KEYS.contains(&name) => uses_aws_keys,
        _ => login_in(value).is_some_and(|theirs| is_ours(&theirs)),
    };
    environment.iter().filter(is_credential).map(|(name, _)| name.clone()).collect()
}

/// The server, database and password in a URL. Other programs have schemes and settings that we would refuse.
fn login_in(url: &str) -> Option<Config> {
    let rest = url.trim().split_once("://")?.1;
    let (login, query) =
        rest.split_at(rest.len() - split_credentials(rest).1.split_once('?').map_or(0, |(_, query)| query.len()));
    let is_needed = |setting: &&str| ["password=", "host=", "dbname="].iter().any(|key| setting.starts_with(key));
    let needed: Vec<_> = query.split('&').filter(is_needed).collect();
    Some(Settings::parse(&format!("postgres://{login}{}", needed.join("&"))).ok()?.config)
}
