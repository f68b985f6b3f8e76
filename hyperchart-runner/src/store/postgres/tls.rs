//! `sslmode`, with the meanings that libpq gives it.

use super::settings::invalid;
use crate::store::{StoreError, Stored};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use std::sync::Arc;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    #[default]
    VerifyFull,
}

impl Mode {
    pub fn named(name: &str) -> Stored<Self> {
        Ok(match name {
            "disable" => Self::Disable,
            "allow" | "prefer" => Self::Prefer,
            "require" => Self::Require,
            "verify-ca" => Self::VerifyCa,
            "verify-full" => Self::VerifyFull,
            _ => return Err(invalid("`sslmode` is verify-full, verify-ca, require, prefer or disable")),
        })
    }

    pub fn negotiation(self) -> SslMode {
        match self {
            Self::Disable => SslMode::Disable,
            Self::Prefer => SslMode::Prefer,
            _ => SslMode::Require,
        }
    }
}

/// The mode, and the paths of PEM files.
#[derive(Default)]
pub(super) struct Tls {
    pub mode: Mode,
    pub roots: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
}

fn unreadable(path: &str) -> impl FnOnce(pem::Error) -> StoreError {
    move |error| invalid(format!("cannot read {path}: {error}"))
}

fn certificates(path: &str) -> Stored<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(unreadable(path))?;
    if found.is_empty() { Err(invalid(format!("{path} holds no certificate in PEM form"))) } else { Ok(found) }
}

impl Tls {
    pub fn connector(&self) -> Stored<MakeRustlsConnect> {
        let provider = Arc::new(crate::crypto::provider());
        let trusted = match (self.mode, self.roots.as_deref()) {
            (Mode::Disable, _) | (Mode::Prefer | Mode::Require, None) => None,
            (_, None | Some("system")) => Some(rustls_native_certs::load_native_certs().certs),
            (_, Some(path)) => Some(certificates(path)?),
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().flatten().cloned());
        // Anyone can get some certificate from a public authority, so there only the name proves anything.
        let checks_name = self.mode == Mode::VerifyFull || self.roots.as_deref().is_none_or(|path| path == "system");
        let verifier = Verifier { trusted, roots, checks_name, algorithms: provider.signature_verification_algorithms };
        let refused = |error: Error| invalid(error.to_string());
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(refused)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        Ok(MakeRustlsConnect::new(match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(chain), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(key).map_err(unreadable(key))?;
                builder.with_client_auth_cert(certificates(chain)?, key).map_err(refused)?
            }
            _ => return Err(invalid("`sslcert` and `sslkey` go together")),
        }))
    }
}

#[derive(Debug)]
struct Verifier {
    /// Absent if the mode only encrypts.
    trusted: Option<Vec<CertificateDer<'static>>>,
    roots: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(own)?;
        // A server's self-signed certificate is commonly given as its own root.
        if !trusted.contains(own) {
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, chain, now, self.algorithms.all)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
