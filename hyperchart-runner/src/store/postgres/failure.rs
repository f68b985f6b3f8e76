//! Why a request to the database has no answer, whether to ask again, and what to tell the user.

use std::error::Error as _;
use std::time::Duration;
use tokio_postgres::error::SqlState;

/// A part of an error's text, and the fix for it. The first that matches is given.
const ADVICE: [(&str, &str); 11] = [
    ("does not support TLS", "add `sslmode=disable` if the network is trusted"),
    (
        "UnknownIssuer",
        "name its authority's certificate with `sslrootcert=FILE`, or only encrypt with `sslmode=require`",
    ),
    ("not valid for name", "use that name as the host, or check only the authority with `sslmode=verify-ca`"),
    ("certificate expired", "renew the certificate"),
    (
        "UnsupportedSignatureAlgorithm",
        "sign the certificate with SHA-256 or stronger, by a key of the kinds in use today",
    ),
    (
        "UnhandledCriticalExtension",
        "its authority's limits can be checked only without `sslcrl`, and for a certificate with a subjectAltName",
    ),
    ("HandshakeFailure", "the server needs TLS 1.2 or later, and a key of RSA 2048 to 8192, P-256, P-384 or Ed25519"),
    ("password missing", "put it in the URL or in ~/.pgpass, or set PGPASSWORD"),
    ("unsupported authentication method", "log in with a password or a certificate, since GSSAPI is not supported"),
    ("statement pooling mode", "put the pooler in transaction or session mode"),
    (
        "permission denied for database",
        "grant the role CREATE on it, or make the store's schema with the role as its owner",
    ),
];

/// SQLSTATE prefixes: the connection broke, requests collided, or the server is shutting down, full or read-only.
const TRANSIENT_STATES: [&str; 5] = ["08", "40", "57P", "53300", "25006"];

#[derive(Debug)]
pub(super) enum Failure {
    Postgres(tokio_postgres::Error),
    Timeout,
    /// No server would do.
    Connect {
        reason: String,
        is_transient: bool,
    },
}

impl Failure {
    /// Whether asking again may help.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Timeout => true,
            Self::Connect { is_transient, .. } => *is_transient,
            Self::Postgres(error) => match error.code() {
                Some(state) => TRANSIENT_STATES.iter().any(|prefix| state.code().starts_with(prefix)),
                None => error.is_closed() || error.source().is_none_or(|cause| cause.is::<std::io::Error>()),
            },
        }
    }

    /// The cause, and the fix if one is known.
    pub fn reason(&self) -> String {
        let cause = match self {
            Self::Timeout => return "it does not answer".into(),
            Self::Connect { reason, .. } => return reason.clone(),
            Self::Postgres(error) => match (error.as_db_error(), error.source()) {
                (Some(refusal), _) if *refusal.code() == SqlState::UNDEFINED_TABLE => format!(
                    "{}; to bring the store's tables up to date, run any command once as the role that owns them",
                    refusal.message()
                ),
                (Some(refusal), _) => refusal.message().into(),
                (None, Some(source)) => format!("{error}: {source}"),
                (None, None) => error.to_string(),
            },
        };
        match ADVICE.iter().find(|(symptom, _)| cause.contains(symptom)) {
            Some((_, fix)) => format!("{cause}; {fix}"),
            None => cause,
        }
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Postgres(error)
    }
}

/// Gives `work` up after `limit`.
pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::time::timeout(limit, work).await.unwrap_or(Err(Failure::Timeout))
}
