//! A store's settings: those of libpq, with libpq's meanings, and a few of our own.

mod parameters;
mod password_file;
mod servers;

pub(super) use parameters::Parameters;
pub(super) use servers::Server;

use super::environment::Environment;
use super::tls::TlsSettings;
use crate::store::{StoreError, StoreResult};
use std::path::Path;
use std::time::Duration;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslNegotiation};

/// With this, another worker has the run within 15 seconds.
const DEFAULT_LEASE_SECONDS: u64 = 14;

/// libpq would wait for ever. A worker must notice a dead server, or a dead network, while its lease lasts.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const NETWORK_TIMEOUT: Duration = Duration::from_secs(10);

/// Parameters of libpq that make no difference here. Text is always sent as UTF-8, which the server converts.
const WITHOUT_EFFECT: [&str; 9] = [
    "client_encoding",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "max_protocol_version",
    "replication",
    "sslcompression",
    "sslkeylogfile",
    "sslpassword",
];

/// Parameters of libpq that ask for a check that we cannot make, and what gives the same protection.
const UNSUPPORTED: [(&str, &str); 2] = [
    ("require_auth", "`channel_binding=require` insists on SCRAM"),
    ("requirepeer", "keep the socket in a directory that only the server can write to"),
];

pub(super) struct Settings {
    /// In the order in which they are tried.
    pub servers: Vec<Server>,
    pub target: Target,
    pub tls: TlsSettings,
    /// Whether a pooler may run each transaction in another session. If it is not given, each connection finds out.
    pub is_pooled: Option<bool>,
    pub lease: Duration,
    pub schema: String,
    /// Where new pinned files go, if not into the database.
    pub artifacts: Option<String>,
    /// What a failure to connect should mention, since the URL does not show it.
    pub remarks: Vec<String>,
}

/// `target_session_attrs`: which of several servers to use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Target {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
    PreferStandby,
}

const TARGETS: [(&str, Target); 6] = [
    ("any", Target::Any),
    ("read-write", Target::ReadWrite),
    ("read-only", Target::ReadOnly),
    ("primary", Target::Primary),
    ("standby", Target::Standby),
    ("prefer-standby", Target::PreferStandby),
];

pub(super) fn invalid(problem: impl Into<String>) -> StoreError {
    StoreError::BadUrl(problem.into())
}

/// A file that a person wrote, without the byte order mark that some editors add.
fn read_text(path: &Path) -> std::io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&std::fs::read(path)?).0.into_owned())
}

impl Settings {
    /// Reads `url`, and takes what it leaves out from the variables and files that `psql` would.
    pub fn new(url: &str, environment: &Environment) -> StoreResult<Self> {
        let rest = ["postgres://", "postgresql://"].iter().find_map(|scheme| url.strip_prefix(scheme));
        let rest = rest.ok_or_else(|| invalid("expected postgres://USER:PASSWORD@HOST/DATABASE, or `files`"))?;
        let mut parameters = Parameters::from_url(rest)?;
        parameters.add_defaults(environment)?;
        let mut remarks = Vec::new();
        if let variables @ [_, ..] = &parameters.variables_used()[..] {
            remarks.push(format!("these variables apply: {}", variables.join(", ")));
        }

        refuse_unsupported(&mut parameters)?;
        let shared = take_shared_config(&mut parameters)?;
        let mut servers = servers::take_servers(&mut parameters, &shared)?;
        remarks.extend(servers::add_passwords(&mut servers, &mut parameters, environment));
        if parameters.take_choice("load_balance_hosts", &[("disable", false), ("random", true)])? == Some(true) {
            fastrand::shuffle(&mut servers);
        }
        let settings = Self {
            tls: TlsSettings::take(&mut parameters, &servers, environment)?,
            servers,
            target: parameters.take_choice("target_session_attrs", &TARGETS)?.unwrap_or(Target::Any),
            is_pooled: parameters.take_choice("pool_mode", &[("session", false), ("transaction", true)])?,
            lease: take_lease(&mut parameters)?,
            schema: take_schema(&mut parameters)?,
            artifacts: parameters.take_text_or_empty("artifacts"),
            remarks,
        };
        parameters.finish()?;
        Ok(settings)
    }
}

fn refuse_unsupported(parameters: &mut Parameters) -> StoreResult<()> {
    for key in WITHOUT_EFFECT {
        parameters.take(key);
    }
    for (key, instead) in UNSUPPORTED {
        if let Some(given) = parameters.take(key) {
            return Err(given.refuse(&format!("is not supported; remove it ({instead})")));
        }
    }
    if let Some(given) = parameters.take("gssencmode")
        && !matches!(&*given.text(), "disable" | "prefer")
    {
        return Err(given.refuse("is disable or prefer, since GSSAPI is not supported; use TLS"));
    }
    Ok(())
}

