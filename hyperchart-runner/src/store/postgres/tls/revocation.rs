//! `sslcrl` and `sslcrldir`: lists of revoked certificates. They are the user's own files, so their signatures are not checked.

use super::super::settings::invalid;
use super::unreadable;
use crate::store::StoreResult;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateRevocationListDer, UnixTime};
use rustls::{CertificateError, Error};
use std::path::Path;
use x509_cert::Certificate;
use x509_cert::crl::RevokedCert;
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::{self, Reader, SliceReader};
use x509_cert::name::Name;
use x509_cert::time::Time;

#[derive(Debug)]
pub(super) struct RevocationList {
    issuer: Name,
    next_update: Option<Time>,
    revoked: Vec<RevokedCert>,
}

impl RevocationList {
    pub fn read_file(path: &Path) -> StoreResult<Vec<Self>> {
        let lists = CertificateRevocationListDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let lists = lists.map_err(unreadable(path))?;
        if lists.is_empty() {
            return Err(invalid(format!("{} holds no revocation list in PEM form", path.display())));
        }
        lists.iter().map(|list| Self::parse(list).map_err(unreadable(path))).collect()
    }

    /// Reads the files that `openssl rehash` has named `HASH.r0`, `HASH.r1` and so on.
    pub fn read_dir(dir: &Path) -> StoreResult<Vec<Self>> {
        let mut lists = Vec::new();
        for entry in dir.read_dir().map_err(unreadable(dir))? {
            let path = entry.map_err(unreadable(dir))?.path();
            let number = path.extension().and_then(|extension| extension.to_str()?.strip_prefix('r'));
            if number.is_some_and(|number| number.parse::<u32>().is_ok()) {
                lists.extend(Self::read_file(&path)?);
            }
        }
        if lists.is_empty() {
            return Err(invalid(format!("{} holds no revocation list; run `openssl rehash` on it", dir.display())));
        }
        Ok(lists)
    }

    /// Reads field by field, since `x509_cert`'s own type cannot read a list of version 1.
    fn parse(list: &[u8]) -> der::Result<Self> {
        let whole: AnyRef = SliceReader::new(list)?.decode()?;
        let signed_part: AnyRef = SliceReader::new(whole.value())?.decode()?;
        let mut fields = SliceReader::new(signed_part.value())?;
        let _version: Option<u8> = fields.decode()?;
        let _algorithm: AnyRef = fields.decode()?;
        let issuer = fields.decode()?;
        let _this_update: Time = fields.decode()?;
        let next_update = fields.decode()?;
        let revoked: Option<Vec<RevokedCert>> = fields.decode()?;
        Ok(Self { issuer, next_update, revoked: revoked.unwrap_or_default() })
    }

    fn is_current(&self, now: UnixTime) -> bool {
        self.next_update.is_none_or(|time| now.as_secs() <= time.to_unix_duration().as_secs())
    }
}

/// If there are any lists, each issuer in the chain must have a current one, as in libpq.
pub(super) fn check(chain: &[&Certificate], lists: &[RevocationList], now: UnixTime) -> Result<(), Error> {
    if lists.is_empty() {
        return Ok(());
    }
    for certificate in chain.iter().map(|certificate| &certificate.tbs_certificate) {
        let of_issuer = lists.iter().filter(|list| list.issuer == certificate.issuer);
        if of_issuer
            .clone()
            .flat_map(|list| &list.revoked)
            .any(|entry| entry.serial_number == certificate.serial_number)
        {
            return Err(CertificateError::Revoked.into());
        }
        if !of_issuer.clone().any(|list| list.is_current(now)) {
            return Err(Error::General(format!("there is no current revocation list of `{}`", certificate.issuer)));
        }
    }
    Ok(())
}
