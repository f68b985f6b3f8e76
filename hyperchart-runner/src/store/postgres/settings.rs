//! What a store's URL says.

use super::credentials::{self, Environment};
use super::tls::{Mode, Tls};
use crate::store::secrets::split_credentials;
use crate::store::{StoreError, Stored};
use percent_encoding::percent_decode_str;
use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;
use tokio_postgres::Config;
use tokio_postgres::config::Host;

/// Another worker has the run within 15 seconds.
const LEASE: Duration = Duration::from_secs(14);

const NETWORK_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Settings {
    pub config: Config,
    pub tls: Tls,
    pub lease: Duration,
    pub schema: String,
    /// Where new pinned files go, if not into the database.
    pub artifacts: Option<String>,
    /// The variables that no step inherits.
    pub credential_variables: Vec<String>,
}

pub(super) fn invalid(problem: impl Into<String>) -> StoreError {
    StoreError::BadUrl(problem.into())
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Settings {
    /// What `url` says, with the password from the environment if it has none.
    pub fn new(url: &str, environment: &Environment) -> Stored<Self> {
        let mut settings = Self::parse(url)?;
        let password = environment.iter().find(|(name, value)| name == credentials::PASSWORD && !value.is_empty());
        if let (None, Some((_, password))) = (settings.config.get_password().filter(|own| !own.is_empty()), password) {
            settings.config.password(password);
        }
        Ok(Self { credential_variables: credentials::variables_of(&settings, environment), ..settings })
    }

    pub fn parse(url: &str) -> Stored<Self> {
        let rest = ["postgres://", "postgresql://"].iter().find_map(|scheme| url.strip_prefix(scheme));
        let rest = rest.ok_or_else(|| invalid("expected postgres://USER:PASSWORD@HOST/DATABASE, or `files`"))?;
        let (credentials, rest) = split_credentials(rest);
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (mut tls, mut mode, mut lease, mut schema, mut artifacts) =
            (Tls::default(), None, LEASE, "hyperchart".to_owned(), None);
        let mut passed_on = Vec::new();
        for setting in query.split('&').filter(|setting| !setting.is_empty()) {
            let (key, value) = setting.split_once('=').ok_or_else(|| invalid("each setting after `?` needs `=`"))?;
            match (key, decoded(value)) {
                ("sslmode", name) => mode = Some(Mode::named(&name)?),
                ("sslrootcert", path) => tls.roots = Some(path),
                ("sslcert", path) => tls.certificate = Some(path),
                ("sslkey", path) => tls.key = Some(path),
                ("lease", seconds) => lease = lease_of(&seconds)?,
                ("schema", name) => schema = schema_named(name)?,
                ("artifacts", location) => artifacts = Some(location),
                _ => passed_on.push(setting.replace('@', "%40")),
            }
        }
        let parsed = format!("postgres://{place}?{}", passed_on.join("&")).parse::<Config>();
        let mut config = parsed.map_err(|error| invalid(error.source().unwrap_or(&error).to_string()))?;
        if let Some(credentials) = credentials {
            let (user, password) = credentials.split_once(':').unzip();
            config.user(decoded(user.unwrap_or(credentials)));
            password.into_iter().for_each(|text| _ = config.password(percent_decode_str(text).collect::<Vec<_>>()));
        }
        if config.get_hosts().is_empty() {
            return Err(invalid("it names no host"));
        }
        tls.mode =
            mode.unwrap_or(if tls.roots.is_none() && is_local(&config) { Mode::Prefer } else { Mode::VerifyFull });
        config.ssl_mode(tls.mode.negotiation());
        config.application_name(config.get_application_name().unwrap_or("hyperchart").to_owned());
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(NETWORK_PATIENCE / 2));
        config.tcp_user_timeout(config.get_tcp_user_timeout().copied().unwrap_or(NETWORK_PATIENCE));
        config.keepalives_idle(config.get_keepalives_idle().min(NETWORK_PATIENCE));
        Ok(Self { config, tls, lease, schema, artifacts, credential_variables: Vec::new() })
    }
}

fn lease_of(seconds: &str) -> Stored<Duration> {
    let seconds = seconds.parse().ok().filter(|seconds| (2..=3600).contains(seconds));
    seconds.map(Duration::from_secs).ok_or_else(|| invalid("`lease` is a number of seconds from 2 to 3600"))
}

/// The name goes into SQL and names a channel, so it must be plain and short.
fn schema_named(name: String) -> Stored<String> {
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    let fits = is_plain && (1..=63).contains(&name.len());
    fits.then_some(name).ok_or_else(|| invalid("`schema` is up to 63 small letters, digits and underscores"))
}

/// Whether no connection would leave this machine.
fn is_local(config: &Config) -> bool {
    let is_loopback = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_loopback) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_that_leaves_the_machine_is_verified_unless_the_url_says_otherwise() {
        for (place, mode) in [
            ("db.example/runs", Mode::VerifyFull),
            ("localhost,192.0.2.1/runs", Mode::VerifyFull),
            ("localhost/runs?hostaddr=192.0.2.1", Mode::VerifyFull),
            ("localhost/runs?sslrootcert=ca.pem", Mode::VerifyFull),
            ("db.example/runs?sslmode=disable", Mode::Disable),
            ("127.0.0.1:5/runs", Mode::Prefer),
            ("[::1]/runs", Mode::Prefer),
            ("/runs?host=/run/postgresql", Mode::Prefer),
        ] {
            assert_eq!(Settings::parse(&format!("postgres://{place}")).unwrap().tls.mode, mode, "{place}");
        }
    }

    #[test]
    fn a_password_is_read_whether_or_not_it_is_escaped() {
        for written in ["p%40s%2Fs%3F", "p@s/s?"] {
            let config = Settings::parse(&format!("postgres://ann:{written}@localhost/runs?lease=3")).unwrap().config;
            assert_eq!((config.get_password(), config.get_dbname()), (Some(&b"p@s/s?"[..]), Some("runs")));
        }
    }
}
