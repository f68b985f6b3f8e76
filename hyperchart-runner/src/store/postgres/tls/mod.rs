//! `sslmode` and libpq's other TLS settings, with the meanings that libpq gives them.

mod chain;
mod revocation;
mod verifier;

use super::environment::Environment;
use super::settings::{Parameters, Server, invalid};
use crate::store::{StoreError, StoreResult};
use revocation::RevocationList;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, InconsistentKeys, SupportedProtocolVersion};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio_postgres::config::SslMode as Negotiation;
use tokio_postgres_rustls::MakeRustlsConnect;
use verifier::{Trust, Verifier};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, SslMode); 6] = [
    ("verify-full", SslMode::VerifyFull),
    ("verify-ca", SslMode::VerifyCa),
    ("require", SslMode::Require),
    ("prefer", SslMode::Prefer),
    ("allow", SslMode::Allow),
    ("disable", SslMode::Disable),
];

/// The names of versions, and their minor numbers.
const VERSIONS: [(&str, u8); 4] = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];

/// The value of `sslrootcert` that stands for the authorities that the operating system trusts.
const SYSTEM: &str = "system";

pub(super) struct TlsSettings {
    pub mode: SslMode,
    roots: Option<PathBuf>,
    revocation_list: Option<PathBuf>,
    revocation_dir: Option<PathBuf>,
    client_certificate: Option<PathBuf>,
    client_key: Option<PathBuf>,
    sends_host_name: bool,
    versions: Vec<&'static SupportedProtocolVersion>,
}

impl TlsSettings {
    pub fn take(parameters: &mut Parameters, servers: &[Server], environment: &Environment) -> StoreResult<Self> {
        let url_names_roots = parameters.is_in_url("sslrootcert");
        let mut file = |key, default: &str| {
            let default = environment.in_home(".postgresql").map(|dir| dir.join(default));
            parameters.take_text(key).map(PathBuf::from).or(default.filter(|file| file.exists()))
        };
        let roots = file("sslrootcert", "root.crt");
        let revocation_list = file("sslcrl", "root.crl");
        let mut client_certificate = file("sslcert", "postgresql.crt");
        let client_key = file("sslkey", "postgresql.key");
        match parameters
            .take_choice("sslcertmode", &[("disable", Some(false)), ("allow", None), ("require", Some(true))])?
        {
            Some(Some(false)) => client_certificate = None,
            Some(Some(true)) if client_certificate.is_none() => return Err(invalid("`sslcertmode` needs `sslcert`")),
            _ => {}
        }

        // libpq's default is `prefer` everywhere, which lets anyone on the network read the password.
        let is_local = servers.iter().all(Server::is_local);
        let requires_tls = parameters.take_text("requiressl").is_some_and(|value| value.starts_with('1'));
        let mode = match parameters.take_choice("sslmode", &MODES)? {
            _ if servers.iter().all(Server::is_socket) => SslMode::Disable,
            Some(mode) => mode,
            None if requires_tls => SslMode::Require,
            None if is_local && !url_names_roots => SslMode::Prefer,
            None => SslMode::VerifyFull,
        };

        let oldest = parameters.take_choice("ssl_min_protocol_version", &VERSIONS)?.unwrap_or(2);
        let newest = parameters.take_choice("ssl_max_protocol_version", &VERSIONS)?.unwrap_or(3);
        let allowed = [(3, &TLS13), (2, &TLS12)].into_iter().filter(|(minor, _)| (oldest..=newest).contains(minor));
        let versions: Vec<_> = allowed.map(|(_, version)| version).collect();
        if versions.is_empty() {
            return Err(invalid(
                "`ssl_min_protocol_version` and `ssl_max_protocol_version` must allow TLSv1.2 or TLSv1.3",
            ));
        }
        Ok(Self {
            mode,
            roots,
            revocation_list,
            revocation_dir: parameters.take_text("sslcrldir").map(PathBuf::from),
            client_certificate,
            client_key,
            sends_host_name: parameters.take_text("sslsni").is_none_or(|value| value.starts_with('1')),
            versions,
        })
    }

