//! Which variables set a bucket up, and where its credentials come from. Nothing here uses the network.

use super::super::credentials::has_own_bucket_settings;
use super::super::environment::Environment;
use crate::variables::BUCKET_PREFIX;
use object_store::aws::AmazonS3Builder;
use object_store::{Certificate, ClientOptions};
use std::collections::BTreeMap;

/// Each of these chooses a source of credentials. Names are given without their prefix.
const SOURCES: [&str; 6] = [
    "ACCESS_KEY_ID",
    "SECRET_ACCESS_KEY",
    "PROFILE",
    "WEB_IDENTITY_TOKEN_FILE",
    "CONTAINER_CREDENTIALS_RELATIVE_URI",
    "CONTAINER_CREDENTIALS_FULL_URI",
];

/// The starts of the names with which EKS, ECS and EC2 describe the machine's role.
const ROLE: [&str; 7] =
    ["WEB_IDENTITY_", "ROLE_", "ENDPOINT_URL_STS", "CONTAINER_", "EC2_METADATA_", "METADATA_ENDPOINT", "IMDSV1_"];

const REGION: [&str; 2] = ["REGION", "DEFAULT_REGION"];

pub(super) struct BucketSettings {
    /// `AWS_`, or `HYPERCHART_AWS_` if any variable starts so.
    prefix: &'static str,
    /// By name without the prefix.
    values: BTreeMap<String, String>,
}

impl BucketSettings {
    /// The store's own variables replace the usual ones. If they bring no credentials, the machine's role still counts.
    pub fn new(environment: &Environment) -> Self {
        let with_prefix = |prefix| {
            environment.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?.into(), value.into())))
        };
        let prefix = if has_own_bucket_settings(environment) { BUCKET_PREFIX } else { "AWS_" };
        let mut settings = Self { prefix, values: with_prefix(prefix).collect() };
        if !settings.has_any(&SOURCES) {
            let needs_region = !settings.has_any(&REGION);
            for (name, value) in with_prefix("AWS_") {
                if ROLE.iter().any(|start| name.starts_with(start)) || (needs_region && REGION.contains(&name.as_str()))
                {
                    settings.values.entry(name).or_insert(value);
                }
            }
        }
        settings
    }

    fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    fn is_true(&self, name: &str) -> bool {
        let is_true = |value: &String| ["true", "1", "on", "yes", "y"].contains(&value.to_ascii_lowercase().as_str());
        self.values.get(name).is_some_and(is_true)
    }

    /// A client's settings, or why there can be none.
    pub fn builder(&self) -> Result<AmazonS3Builder, String> {
        self.check_credentials()?;
        self.check_encryption()?;
        let mut builder = AmazonS3Builder::new().with_client_options(self.client_options()?);
        for (name, value) in &self.values {
            // AWS's own tools have this name for it.
            let name = if name == "EC2_METADATA_SERVICE_ENDPOINT" { "METADATA_ENDPOINT" } else { name };
            let value = if name == "METADATA_ENDPOINT" { value.trim_end_matches('/') } else { value };
            if let Ok(key) = format!("aws_{}", name.to_ascii_lowercase()).parse() {
                builder = builder.with_config(key, value);
            }
        }
        Ok(builder)
    }

    /// The client would pass over a source that it cannot use, and act as the machine instead.
    fn check_credentials(&self) -> Result<(), String> {
        let prefix = self.prefix;
        let problem = if self.has_any(&["ACCESS_KEY_ID", "SECRET_ACCESS_KEY"]) || self.is_true("SKIP_SIGNATURE") {
            return Ok(());
        } else if self.has("PROFILE") {
            format!(
                "{prefix}PROFILE is set, and profiles are not supported; `aws configure export-credentials` gives its keys"
            )
        } else if self.has("ROLE_ARN") != self.has("WEB_IDENTITY_TOKEN_FILE") {
            format!("{prefix}ROLE_ARN and {prefix}WEB_IDENTITY_TOKEN_FILE are supported only together")
        } else if self.has_any(&["WEB_IDENTITY_TOKEN_FILE", "CONTAINER_CREDENTIALS_RELATIVE_URI"]) {
            return Ok(());
        } else if self.has("CONTAINER_CREDENTIALS_FULL_URI") && !self.has("CONTAINER_AUTHORIZATION_TOKEN_FILE") {
            format!(
                "{prefix}CONTAINER_CREDENTIALS_FULL_URI is supported only with {prefix}CONTAINER_AUTHORIZATION_TOKEN_FILE"
            )
        } else if !self.has_any(&SOURCES) && self.is_true("EC2_METADATA_DISABLED") {
            "there are no credentials, and AWS_EC2_METADATA_DISABLED rules out the machine's role".into()
        } else {
            return Ok(());
        };
        Err(format!("{problem}; {}", self.how_to_give_keys()))
    }

    fn check_encryption(&self) -> Result<(), String> {
        let endpoint = ["ENDPOINT_URL_S3", "ENDPOINT_URL", "ENDPOINT"].iter().find_map(|name| self.values.get(*name));
        if endpoint.is_some_and(|url| url.starts_with("http://")) && !self.is_true("ALLOW_HTTP") {
            return Err(format!("its endpoint is not encrypted; use https://, or set {}ALLOW_HTTP=true", self.prefix));
        }
        Ok(())
    }

    fn client_options(&self) -> Result<ClientOptions, String> {
        let Some(path) = self.values.get("CA_BUNDLE") else { return Ok(ClientOptions::new()) };
        let unreadable =
            |error: &dyn std::error::Error| format!("cannot read {path}, the {}CA_BUNDLE: {error}", self.prefix);
        let bundle = std::fs::read(path).map_err(|error| unreadable(&error))?;
        let authorities = Certificate::from_pem_bundle(&bundle).map_err(|error| unreadable(&error))?;
        Ok(authorities.into_iter().fold(ClientOptions::new(), ClientOptions::with_root_certificate))
    }

    fn how_to_give_keys(&self) -> String {
        format!("set {0}ACCESS_KEY_ID and {0}SECRET_ACCESS_KEY", self.prefix)
    }

    /// What to add to a failure if no variable chose the credentials, since the user may have meant others.
    pub fn remark(&self) -> Option<String> {
        if self.has_any(&SOURCES) {
            return None;
        }
        let unused = match self.prefix {
            BUCKET_PREFIX => "with a HYPERCHART_AWS_ variable set, the keys and the profile in AWS_* are left to steps",
            _ => "the files in ~/.aws are not read",
        };
        Some(format!("the EC2 instance's role was tried; {unused}, so to use keys, {}", self.how_to_give_keys()))
    }
}

