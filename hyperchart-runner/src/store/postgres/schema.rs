//! Makes the tables and brings them up to date, once, however many processes start together.
//!
//! `schema.sql` is the first release's, and never changes. To change the tables, add a file to [`MIGRATIONS`]. The
//! table `hyperchart_store` counts the `migrations` that have been applied. Its `version` says which programs can use
//! the store, so a migration raises that, and [`VERSION`], only if older programs would go wrong after it.

use super::connection::Connection;
use super::database::{Database, RETRY_TIMEOUT};
use super::failure::{Failure, within};
use crate::store::StoreResult;
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;

const VERSION: i32 = 1;

/// Applied in order, in one transaction. Never edit or reorder one that has been released.
const MIGRATIONS: &[&str] = &[include_str!("migrations/001-registry.sql"), include_str!("migrations/002-items.sql")];

/// Read through JSON, since the first release has no such column.
const APPLIED: &str = "coalesce((to_jsonb(hyperchart_store) ->> 'migrations')::integer, 0)";

/// Gives the roles that may use `runs` the same rights on the tables that are not among `old_tables`.
const SHARE_NEW_TABLES: &str = "
    for statement in
        select format('grant %s on %s to %s', privilege_type, added.oid::regclass,
            case grantee when 0 then 'public' else grantee::regrole::text end)
        from pg_class runs, aclexplode(runs.relacl), pg_class added
        where runs.oid = 'runs'::regclass and added.relnamespace = runs.relnamespace and added.relkind = 'r'
            and added.oid <> all(old_tables)
    loop
        execute statement;
    end loop;";

/// Connects for the first time, and gives the store's identity.
pub(super) async fn prepare(database: &Database) -> StoreResult<String> {
    let explain = |failure| database.explain(&failure);
    let connection = database.connect(|_: Option<&str>| {}).await.map_err(explain)?;
    let found = within(RETRY_TIMEOUT, find_or_make(&connection, &database.settings.schema)).await.map_err(explain)?;
    database.add_idle(connection);
    let found = found.first().ok_or_else(|| database.refusal("its table `hyperchart_store` is empty"))?;
    _ = database.has_items.set(found.get("has_items"));
    match found.get("version") {
        ..=VERSION => Ok(found.get("identity")),
        other => Err(database.refusal(format!(
            "its tables are of version {other}, and this program knows only version {VERSION}; upgrade Hyperchart"
        ))),
    }
}

async fn find_or_make(connection: &Connection, schema: &str) -> Result<Vec<Row>, Failure> {
    let find = format!(
        "select version, identity, {APPLIED} as applied, to_regclass('items') is not null as has_items from hyperchart_store"
    );
    let outdated = match connection.query_unprepared(&find, &[]).await {
        Err(Failure::Postgres(error)) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => None,
        Ok(found) if found.first().is_some_and(is_outdated) => Some(found),
        found => return found,
    };
    match (connection.query_unprepared(&upgrade(schema), &[]).await, outdated) {
        // Whoever may only read, or does not own the tables, can still do all that they could before.
        (Err(Failure::Postgres(error)), Some(found)) if is_forbidden(&error) => Ok(found),
        (Err(failure), _) => Err(failure),
        (Ok(_), _) => connection.query_unprepared(&find, &[]).await,
    }
}

fn is_outdated(store: &Row) -> bool {
    store.get::<_, i32>("version") <= VERSION && store.get::<_, i32>("applied") < MIGRATIONS.len() as i32
}

fn is_forbidden(error: &tokio_postgres::Error) -> bool {
    error
        .code()
        .is_some_and(|code| [SqlState::INSUFFICIENT_PRIVILEGE, SqlState::READ_ONLY_SQL_TRANSACTION].contains(code))
}

/// One statement that makes whatever is missing.
fn upgrade(schema: &str) -> String {
    let first_tables = include_str!("schema.sql");
    let guarded = |(number, sql): (usize, &&str)| format!("if applied < {number} then\n{sql}\nend if;\n");
    let migrations: String = (1..).zip(MIGRATIONS).map(guarded).collect();
    let count = MIGRATIONS.len();
    // The catalogs are read as tables, since the server's cache of them may be older than the lock.
    format!(
        "do $make$ declare applied integer; old_tables oid[]; statement text; begin
            perform pg_advisory_xact_lock(hashtext('hyperchart'), hashtext('{schema}'));
            if not exists (select from pg_namespace where nspname = '{schema}') then
                create schema \"{schema}\";
            end if;
            if not exists (select from pg_tables where schemaname = '{schema}' and tablename = 'hyperchart_store') then
                {first_tables}
            end if;
            alter table hyperchart_store add column if not exists migrations integer not null default 0;
            select migrations into applied from hyperchart_store;
            old_tables := array(select oid from pg_class where relkind = 'r');
            {migrations}
            {SHARE_NEW_TABLES}
            update hyperchart_store set migrations = greatest(migrations, {count});
        end $make$"
    )
}