    /// How to connect to `server`, and how to try again if the server or the handshake refuses that.
    pub fn attempts(&self, server: &Server) -> (Negotiation, Option<Negotiation>) {
        match self.mode {
            _ if server.is_socket() => (Negotiation::Disable, None),
            SslMode::Disable => (Negotiation::Disable, None),
            SslMode::Allow => (Negotiation::Disable, Some(Negotiation::Prefer)),
            SslMode::Prefer => (Negotiation::Prefer, Some(Negotiation::Disable)),
            SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => (Negotiation::Require, None),
        }
    }

    /// Reads the files that the settings name.
    pub fn connector(&self) -> StoreResult<MakeRustlsConnect> {
        let provider = Arc::new(crate::crypto::provider());
        let verifier = Verifier { trust: self.trust()?, algorithms: provider.signature_verification_algorithms };
        let identity = self.client_identity(&provider)?;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&self.versions)
            .map_err(|error| invalid(error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match identity {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_host_name;
        // A server insists on this under `sslnegotiation=direct`.
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(MakeRustlsConnect::new(config))
    }

    /// What the server's certificate is checked against. Nothing, if the mode only encrypts.
    fn trust(&self) -> StoreResult<Option<Trust>> {
        let (roots, checks_name) = match (self.mode, &self.roots) {
            (SslMode::Disable, _) | (SslMode::Allow | SslMode::Prefer | SslMode::Require, None) => return Ok(None),
            (mode, Some(file)) if file != SYSTEM => (read_certificates(file)?, mode == SslMode::VerifyFull),
            // Anyone can get some certificate from a public authority, so there only the name proves anything.
            _ => (rustls_native_certs::load_native_certs().certs, true),
        };
        let mut revocation_lists = Vec::new();
        if let Some(file) = &self.revocation_list {
            revocation_lists.extend(RevocationList::read_file(file)?);
        }
        if let Some(dir) = &self.revocation_dir {
            revocation_lists.extend(RevocationList::read_dir(dir)?);
        }
        Ok(Some(Trust::new(roots, revocation_lists, checks_name)))
    }

    fn client_identity(&self, provider: &CryptoProvider) -> StoreResult<Option<CertifiedKey>> {
        let (certificate, key_file) = match (&self.client_certificate, &self.client_key) {
            _ if self.mode == SslMode::Disable => return Ok(None),
            (None, _) => return Ok(None),
            (Some(certificate), Some(key)) => (certificate, key),
            (Some(certificate), None) => {
                return Err(invalid(format!("{} needs its key; name that with `sslkey`", certificate.display())));
            }
        };
        let key = provider.key_provider.load_private_key(read_key(key_file)?).map_err(unreadable(key_file))?;
        let identity = CertifiedKey::new(read_certificates(certificate)?, key);
        // Any other error means that rustls cannot parse the certificate, as with version 1. The server can.
        if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            return Err(invalid(format!("{} is not the key of {}", key_file.display(), certificate.display())));
        }
        Ok(Some(identity))
    }
}

fn unreadable<E: Display>(path: &Path) -> impl Fn(E) -> StoreError {
    move |error| invalid(format!("cannot read {}: {error}", path.display()))
}

fn read_certificates(path: &Path) -> StoreResult<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(unreadable(path))?;
    if found.is_empty() {
        return Err(invalid(format!("{} holds no certificate in PEM form", path.display())));
    }
    Ok(found)
}

/// Reads a key in PEM or DER form.
fn read_key(path: &Path) -> StoreResult<PrivateKeyDer<'static>> {
    let bytes = std::fs::read(path).map_err(unreadable(path))?;
    if String::from_utf8_lossy(&bytes).contains("ENCRYPTED") {
        let path = path.display();
        return Err(invalid(format!(
            "{path} has a passphrase, which is not supported; make a copy without one: openssl pkey -in {path} -out FILE"
        )));
    }
    PrivateKeyDer::from_pem_slice(&bytes)
        .or_else(|_| PrivateKeyDer::try_from(bytes))
        .map_err(|_| invalid(format!("{} holds no private key", path.display())))
}
