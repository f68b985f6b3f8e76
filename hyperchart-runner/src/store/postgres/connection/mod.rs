//! One connection to the database, made directly or through a pooler.
//!
//! A direct connection has a session to itself, so it makes its settings once and keeps its statements prepared.
//! A pooler such as PgBouncer may run each transaction in another session, which other applications use too. There
//! nothing may outlast a transaction: each statement is sent unnamed, in a transaction that makes the settings anew.

mod announced_pid;
mod connector;

pub(super) use connector::{Connector, Listener};

use super::failure::Failure;
use super::settings::Settings;
use std::collections::HashMap;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row, SimpleQueryMessage, Statement};

/// Statements are planned once, perhaps while the tables are empty, and all of them go by an index.
const SESSION_SETTINGS: [(&str, &str); 6] = [
    ("plan_cache_mode", "force_generic_plan"),
    ("jit", "off"),
    ("enable_seqscan", "off"),
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("default_transaction_isolation", "read committed"),
];

/// The time limit frees the locks of a process that froze just before it could send its `commit`.
const BEGIN: &str = "begin isolation level read committed; set local idle_in_transaction_session_timeout = '5s'";

/// A value for one of a statement's `$1`, `$2` and so on.
pub(super) trait Param: ToSql + Sync {
    /// An unnamed statement is sent together with its values, so the server cannot be asked for their types.
    fn sql_type(&self) -> Type;
}

impl<T: ToSql + Sync> Param for T {
    fn sql_type(&self) -> Type {
        let single = [Type::INT8, Type::INT4, Type::FLOAT8, Type::BOOL, Type::TEXT, Type::BYTEA];
        let arrays = [Type::INT8_ARRAY, Type::TEXT_ARRAY, Type::BYTEA_ARRAY];
        single.into_iter().chain(arrays).find(T::accepts).unwrap_or(Type::UNKNOWN)
    }
}

pub(super) type Params<'a> = &'a [&'a dyn Param];

pub(super) struct Connection {
    client: Client,
    session: Session,
    is_standby: bool,
    is_read_only: bool,
}

enum Session {
    Own { prepared: HashMap<&'static str, Statement> },
    Pooled { begin: String },
}

/// A statement that makes the settings that all others rely on, for the transaction or else for the session.
fn configure(schema: &str, for_transaction: bool) -> String {
    let set = |name: &str, value: &str| format!("set_config('{name}', '{value}', {for_transaction})");
    let fixed = SESSION_SETTINGS.map(|(name, value)| set(name, value)).join(", ");
    let search_path = set("search_path", &format!("\"{schema}\""));
    let sync = set("synchronous_commit", "on");
    format!("select {search_path}, {fixed}, case current_setting('synchronous_commit') when 'off' then {sync} end")
}

impl Connection {
    /// Finds out what is behind `client`, and sets the session up if it is ours, in one round trip.
    async fn set_up(client: Client, settings: &Settings) -> Result<Self, Failure> {
        // A pooler announces a process id that it has made up, since no one process serves the connection.
        let is_ours = match settings.is_pooled {
            Some(is_pooled) => (!is_pooled).to_string(),
            None => format!("pg_backend_pid() = {}", announced_pid::of(&client).await?),
        };
        let questions = format!("{is_ours}, pg_is_in_recovery(), current_setting('transaction_read_only')::bool");
        let sql = format!("select {questions}; {} where {is_ours}", configure(&settings.schema, false));
        let answers = client.simple_query(&sql).await?.into_iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some([0, 1, 2].map(|column| matches!(row.try_get(column), Ok(Some("t"))))),
            _ => None,
        });
        let [is_ours, is_standby, is_read_only] = answers.unwrap_or_default();
        let session = if is_ours {
            Session::Own { prepared: HashMap::new() }
        } else {
            Session::Pooled { begin: format!("{BEGIN}; {}", configure(&settings.schema, true)) }
        };
        Ok(Self { client, session, is_standby, is_read_only })
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    /// Whether the session is shared, so that it cannot `listen`.
    pub fn is_pooled(&self) -> bool {
        matches!(self.session, Session::Pooled { .. })
    }

    /// Runs and commits a statement that is worth keeping prepared.
    pub async fn query(&mut self, sql: &'static str, params: Params<'_>) -> Result<Vec<Row>, Failure> {
        let Session::Own { prepared } = &mut self.session else { return self.query_unprepared(sql, params).await };
        if !prepared.contains_key(sql) {
            prepared.insert(sql, self.client.prepare(sql).await?);
        }
        let values: Vec<_> = params.iter().map(|param| *param as &(dyn ToSql + Sync)).collect();
        Ok(self.client.query(&prepared[sql], &values).await?)
    }

    /// Runs and commits a statement in one round trip.
    pub async fn query_unprepared(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>, Failure> {
        let values: Vec<_> = params.iter().map(|param| (*param as &(dyn ToSql + Sync), param.sql_type())).collect();
        let statement = self.client.query_typed(sql, &values);
        let Session::Pooled { begin } = &self.session else { return Ok(statement.await?) };
        // Each request is queued when it is first polled, so the three are sent in order with no wait between them.
        // After a failure, `commit` rolls back.
        let (begun, rows, committed) =
            tokio::join!(biased; self.client.batch_execute(begin), statement, self.client.batch_execute("commit"));
        begun?;
        let rows = rows?;
        committed?;
        Ok(rows)
    }
}
