//! Makes the tables, once, however many processes start together.

use super::database::{Database, Failure, PATIENCE, within};
use crate::store::Stored;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Row};

const VERSION: i32 = 1;

/// Connects for the first time, and gives the store's identity.
pub(super) async fn prepare(database: &Database) -> Stored<String> {
    let explain = |failure| database.explain(&failure);
    let connection = database.connect(|_| {}).await.map_err(explain)?;
    let found = within(PATIENCE, find_or_make(&connection.client, &database.settings.schema)).await.map_err(explain)?;
    database.give_back(connection);
    match found.get(0) {
        VERSION => Ok(found.get(1)),
        other => Err(database.refusal(format!(
            "its tables are of version {other}, and this program knows only version {VERSION}; upgrade Hyperchart"
        ))),
    }
}

async fn find_or_make(client: &Client, schema: &str) -> Result<Row, Failure> {
    let find = || client.query_typed_one("select version, identity from hyperchart_store", &[]);
    match find().await {
        Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => {}
        found => return Ok(found?),
    }
    // The catalogs are read as tables, since the server's cache of them may be older than the lock.
    let make = format!(
        "do $make$ begin
            perform pg_advisory_xact_lock(hashtext('hyperchart'), hashtext('{schema}'));
            if not exists (select from pg_namespace where nspname = '{schema}') then
                create schema \"{schema}\";
            end if;
            if not exists (select from pg_tables where schemaname = '{schema}' and tablename = 'hyperchart_store') then
                {}
            end if;
        end $make$",
        include_str!("schema.sql")
    );
    client.batch_execute(&make).await?;
    Ok(find().await?)
}
