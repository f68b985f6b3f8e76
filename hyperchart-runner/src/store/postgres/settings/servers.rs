//! The servers that the parameters name, and how to log in to each.

use super::super::environment::Environment;
use super::password_file::PasswordFile;
use super::{Parameters, invalid};
use crate::store::StoreResult;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use tokio_postgres::Config;

const DEFAULT_PORT: u16 = 5432;

/// Where the packages of Linux distributions put the server's socket. Other builds use `/tmp`.
const PACKAGED_SOCKET_DIR: &str = "/var/run/postgresql";

/// One of the hosts in a URL.
pub(in crate::store::postgres) struct Server {
    /// A name, an address, or where a socket is.
    pub host: String,
    pub port: u16,
    /// Used in place of looking `host` up.
    address: Option<IpAddr>,
    /// Everything that is needed to connect, but for whether to use TLS.
    pub config: Config,
}

impl Server {
    /// A directory holds a socket, and on Linux a name that starts with `@` is one.
    pub fn is_socket(&self) -> bool {
        self.address.is_none() && self.host.starts_with(['/', '@'])
    }

    /// Whether a connection to it stays on this machine.
    pub fn is_local(&self) -> bool {
        match self.address.or(self.host.parse().ok()) {
            Some(address) => address.is_loopback(),
            None => self.is_socket() || self.host == "localhost",
        }
    }
}

/// The servers in the order given. `shared` has what is the same for all of them.
pub(super) fn take_servers(parameters: &mut Parameters, shared: &Config) -> StoreResult<Vec<Server>> {
    let hosts = parameters.take_list("host");
    let addresses = parameters.take_list("hostaddr");
    let ports = parameters.take_list("port");
    let count = hosts.len().max(addresses.len()).max(1);
    if !hosts.is_empty() && !addresses.is_empty() && hosts.len() != addresses.len() {
        return Err(invalid("`hostaddr` needs one address for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(invalid("`port` is one port, or one for each host"));
    }

    let server = |index: usize| {
        let item = |list: &[String], index: usize| list.get(index).filter(|item| !item.is_empty()).cloned();
        let address = item(&addresses, index);
        let host = item(&hosts, index).or(address.clone()).unwrap_or_else(|| default_socket_dir().into());
        let address =
            address.map(|text| text.parse()).transpose().map_err(|_| invalid("`hostaddr` is an IP address"))?;
        let port = item(&ports, if ports.len() == 1 { 0 } else { index });
        let port = port.map_or(Ok(DEFAULT_PORT), |text| text.trim().parse());
        let port = port.map_err(|_| invalid("`port` is a number up to 65535"))?;

        let mut config = shared.clone();
        config.port(port);
        match (address, host.strip_prefix('@')) {
            (Some(address), _) => config.host(&host).hostaddr(address),
            (None, Some(abstract_name)) => config.host_path(format!("\0{abstract_name}")),
            (None, None) => config.host(&host),
        };
        Ok(Server { host, port, address, config })
    };
    (0..count).map(server).collect()
}

/// Gives each server the password that is set, or else its own from the password file. Says why, if that is not used.
pub(super) fn add_passwords(
    servers: &mut [Server],
    parameters: &mut Parameters,
    environment: &Environment,
) -> Option<String> {
    let path = parameters.take_text("passfile").map(PathBuf::from).or(environment.in_home(".pgpass"));
    if let Some(password) = parameters.take("password") {
        for server in servers {
            server.config.password(&password.bytes);
        }
        return None;
    }
    let file = PasswordFile::read(&path?);
    for Server { host, port, config, .. } in servers {
        let host = if host == default_socket_dir() { "localhost" } else { host };
        let dbname = config.get_dbname().unwrap_or_default();
        if let Some(password) = file.find([host, &port.to_string(), dbname, config.get_user().unwrap_or_default()]) {
            config.password(password);
        }
    }
    file.problem
}

fn default_socket_dir() -> &'static str {
    if Path::new(PACKAGED_SOCKET_DIR).is_dir() { PACKAGED_SOCKET_DIR } else { "/tmp" }
}