/// What is the same for every server.
fn take_shared_config(parameters: &mut Parameters) -> StoreResult<Config> {
    let mut config = Config::new();
    let user = match parameters.take_text("user") {
        Some(user) => user,
        None => whoami::username().map_err(|_| invalid("it names no user, and this process's user has no name"))?,
    };
    config.dbname(parameters.take_text("dbname").unwrap_or(user.clone()));
    config.user(user);
    let fallback_name = parameters.take_text("fallback_application_name");
    config.application_name(parameters.take_text("application_name").or(fallback_name).unwrap_or("hyperchart".into()));
    if let Some(options) = parameters.take_text("options") {
        config.options(options);
    }

    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    config.channel_binding(parameters.take_choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer));
    let negotiations = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
    config.ssl_negotiation(parameters.take_choice("sslnegotiation", &negotiations)?.unwrap_or_default());

    config.keepalives(parameters.take_number::<i32>("keepalives")? != Some(0));
    // Zero or less asks for the default.
    let mut positive = |key| -> StoreResult<Option<u64>> {
        Ok(parameters.take_number::<i32>(key)?.filter(|number| *number > 0).map(|number| number as u64))
    };
    config.connect_timeout(positive("connect_timeout")?.map_or(CONNECT_TIMEOUT, Duration::from_secs));
    config.tcp_user_timeout(positive("tcp_user_timeout")?.map_or(NETWORK_TIMEOUT, Duration::from_millis));
    let idle = positive("keepalives_idle")?.map_or(NETWORK_TIMEOUT, Duration::from_secs);
    config.keepalives_idle(idle.min(NETWORK_TIMEOUT));
    if let Some(seconds) = positive("keepalives_interval")? {
        config.keepalives_interval(Duration::from_secs(seconds));
    }
    if let Some(count) = positive("keepalives_count")? {
        config.keepalives_retries(count as u32);
    }
    Ok(config)
}

fn take_lease(parameters: &mut Parameters) -> StoreResult<Duration> {
    match parameters.take_number("lease").map(|seconds| seconds.unwrap_or(DEFAULT_LEASE_SECONDS)) {
        Ok(seconds @ 2..=3600) => Ok(Duration::from_secs(seconds)),
        _ => Err(invalid("`lease` is a number of seconds from 2 to 3600")),
    }
}

/// The name goes into SQL and names a channel, so it must be plain and short.
fn take_schema(parameters: &mut Parameters) -> StoreResult<String> {
    let name = parameters.take_text_or_empty("schema").unwrap_or("hyperchart".into());
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if is_plain && (1..=63).contains(&name.len()) {
        Ok(name)
    } else {
        Err(invalid("`schema` is up to 63 small letters, digits and underscores"))
    }
}

/// These only read URLs. The suite for PostgreSQL connects with them, and compares with `psql`.
#[cfg(test)]
mod tests {
    use super::super::tls::SslMode;
    use super::*;

    fn read(rest: &str) -> StoreResult<Settings> {
        Settings::new(&format!("postgres://{rest}"), &Environment::of(&[("PGUSER", "bob")]))
    }

    #[test]
    fn a_connection_that_leaves_the_machine_is_verified_unless_the_url_says_otherwise() {
        for (rest, mode) in [
            ("db.example/runs", SslMode::VerifyFull),
            ("localhost,192.0.2.1/runs", SslMode::VerifyFull),
            ("localhost/runs?hostaddr=192.0.2.1", SslMode::VerifyFull),
            ("localhost/runs?host=db.example", SslMode::VerifyFull),
            ("localhost/runs?sslrootcert=ca.pem", SslMode::VerifyFull),
            ("db.example/runs?requiressl=0", SslMode::VerifyFull),
            ("db.example/runs?sslmode=disable", SslMode::Disable),
            ("db.example/runs?ssl=true", SslMode::Require),
            ("127.0.0.1:5/runs", SslMode::Prefer),
            ("[::1]/runs", SslMode::Prefer),
            ("/runs?host=/run/postgresql&sslmode=require", SslMode::Disable),
            ("/runs", SslMode::Disable),
        ] {
            assert_eq!(read(rest).unwrap().tls.mode, mode, "{rest}");
        }
    }

    #[test]
    fn an_at_sign_may_be_in_the_password_the_user_or_the_database() {
        for (rest, login) in [
            ("ann:p%40s%2Fs%3F@db/runs?lease=3", "ann p@s/s? db runs"),
            ("ann:p@s/s?@db/runs?lease=3", "ann p@s/s? db runs"),
            ("ann:ab/cd@db", "ann ab/cd db ann"),
            ("ann:12/34@db:5", "ann 12/34 db ann"),
            ("ann:pw@db:5/runs@work", "ann pw db runs@work"),
            ("db/runs@work", "bob  db runs@work"),
            ("db?user=ann@work&password=p@w", "ann@work p@w db ann@work"),
            ("@db/runs", "bob  db runs"),
        ] {
            let Server { host, config, .. } = read(rest).unwrap().servers.remove(0);
            let password = String::from_utf8_lossy(config.get_password().unwrap_or_default());
            let found = [config.get_user().unwrap(), &password, &host, config.get_dbname().unwrap()];
            assert_eq!(found.join(" "), login, "{rest}");
        }
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name() {
        for (setting, named) in [
            ("gssencmode=require", "GSSAPI is not supported"),
            ("require_auth=scram-sha-256", "`require_auth` is not supported"),
            ("requirepeer=postgres", "`requirepeer` is not supported"),
            ("port=1,2", "one for each host"),
            ("keepalives_count=many", "`keepalives_count` is a whole number"),
            ("schema=", "`schema` is up to"),
            ("leese=3", "`leese` is not a known setting"),
        ] {
            let error = read(&format!("db/runs?{setting}")).err().unwrap().to_string();
            assert!(error.contains(named), "{error}");
        }
        let error = Settings::new("postgres://ann@db", &Environment::of(&[("PGSSLMODE", "on")])).err().unwrap();
        assert!(error.to_string().contains("the variable PGSSLMODE is one of"), "{error}");
    }
}
