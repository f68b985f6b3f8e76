//! Opens connections: chooses among the URL's servers, and tries each with and without TLS as `sslmode` says.

use super::super::failure::{Failure, within};
use super::super::settings::{Server, Settings, Target};
use super::Connection;
use crate::store::StoreResult;
use std::error::Error as _;
use std::sync::atomic::{AtomicUsize, Ordering};
use tokio_postgres::AsyncMessage;
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres_rustls::MakeRustlsConnect;

/// Is called with the payload of each notification, and with `None` when the connection has ended.
pub(in crate::store::postgres) trait Listener:
    Fn(Option<&str>) + Clone + Send + Sync + 'static
{
}

impl<T: Fn(Option<&str>) + Clone + Send + Sync + 'static> Listener for T {}

pub(in crate::store::postgres) struct Connector {
    tls: MakeRustlsConnect,
    /// The server that was last used. It is tried first, so that a dead one before it does not delay every connection.
    last_used: AtomicUsize,
}

/// How well a server suits `target_session_attrs`.
enum Fit {
    Good,
    /// It is used if no server is better.
    Fallback,
    /// It is not used, since it is this.
    Unfit(&'static str),
}

impl Connector {
    pub fn new(settings: &Settings) -> StoreResult<Self> {
        Ok(Self { tls: settings.tls.connector()?, last_used: AtomicUsize::new(0) })
    }

    pub async fn connect(&self, settings: &Settings, listener: impl Listener) -> Result<Connection, Failure> {
        let count = settings.servers.len();
        let first = self.last_used.load(Ordering::Relaxed);
        let mut fallback = None;
        let mut failures = Vec::new();
        for index in (first..count).chain(0..first) {
            let server = &settings.servers[index];
            match self.connect_to(server, settings, &listener).await {
                Ok(connection) => match fit(settings.target, &connection) {
                    Fit::Good => {
                        self.last_used.store(index, Ordering::Relaxed);
                        return Ok(connection);
                    }
                    Fit::Fallback => fallback = fallback.or(Some(connection)),
                    Fit::Unfit(kind) => {
                        let reason = format!("it is {kind}, which `target_session_attrs` rules out");
                        // A failover may be under way.
                        failures.push((server, Failure::Connect { reason, is_transient: true }));
                    }
                },
                Err(failure) => failures.push((server, failure)),
            }
        }
        fallback.ok_or_else(|| summarize(&failures, settings))
    }

    async fn connect_to(
        &self,
        server: &Server,
        settings: &Settings,
        listener: &impl Listener,
    ) -> Result<Connection, Failure> {
        let (first_way, second_way) = settings.tls.attempts(server);
        let first = match self.attempt(server, first_way, settings, listener).await {
            Err(failure) if may_depend_on_tls(&failure) => failure,
            outcome => return outcome,
        };
        let Some(second_way) = second_way else { return Err(first) };
        self.attempt(server, second_way, settings, listener).await.map_err(|second| {
            if first.reason() == second.reason() {
                return second;
            }
            let how = if second_way == SslMode::Disable { "without" } else { "with" };
            let reason = format!("{}; and {how} TLS: {}", first.reason(), second.reason());
            Failure::Connect { reason, is_transient: first.is_transient() || second.is_transient() }
        })
    }

    async fn attempt(
        &self,
        server: &Server,
        ssl_mode: SslMode,
        settings: &Settings,
        listener: &impl Listener,
    ) -> Result<Connection, Failure> {
        let mut config = server.config.clone();
        config.ssl_mode(ssl_mode);
        // The library's limit covers only reaching the server. Logging in gets as long again.
        let limit = config.get_connect_timeout().copied().unwrap_or_default() * 2;
        let listener = listener.clone();
        within(limit, async {
            let (client, mut socket) = config.connect(self.tls.clone()).await?;
            tokio::spawn(async move {
                while let Some(Ok(message)) = std::future::poll_fn(|task| socket.poll_message(task)).await {
                    if let AsyncMessage::Notification(notification) = message {
                        listener(Some(notification.payload()));
                    }
                }
                drop(socket);
                listener(None);
            });
            Connection::set_up(client, settings).await
        })
        .await
    }
}

fn fit(target: Target, connection: &Connection) -> Fit {
    let Connection { is_standby, is_read_only, .. } = *connection;
    match target {
        // libpq would take the first that answers, but a store is of little use if it cannot be written.
        Target::Any if is_read_only => Fit::Fallback,
        Target::PreferStandby if !is_standby => Fit::Fallback,
        Target::ReadWrite if is_read_only => Fit::Unfit("read-only"),
        Target::ReadOnly if !is_read_only => Fit::Unfit("writable"),
        Target::Primary if is_standby => Fit::Unfit("a standby"),
        Target::Standby if !is_standby => Fit::Unfit("a primary"),
        _ => Fit::Good,
    }
}

/// Whether the handshake failed, or the server's rules turned the connection away. PgBouncer calls that a violation.
fn may_depend_on_tls(failure: &Failure) -> bool {
    let Failure::Postgres(error) = failure else { return false };
    match error.code() {
        Some(state) => [SqlState::INVALID_AUTHORIZATION_SPECIFICATION, SqlState::PROTOCOL_VIOLATION].contains(state),
        // The library has no way to ask for the kind of an error.
        None => error.source().is_some() && error.to_string().contains("TLS handshake"),
    }
}

/// One failure that gives each server's.
fn summarize(failures: &[(&Server, Failure)], settings: &Settings) -> Failure {
    let describe = |(server, failure): &(&Server, Failure)| match failures.len() {
        1 => failure.reason(),
        _ => format!("{} port {}: {}", server.host, server.port, failure.reason()),
    };
    let mut reason = failures.iter().map(describe).collect::<Vec<_>>().join("; ");
    for remark in &settings.remarks {
        reason += &format!(" ({remark})");
    }
    Failure::Connect { reason, is_transient: failures.iter().any(|(_, failure)| failure.is_transient()) }
}
