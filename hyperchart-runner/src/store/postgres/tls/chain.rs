//! Follows a certificate's signatures up to a trusted root, for the certificates that rustls will not look at.
//!
//! It refuses whatever it does not understand, such as an authority that is limited to certain names.

use rustls::pki_types::{SignatureVerificationAlgorithm, UnixTime};
use rustls::{CertificateError, Error};
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use x509_cert::der::oid::{AssociatedOid, ObjectIdentifier};
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;

const LONGEST_CHAIN: usize = 10;

const UNDERSTOOD: [ObjectIdentifier; 4] =
    [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];

/// The certificates from `own` up to and including one of `roots`. That may be `own` itself.
pub(super) fn build<'a>(
    own: &'a Certificate,
    intermediates: &'a [Certificate],
    roots: &'a [Certificate],
    now: UnixTime,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
) -> Result<Vec<&'a Certificate>, Error> {
    let mut chain = Vec::new();
    let mut current = own;
    while chain.len() < LONGEST_CHAIN {
        check_dates(current, now)?;
        check_extensions(current)?;
        chain.push(current);
        if roots.contains(current) {
            return Ok(chain);
        }
        let is_issuer = |other: &&Certificate| !chain.contains(other) && has_issued(other, current, algorithms);
        // A root that was renewed may be there twice.
        let issuer = roots.iter().chain(intermediates).filter(is_issuer).min_by_key(|it| check_dates(it, now).is_err());
        current = issuer.ok_or_else(|| why_no_issuer(current, algorithms))?;
        check_authority(current, roots.contains(current), chain.len() - 1)?;
    }
    Err(CertificateError::UnknownIssuer.into())
}

pub(super) fn extension<'a, T: Decode<'a> + AssociatedOid>(certificate: &'a Certificate) -> Result<Option<T>, Error> {
    let found = certificate.tbs_certificate.get().map_err(|_| CertificateError::BadEncoding)?;
    Ok(found.map(|(_is_critical, extension)| extension))
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), Error> {
    let validity = certificate.tbs_certificate.validity;
    let not_before = UnixTime::since_unix_epoch(validity.not_before.to_unix_duration());
    let not_after = UnixTime::since_unix_epoch(validity.not_after.to_unix_duration());
    if now < not_before {
        Err(CertificateError::NotValidYetContext { time: now, not_before }.into())
    } else if now > not_after {
        Err(CertificateError::ExpiredContext { time: now, not_after }.into())
    } else {
        Ok(())
    }
}

fn check_extensions(certificate: &Certificate) -> Result<(), Error> {
    for found in certificate.tbs_certificate.extensions.iter().flatten() {
        if found.extn_id == NameConstraints::OID || (found.critical && !UNDERSTOOD.contains(&found.extn_id)) {
            return Err(CertificateError::UnhandledCriticalExtension.into());
        }
    }
    // A broken list of names must not pass for a missing one.
    extension::<SubjectAltName>(certificate)?;
    match extension(certificate)? {
        Some(ExtendedKeyUsage(purposes)) if !purposes.contains(&ID_KP_SERVER_AUTH) => {
            Err(CertificateError::InvalidPurpose.into())
        }
        _ => Ok(()),
    }
}

/// Checks that `issuer` may sign certificates, with this many other authorities between it and the server's.
fn check_authority(issuer: &Certificate, is_root: bool, authorities_below: usize) -> Result<(), Error> {
    let is_authority = match extension(issuer)? {
        Some(BasicConstraints { ca, path_len_constraint }) => {
            ca && path_len_constraint.is_none_or(|most| authorities_below <= most.into())
        }
        // Version 1 cannot say, so only being named as a root makes it one.
        None => is_root,
    };
    if is_authority && extension::<KeyUsage>(issuer)?.is_none_or(|usage| usage.key_cert_sign()) {
        Ok(())
    } else {
        Err(Error::General(format!("`{}` may not sign this certificate", issuer.tbs_certificate.subject)))
    }
}

fn has_issued(issuer: &Certificate, issued: &Certificate, algorithms: &[&dyn SignatureVerificationAlgorithm]) -> bool {
    if issuer.tbs_certificate.subject != issued.tbs_certificate.issuer {
        return false;
    }
    let Ok(signed_part) = issued.tbs_certificate.to_der() else { return false };
    algorithms.iter().any(|algorithm| {
        is_same(&issued.signature_algorithm, &algorithm.signature_alg_id())
            && has_signed(issuer, *algorithm, &signed_part, issued.signature.raw_bytes())
    })
}

fn why_no_issuer(certificate: &Certificate, algorithms: &[&dyn SignatureVerificationAlgorithm]) -> Error {
    if algorithms.iter().any(|known| is_same(&certificate.signature_algorithm, &known.signature_alg_id())) {
        CertificateError::UnknownIssuer.into()
    } else {
        Error::General("UnsupportedSignatureAlgorithm".into())
    }
}

/// Whether the key in `signer` made `signature` for `message`.
pub(super) fn has_signed(
    signer: &Certificate,
    algorithm: &dyn SignatureVerificationAlgorithm,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    is_same(&key.algorithm, &algorithm.public_key_alg_id())
        && algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
}

/// rustls names an algorithm by the content of its DER form.
fn is_same(algorithm: &AlgorithmIdentifierOwned, rustls_name: &[u8]) -> bool {
    let mut content = Vec::new();
    algorithm.encode_value(&mut content).is_ok() && content == rustls_name
}
