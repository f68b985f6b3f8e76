//! Chooses the cryptography library behind TLS.

use rustls::crypto::{CryptoProvider, ring};

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of aws-lc's time")]
pub(crate) fn provider() -> CryptoProvider {
    ring::default_provider()
}

/// HTTP clients use the process's provider. One that the program has chosen is left in place.
#[cfg(any(feature = "s3", feature = "otlp"))]
pub(crate) fn install() {
    _ = provider().install_default();
}
