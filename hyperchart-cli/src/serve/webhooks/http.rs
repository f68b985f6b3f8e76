//! The webhooks' port: its limits, and the answers that it gives.

use super::{Delivery, Refusal, Webhooks};
use crate::serve::log;
use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyperchart::Value;
use hyperchart_runner::internal::text;
use hyperchart_runner::{Error, Result};
use sha2::{Digest, Sha256};
use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// As much as GitHub sends.
const MAX_BODY_BYTES: usize = 25 << 20;

/// For all the requests that are under way. A body is read before its signature can be checked.
const MAX_HELD_BYTES: usize = 4 * MAX_BODY_BYTES;

const HEADER_PATIENCE: Duration = Duration::from_secs(10);
const BODY_PATIENCE: Duration = Duration::from_secs(30);

/// Further ones wait to be accepted, so that a flood leaves the server file descriptors for its other work.
const MOST_CONNECTIONS: usize = 128;

/// The pause after the system has refused a connection.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// For each webhook. Only genuine requests count, so forged ones cannot use it up.
const MAX_PER_MINUTE: u32 = 1_200;

/// Further deliveries wait their turn.
const MOST_AT_ONCE: usize = 8;

/// Longer ids are hashed, since they become part of a key.
const LONGEST_ID: usize = 200;

const PATH: &str = "/hooks/";

struct Port {
    webhooks: Webhooks,
    held_bytes: Arc<Semaphore>,
    turns: Arc<Semaphore>,
    /// By webhook: when its present minute began, and how many requests it has had since.
    minutes: Mutex<HashMap<String, (Instant, u32)>>,
    /// When a request that may be forged was last logged.
    last_complaint: Mutex<Option<Instant>>,
}

/// The answer to a request that has changed nothing.
struct Rejection(StatusCode, String);

fn reject(status: StatusCode, why: impl Into<String>) -> Rejection {
    Rejection(status, why.into())
}

impl From<Refusal> for Rejection {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unfit(why) => Self(StatusCode::UNPROCESSABLE_ENTITY, why),
            Refusal::NoSuchRun(why) => Self(StatusCode::NOT_FOUND, why),
            Refusal::RunIsOver(why) => Self(StatusCode::CONFLICT, why),
            Refusal::Unavailable(why) => Self(StatusCode::SERVICE_UNAVAILABLE, why),
        }
    }
}

impl Webhooks {
    /// Takes requests at `address` for as long as the runtime lasts. Gives each webhook's URL.
    pub async fn listen(self, address: &str) -> Result<BTreeMap<String, String>> {
        let refusal = |source: std::io::Error| Error::System {
            doing: format!("take webhooks at {address}"),
            source: std::io::Error::other(format!("{source}; choose another HOST:PORT with --webhook-address")),
        };
        let listener = TcpListener::bind(address).await.map_err(refusal)?;
        let bound = listener.local_addr().map_err(refusal)?;
        let urls = self.by_name.keys().map(|name| (name.clone(), format!("http://{bound}{PATH}{name}"))).collect();
        let port = Port {
            webhooks: self,
            held_bytes: Arc::new(Semaphore::new(MAX_HELD_BYTES)),
            turns: Arc::new(Semaphore::new(MOST_AT_ONCE)),
            minutes: Mutex::default(),
            last_complaint: Mutex::default(),
        };
        tokio::spawn(accept_connections(listener, Arc::new(port)));
        Ok(urls)
    }
}

fn json(status: StatusCode, body: &Value) -> Response {
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    let mut response = (status, headers, format!("{body}\n")).into_response();
    let advice = match status {
        StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
        StatusCode::METHOD_NOT_ALLOWED => Some((header::ALLOW, "POST")),
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "60")),
        _ => None,
    };
    response.headers_mut().extend(advice.map(|(name, value)| (name, header::HeaderValue::from_static(value))));
    response
}

/// `axum::serve` limits neither the number of connections nor how long one may say nothing.
async fn accept_connections(listener: TcpListener, port: Arc<Port>) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let port = port.clone();
        let service = service_fn(move |request: Request<_>| answer(port.clone(), request.map(Body::new)));
        let mut settings = http1::Builder::new();
        settings.timer(TokioTimer::new()).header_read_timeout(HEADER_PATIENCE).keep_alive(false);
        let connection = settings.serve_connection(TokioIo::new(stream), service);
        tokio::spawn(async move { drop((connection.await, place)) });
    }
}

async fn answer(port: Arc<Port>, request: Request) -> Result<Response, Infallible> {
    Ok(match port.take(request).await {
        Ok(answer) => json(StatusCode::OK, &answer),
        Err(Rejection(status, why)) => json(status, &Value::object([("error", why.into())])),
    })
}

