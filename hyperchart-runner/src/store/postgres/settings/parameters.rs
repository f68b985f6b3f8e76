//! Connection parameters by libpq's names, gathered as libpq does: from the URL, then a service file, then `PG*` variables.

use super::super::environment::Environment;
use super::invalid;
use crate::store::secrets::split_credentials;
use crate::store::{StoreError, StoreResult};
use percent_encoding::percent_decode_str;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

/// The parameters that a variable can give a default for.
const VARIABLES: [(&str, &str); 28] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("gssencmode", "PGGSSENCMODE"),
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("port", "PGPORT"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("requiressl", "PGREQUIRESSL"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslsni", "PGSSLSNI"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("user", "PGUSER"),
];

/// Each parameter is taken out as it is used, so that those left over can be reported.
#[derive(Default)]
pub(in crate::store::postgres) struct Parameters(BTreeMap<String, Parameter>);

struct Parameter {
    /// Bytes, since a password need not be UTF-8.
    value: Vec<u8>,
    origin: Origin,
}

enum Origin {
    Url,
    ServiceFile(PathBuf),
    Variable(&'static str),
}

/// The value of a parameter that is set and not empty.
pub(in crate::store::postgres) struct Given {
    /// How a message names it.
    name: String,
    pub bytes: Vec<u8>,
}

impl Given {
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.bytes)
    }

    pub fn refuse(&self, problem: &str) -> StoreError {
        invalid(format!("{} {problem}", self.name))
    }
}

