//! Decides whether a server's certificate is to be trusted.
//!
//! rustls checks certificates by the rules of the public web. The recipes in PostgreSQL's manual break those: they make
//! certificates of X.509 version 1, ones that name the host only in their common name, and ones that are marked as an
//! authority. libpq takes all three, so these are checked by its rules instead, here and in [`super::chain`].

use super::chain::{self, extension};
use super::revocation::{self, RevocationList};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use std::net::IpAddr;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, SubjectAltName};
use x509_cert::{Certificate, Version};

#[derive(Debug)]
pub(super) struct Verifier {
    /// Absent if the mode only encrypts.
    pub trust: Option<Trust>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

/// What a server's certificate is checked against.
#[derive(Debug)]
pub(super) struct Trust {
    roots: Vec<CertificateDer<'static>>,
    /// The same roots, as rustls wants them.
    anchors: RootCertStore,
    revocation_lists: Vec<RevocationList>,
    checks_name: bool,
}

/// What a server has presented, and the name that it was asked for by.
struct Presented<'a> {
    own: &'a CertificateDer<'a>,
    intermediates: &'a [CertificateDer<'a>],
    name: &'a ServerName<'a>,
    now: UnixTime,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Trust {
    pub fn new(roots: Vec<CertificateDer<'static>>, revocation_lists: Vec<RevocationList>, checks_name: bool) -> Self {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(roots.iter().cloned());
        Self { roots, anchors, revocation_lists, checks_name }
    }

    fn check(&self, server: &Presented) -> Result<(), Error> {
        // rustls cannot read the revocation lists that `openssl ca` makes by default, which are of version 1.
        if !self.revocation_lists.is_empty() {
            return self.check_as_libpq(server);
        }
        match self.check_as_the_web(server) {
            Err(_) if self.roots.contains(server.own) || breaks_web_rules(server) => self.check_as_libpq(server),
            verdict => verdict,
        }
    }

    fn check_as_the_web(&self, server: &Presented) -> Result<(), Error> {
        let Presented { own, intermediates, name, now, algorithms } = *server;
        let own = ParsedCertificate::try_from(own)?;
        verify_server_cert_signed_by_trust_anchor(&own, &self.anchors, intermediates, now, algorithms.all)?;
        if self.checks_name { verify_server_name(&own, name) } else { Ok(()) }
    }

    fn check_as_libpq(&self, server: &Presented) -> Result<(), Error> {
        let own = parse(server.own).ok_or(CertificateError::BadEncoding)?;
        let roots: Vec<_> = self.roots.iter().filter_map(parse).collect();
        let intermediates: Vec<_> = server.intermediates.iter().filter_map(parse).collect();
        let chain = chain::build(&own, &intermediates, &roots, server.now, server.algorithms.all)?;
        revocation::check(&chain, &self.revocation_lists, server.now)?;

        let presented = host_names(&own, server.name);
        if self.checks_name && !presented.iter().any(|pattern| names_host(pattern, &server.name.to_str())) {
            return Err(CertificateError::NotValidForNameContext { expected: server.name.to_owned(), presented }.into());
        }
        Ok(())
    }
}

fn parse(certificate: &CertificateDer) -> Option<Certificate> {
    Certificate::from_der(certificate).ok()
}

fn breaks_web_rules(server: &Presented) -> bool {
    let Some(own) = parse(server.own) else { return false };
    let is_authority = matches!(extension(&own), Ok(Some(BasicConstraints { ca: true, .. })));
    // This covers version 1, which has no extensions.
    is_authority || relies_on_common_name(&own, server.name)
}

fn alternative_names(certificate: &Certificate) -> Vec<GeneralName> {
    extension(certificate).ok().flatten().map(|SubjectAltName(names)| names).unwrap_or_default()
}

/// Whether the certificate has no alternative name of the host's kind, which is a name or an address.
fn relies_on_common_name(certificate: &Certificate, host: &ServerName) -> bool {
    !alternative_names(certificate).iter().any(|name| match host {
        ServerName::IpAddress(_) => matches!(name, GeneralName::IpAddress(_)),
        _ => matches!(name, GeneralName::DnsName(_)),
    })
}

/// The names and addresses that libpq would compare with `host`.
fn host_names(certificate: &Certificate, host: &ServerName) -> Vec<String> {
    let as_text = |name: &GeneralName| match name {
        GeneralName::DnsName(name) => Some(name.to_string()),
        GeneralName::IpAddress(address) => {
            let version_4 = <[u8; 4]>::try_from(address.as_bytes()).map(IpAddr::from);
            let address = version_4.or(<[u8; 16]>::try_from(address.as_bytes()).map(IpAddr::from));
            address.ok().map(|address| address.to_string())
        }
        _ => None,
    };
    let mut names: Vec<_> = alternative_names(certificate).iter().filter_map(as_text).collect();
    let mut subject = certificate.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
    if relies_on_common_name(certificate, host)
        && let Some(common_name) = subject.find(|attribute| attribute.oid == COMMON_NAME)
    {
        names.push(String::from_utf8_lossy(common_name.value.value()).into_owned());
    }
    names
}

/// A `*.` at the start of `pattern` stands for one label.
fn names_host(pattern: &str, host: &str) -> bool {
    match (pattern.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, hosts_domain))) => domain.eq_ignore_ascii_case(hosts_domain),
        _ => pattern.eq_ignore_ascii_case(host),
    }
}

/// rustls refuses to take even the key out of such a certificate.
fn parse_version_1(certificate: &CertificateDer) -> Option<Certificate> {
    parse(certificate).filter(|parsed| parsed.tbs_certificate.version == Version::V1)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(trust) = &self.trust {
            trust.check(&Presented { own, intermediates, name, now, algorithms: self.algorithms })?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(certificate) = parse_version_1(certificate) else {
            return crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms);
        };
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        if algorithms.any(|algorithm| chain::has_signed(&certificate, *algorithm, message, signed.signature())) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(certificate) = parse_version_1(certificate) else {
            return crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms);
        };
        let key = certificate.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