impl Port {
    async fn take(self: Arc<Self>, request: Request) -> Result<Value, Rejection> {
        let (head, body) = request.into_parts();
        let name = head.uri.path().strip_prefix(PATH).filter(|name| self.webhooks.by_name.contains_key(*name));
        let name = name.ok_or_else(|| reject(StatusCode::NOT_FOUND, "there is no such webhook"))?.to_owned();
        if head.method != Method::POST {
            return Err(reject(StatusCode::METHOD_NOT_ALLOWED, "a webhook takes only POST"));
        }
        let admitted = self.admit(&name, &head.headers, body).await;
        let (body, held) = admitted.inspect_err(|Rejection(_, why)| self.complain(&name, why))?;

        // A task of its own, since GitHub hangs up after ten seconds and does not try again.
        let delivered = tokio::spawn(async move {
            let _turn = (self.turns.clone().acquire_owned().await, held);
            tokio::task::spawn_blocking(move || self.deliver(&name, &head.headers, &body)).await
        });
        let broken = || Err(reject(StatusCode::INTERNAL_SERVER_ERROR, "the delivery broke off; send it again"));
        delivered.await.and_then(|delivered| delivered).unwrap_or_else(|_| broken())
    }

    /// The body of a request that is genuine and within the limits, and its share of the memory.
    async fn admit(&self, name: &str, headers: &HeaderMap, body: Body) -> Result<HeldBody, Rejection> {
        let secret = &self.webhooks.by_name[name].secret;
        let forged = || reject(StatusCode::UNAUTHORIZED, "the signature or the bearer token is missing or wrong");
        if !secret.may_admit(headers) {
            return Err(forged());
        }
        let read = tokio::time::timeout(BODY_PATIENCE, self.read(headers, body)).await;
        let (body, held) =
            read.map_err(|_| reject(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive"))??;
        if !secret.admits(headers, &body) {
            return Err(forged());
        }
        let mut minutes = self.minutes.lock().unwrap_or_else(PoisonError::into_inner);
        let (began, count) = minutes.entry(name.into()).or_insert((Instant::now(), 0));
        if began.elapsed() >= Duration::from_secs(60) {
            (*began, *count) = (Instant::now(), 0);
        }
        if *count >= MAX_PER_MINUTE {
            return Err(reject(
                StatusCode::TOO_MANY_REQUESTS,
                format!("a webhook takes {MAX_PER_MINUTE} requests a minute"),
            ));
        }
        *count += 1;
        Ok((body, held))
    }

    async fn read(&self, headers: &HeaderMap, body: Body) -> Result<HeldBody, Rejection> {
        let too_large =
            || reject(StatusCode::PAYLOAD_TOO_LARGE, format!("a body may have {} MiB", MAX_BODY_BYTES >> 20));
        let stated = header_text(headers, "content-length").and_then(|length| length.parse::<u64>().ok());
        if stated.is_some_and(|length| length > MAX_BODY_BYTES as u64) {
            return Err(too_large());
        }
        let hold = |bytes: usize| {
            let held = self.held_bytes.clone().try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX));
            held.map_err(|_| reject(StatusCode::SERVICE_UNAVAILABLE, "too many large requests are under way"))
        };
        let (mut chunks, mut bytes, mut held) = (body.into_data_stream(), Vec::new(), hold(0)?);
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| reject(StatusCode::BAD_REQUEST, "the body broke off"))?;
            if bytes.len() + chunk.len() > MAX_BODY_BYTES {
                return Err(too_large());
            }
            held.merge(hold(chunk.len())?);
            bytes.extend_from_slice(&chunk);
        }
        Ok((bytes, held))
    }

    /// Anyone can cause these lines, so there is at most one a second.
    fn complain(&self, name: &str, why: &str) {
        let mut last = self.last_complaint.lock().unwrap_or_else(PoisonError::into_inner);
        if last.is_none_or(|last| last.elapsed() >= Duration::from_secs(1)) {
            *last = Some(Instant::now());
            log(&format!("webhook {name}: refused: {why}"));
        }
    }

    fn deliver(&self, name: &str, headers: &HeaderMap, body: &[u8]) -> Result<Value, Rejection> {
        let delivered = delivery(headers, body)
            .and_then(|delivery| Ok(self.webhooks.deliver(name, &self.webhooks.by_name[name], &delivery)?));
        match &delivered {
            Ok(answer) => log(&format!("webhook {name}: {answer}")),
            Err(Rejection(_, why)) => log(&format!("webhook {name}: refused: {}", text::shortened(why, 2000))),
        }
        delivered
    }
}

type HeldBody = (Vec<u8>, OwnedSemaphorePermit);

fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok().filter(|text| !text.is_empty())
}

fn delivery(headers: &HeaderMap, bytes: &[u8]) -> Result<Delivery, Rejection> {
    // GitHub's default is a form with one field. `curl -d` calls JSON a form too, so the content type says nothing.
    let json = match bytes.strip_prefix(b"payload=") {
        Some(field) => {
            let spaced: Vec<_> = field.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
            text::decode_json(&percent_encoding::percent_decode(&spaced).collect::<Vec<_>>())
        }
        None if bytes.is_empty() => Ok(Value::Null),
        None => text::decode_json(bytes),
    };
    let body = json.map_err(|error| reject(StatusCode::BAD_REQUEST, format!("the body cannot be read: {error}")))?;
    let id = match header_text(headers, "x-github-delivery").or(header_text(headers, "idempotency-key")) {
        Some(id) if id.len() <= LONGEST_ID => id.into(),
        id => hex::encode(Sha256::digest(id.map_or(bytes, str::as_bytes))),
    };
    Ok(Delivery { event: header_text(headers, "x-github-event").map(String::from), id, body })
}