impl Parameters {
    /// Reads what follows `://` in a URL.
    pub fn from_url(url: &str) -> StoreResult<Self> {
        let (credentials, rest) = split_login(url);
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, dbname) = address.split_once('/').unwrap_or((address, ""));
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.split(',').map(split_port).unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));

        let mut parameters = Self::default();
        let parts = [("user", user), ("password", password), ("host", &hosts), ("port", &ports), ("dbname", dbname)];
        for (key, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
            parameters.set_from_url(key, value);
        }
        for setting in query.split('&').filter(|setting| !setting.is_empty()) {
            match setting.split_once('=').ok_or_else(|| invalid("each setting after `?` needs `=`"))? {
                // JDBC's spelling, which libpq takes too.
                ("ssl", "true") => parameters.set_from_url("sslmode", "require"),
                (key, value) => parameters.set_from_url(key, value),
            }
        }
        Ok(parameters)
    }

    fn set_from_url(&mut self, key: &str, value: &str) {
        let parameter = Parameter { value: percent_decode_str(value).collect(), origin: Origin::Url };
        self.0.insert(percent_decode_str(key).decode_utf8_lossy().into_owned(), parameter);
    }

    fn set_default(&mut self, key: &str, value: &str, origin: Origin) {
        self.0.entry(key.into()).or_insert(Parameter { value: value.into(), origin });
    }

    /// Fills in what the URL leaves out.
    pub fn add_defaults(&mut self, environment: &Environment) -> StoreResult<()> {
        if let Some(service) = self.take_text("service").as_deref().or(environment.get("PGSERVICE")) {
            self.add_service(service, environment)?;
        }
        for (key, variable) in VARIABLES {
            if let Some(value) = environment.get(variable) {
                self.set_default(key, value, Origin::Variable(variable));
            }
        }
        Ok(())
    }

    /// Adds the section `[service]` of the user's service file, or else of the system's.
    fn add_service(&mut self, service: &str, environment: &Environment) -> StoreResult<()> {
        let users = environment.get("PGSERVICEFILE").map(PathBuf::from).or(environment.in_home(".pg_service.conf"));
        let system_dir = PathBuf::from(environment.get("PGSYSCONFDIR").unwrap_or("/etc/postgresql-common"));
        let files: Vec<_> = users.into_iter().chain([system_dir.join("pg_service.conf")]).collect();
        let heading = format!("[{service}]");
        for file in &files {
            let text = super::read_text(file).unwrap_or_default();
            let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
            if !lines.any(|line| line.starts_with(&heading)) {
                continue;
            }
            for line in lines.take_while(|line| !line.starts_with('[')) {
                let malformed = || invalid(format!("each line of {heading} in {} needs `=`", file.display()));
                let (key, value) = line.split_once('=').ok_or_else(malformed)?;
                self.set_default(key.trim_end(), value, Origin::ServiceFile(file.clone()));
            }
            return Ok(());
        }
        let files: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
        Err(invalid(format!("there is no service {heading} in {}", files.join(" or "))))
    }

    pub fn is_in_url(&self, key: &str) -> bool {
        self.0.get(key).is_some_and(|found| matches!(found.origin, Origin::Url) && !found.value.is_empty())
    }

    /// The variables that have supplied a parameter.
    pub fn variables_used(&self) -> Vec<&'static str> {
        let variable = |parameter: &Parameter| match parameter.origin {
            Origin::Variable(name) => Some(name),
            _ => None,
        };
        self.0.values().filter_map(variable).collect()
    }

    pub fn take(&mut self, key: &str) -> Option<Given> {
        let parameter = self.0.remove(key).filter(|parameter| !parameter.value.is_empty())?;
        Some(Given { name: parameter.origin.describe(key), bytes: parameter.value })
    }

    pub fn take_text(&mut self, key: &str) -> Option<String> {
        self.take(key).map(|given| given.text().into_owned())
    }

    /// For a setting that is refused if it is empty, so that `schema=$UNSET` does not open another store.
    pub fn take_text_or_empty(&mut self, key: &str) -> Option<String> {
        self.0.remove(key).map(|parameter| String::from_utf8_lossy(&parameter.value).into_owned())
    }

    /// The items of a value with commas in it.
    pub fn take_list(&mut self, key: &str) -> Vec<String> {
        self.take_text(key).map(|list| list.split(',').map(str::to_owned).collect()).unwrap_or_default()
    }

    pub fn take_number<T: FromStr>(&mut self, key: &str) -> StoreResult<Option<T>> {
        let parse = |given: Given| given.text().trim().parse().map_err(|_| given.refuse("is a whole number"));
        self.take(key).map(parse).transpose()
    }

    /// What `choices` pairs with the value.
    pub fn take_choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> StoreResult<Option<T>> {
        let Some(given) = self.take(key) else { return Ok(None) };
        if let Some((_, chosen)) = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&given.text())) {
            return Ok(Some(*chosen));
        }
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        Err(given.refuse(&format!("is one of {}", names.join(", "))))
    }

    /// Refuses any parameter that nothing has taken.
    pub fn finish(self) -> StoreResult<()> {
        match self.0.first_key_value() {
            Some((key, unused)) => Err(invalid(format!("{} is not a known setting", unused.origin.describe(key)))),
            None => Ok(()),
        }
    }
}

impl Origin {
    fn describe(&self, key: &str) -> String {
        match self {
            Self::Url => format!("`{key}`"),
            Self::ServiceFile(file) => format!("`{key}` in {}", file.display()),
            Self::Variable(name) => format!("the variable {name}"),
        }
    }
}

/// Splits off `USER:PASSWORD`. An `@` may be in a password that was not escaped, or in the name of the database.
fn split_login(url: &str) -> (&str, &str) {
    let (Some(credentials), rest) = split_credentials(url) else { return ("", url) };
    let has_own_path = rest.split('?').next().is_some_and(|address| address.contains(['/', ':']));
    if !has_own_path && let Some((authority, _)) = credentials.rsplit_once('/') {
        let (login, servers) = authority.rsplit_once('@').unwrap_or(("", authority));
        let is_server = |server: &str| split_port(server).1.bytes().all(|byte| byte.is_ascii_digit());
        if servers.split(',').all(is_server) {
            return (login, &url[authority.len() - servers.len()..]);
        }
    }
    (credentials, rest)
}

/// Splits `HOST:PORT` or `[IPV6]:PORT`. Either part may be empty.
fn split_port(server: &str) -> (&str, &str) {
    match server.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, port)) => (host, port.strip_prefix(':').unwrap_or(port)),
        None => server.split_once(':').unwrap_or((server, "")),
    }
}
