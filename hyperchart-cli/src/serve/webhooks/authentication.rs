//! How a request shows that its sender knows a webhook's secret.

use axum::http::{HeaderMap, header};
use hmac::{Hmac, KeyInit, Mac};
use hyperchart::model::value::ValueError;
use hyperchart_runner::internal::WEBHOOK_SECRET_PREFIX;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// Forged requests are not counted, so a shorter secret could be guessed.
const SHORTEST_SECRET: usize = 16;

const SIGNATURE: &str = "x-hub-signature-256";

pub(super) struct Secret(String);

impl Secret {
    /// The one in the variable `name`. It is never in the settings, since those are committed.
    pub fn from_variable(name: Option<&str>) -> Result<Self, ValueError> {
        let name = name.unwrap_or(WEBHOOK_SECRET_PREFIX);
        if !name.starts_with(WEBHOOK_SECRET_PREFIX) {
            let problem = format!("it must start with {WEBHOOK_SECRET_PREFIX}, so that no step inherits the variable");
            return Err(ValueError::new(problem).in_field("secretVariable"));
        }
        // A secret that was read from a file often ends with a line break.
        let secret = std::env::var(name).unwrap_or_default().trim().to_owned();
        if secret.len() < SHORTEST_SECRET {
            return Err(ValueError::new(format!(
                "it needs a secret of at least {SHORTEST_SECRET} bytes in {name}; `openssl rand -hex 32` makes one"
            )));
        }
        Ok(Self(secret))
    }

    /// Whether a request with these headers may turn out to be genuine, so that its body is worth reading.
    pub fn may_admit(&self, headers: &HeaderMap) -> bool {
        headers.contains_key(SIGNATURE) || self.is_bearer_token(headers)
    }

    /// Whether a request has the secret as its bearer token, or GitHub's signature of its body.
    pub fn admits(&self, headers: &HeaderMap, body: &[u8]) -> bool {
        self.is_bearer_token(headers) || self.has_signed(headers, body)
    }

    fn is_bearer_token(&self, headers: &HeaderMap) -> bool {
        let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        // Hashed first, so that the time that the comparison takes says nothing of the secret's length either.
        given.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && Sha256::digest(token.trim())[..].ct_eq(&Sha256::digest(&self.0)[..]).into()
        })
    }

    fn has_signed(&self, headers: &HeaderMap, body: &[u8]) -> bool {
        let (Some(given), Ok(mac)) = (headers.get(SIGNATURE), Hmac::<Sha256>::new_from_slice(self.0.as_bytes())) else {
            return false;
        };
        let expected = format!("sha256={}", hex::encode(mac.chain_update(body).finalize().into_bytes()));
        given.as_bytes().to_ascii_lowercase().ct_eq(expected.as_bytes()).into()
    }
}