/// These build no client, since the addresses of ECS's and EC2's services are real.
#[cfg(test)]
mod tests {
    use super::*;

    /// The value that the client would have for `key`, with variables given as `NAME=VALUE` words.
    fn setting(variables: &str, key: &str) -> Result<Option<String>, String> {
        let variables: Vec<_> = variables.split(' ').filter_map(|variable| variable.split_once('=')).collect();
        let builder = BucketSettings::new(&Environment::of(&variables)).builder()?;
        Ok(builder.get_config_value(&key.parse().unwrap()))
    }

    #[test]
    fn the_stores_own_variables_keep_the_role_and_leave_keys_to_steps() {
        let ecs = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=/task AWS_REGION=theirs AWS_PROFILE=theirs";
        let eks = "AWS_ROLE_ARN=role AWS_WEB_IDENTITY_TOKEN_FILE=token AWS_ACCESS_KEY_ID=theirs AWS_ENDPOINT=theirs";
        for (usual, own, key, wanted) in [
            (ecs, "REGION=ours", "container_credentials_relative_uri", Some("/task")),
            (ecs, "DEFAULT_REGION=ours", "region", Some("ours")),
            (ecs, "ENDPOINT=ours", "region", Some("theirs")),
            (ecs, "ACCESS_KEY_ID=ours", "container_credentials_relative_uri", None),
            (eks, "REGION=ours", "web_identity_token_file", Some("token")),
            (eks, "ROLE_ARN=ours", "role_arn", Some("ours")),
            (eks, "REGION=ours", "access_key_id", None),
            (eks, "REGION=ours", "endpoint", None),
        ] {
            let found = setting(&format!("{usual} HYPERCHART_AWS_{own}"), key).unwrap();
            assert_eq!(found.as_deref(), wanted, "{key} with {own}");
        }
    }

    #[test]
    fn a_source_that_would_be_passed_over_is_named() {
        for (variables, named) in [
            ("AWS_PROFILE=work", "AWS_PROFILE is set"),
            (
                "HYPERCHART_AWS_PROFILE=work AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=/task",
                "HYPERCHART_AWS_PROFILE is set",
            ),
            ("AWS_ROLE_ARN=role", "AWS_WEB_IDENTITY_TOKEN_FILE"),
            ("AWS_CONTAINER_CREDENTIALS_FULL_URI=uri AWS_CONTAINER_AUTHORIZATION_TOKEN=token", "TOKEN_FILE"),
            (
                "AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=id HYPERCHART_AWS_REGION=r",
                "set HYPERCHART_AWS_ACCESS",
            ),
        ] {
            let refusal = setting(variables, "region").unwrap_err();
            assert!(refusal.contains(named), "{refusal}");
        }
        // As with AWS's own tools, keys come before a profile.
        assert_eq!(setting("AWS_PROFILE=work AWS_ACCESS_KEY_ID=id", "access_key_id"), Ok(Some("id".into())));
    }
}
