//! What every request must pass, and the headers that every response gets.
//!
//! The token is the first part of the path. A cookie would also go to every other server on the host.

use crate::inspector::error::{InspectorError, Result};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use std::net::IpAddr;
use std::sync::Arc;
use subtle::ConstantTimeEq;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; frame-ancestors";

pub(super) struct Guard {
    pub token: String,
    pub host: String,
    bound: IpAddr,
    origins: Vec<String>,
    policy: String,
}

impl Guard {
    pub fn new(host: String, bound: IpAddr, origins: &[String]) -> Result<Self> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(std::io::Error::other)?;
        let origins = origins.iter().map(|given| origin(given).ok_or_else(|| InspectorError::BadOrigin(given.clone())));
        let origins = origins.collect::<Result<Vec<_>>>()?;
        let policy = format!("{POLICY} {}", if origins.is_empty() { "'none'".into() } else { origins.join(" ") });
        Ok(Self { token: format!("{:032x}", u128::from_le_bytes(secret)), host, bound, origins, policy })
    }

    /// Serves `routes` under the token.
    pub fn around(self, routes: Router) -> Router {
        Router::new().fallback_service(routes).layer(middleware::from_fn_with_state(Arc::new(self), pass))
    }

    /// A page that points its own name at this machine sends that name. A tunnel may change the port.
    fn is_our_host(&self, host: &str) -> bool {
        let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else { return false };
        let name = authority.host();
        match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || address == self.bound || self.bound.is_unspecified(),
            Err(_) => name.eq_ignore_ascii_case("localhost") || name.eq_ignore_ascii_case(&self.host),
        }
    }

    /// The rest of the request's path and query, if it may pass.
    fn admit<'a>(&self, headers: &HeaderMap, uri: &'a Uri) -> Result<&'a str, &'static str> {
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).filter(|host| self.is_our_host(host));
        let host = host.ok_or("The inspector does not answer to this host name.\n")?;
        let is_allowed = |origin: &HeaderValue| *origin == format!("http://{host}") || self.is_guest(origin);
        if !headers.get_all(header::ORIGIN).iter().all(is_allowed) {
            return Err("The inspector does not answer pages of this origin.\n");
        }
        let path = uri.path_and_query().and_then(|path| path.as_str().strip_prefix('/')).unwrap_or_default();
        let (token, rest) = path.split_at(path.find(['/', '?']).unwrap_or(path.len()));
        let is_ours = bool::from(token.as_bytes().ct_eq(self.token.as_bytes()));
        is_ours.then_some(rest).ok_or("This URL lacks the inspector's token. Use the whole URL that it printed.\n")
    }

    fn is_guest(&self, origin: &HeaderValue) -> bool {
        self.origins.iter().any(|allowed| origin == allowed)
    }
}

/// `given` as a browser would send it.
fn origin(given: &str) -> Option<String> {
    let uri: Uri = given.parse().ok().filter(|uri: &Uri| uri.path() == "/" && uri.query().is_none())?;
    let scheme = uri.scheme_str()?;
    let authority = uri.authority()?.as_str();
    let is_plain = authority.chars().all(|c| c.is_ascii_alphanumeric() || "-.:[]".contains(c));
    is_plain.then(|| format!("{scheme}://{authority}").to_ascii_lowercase())
}

async fn pass(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    let guest = request.headers().get(header::ORIGIN).filter(|origin| guard.is_guest(origin)).cloned();
    let inner = guard
        .admit(request.headers(), request.uri())
        .map(|rest| rest.parse::<Uri>().ok().filter(|_| rest.starts_with('/')));
    let mut response = match inner {
        Err(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
        Ok(None) => Redirect::temporary(&format!("/{}/", guard.token)).into_response(),
        Ok(_) if request.method() == Method::OPTIONS => {
            (StatusCode::NO_CONTENT, [(header::ACCESS_CONTROL_ALLOW_HEADERS, "content-type")]).into_response()
        }
        Ok(Some(uri)) => {
            *request.uri_mut() = uri;
            next.run(request).await
        }
    };
    let always = [
        (header::CONTENT_SECURITY_POLICY, guard.policy.as_str()),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    ];
    let headers = response.headers_mut();
    headers.extend(always.into_iter().filter_map(|(name, value)| Some((name, HeaderValue::from_str(value).ok()?))));
    headers.extend(guest.map(|origin| (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    response
}
