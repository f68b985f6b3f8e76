//! The statements for a run's documents.

/// Starts a statement with `writable`, which has a row if run `$1` exists and, unless `$2` is null, is
/// locked under lease `$2` with number `$3`. With no number, as for the job of an item, that lease need only hold.
/// The commit is synced only if `$4`.
macro_rules! writing {
    ($rest:literal) => {
        concat!(
            "with writable as (
                select key, case when not $4 then set_config('synchronous_commit', 'off', true) end
                from runs where key = $1 and ($2::bigint is null
                    or ($3::bigint is null or lease = $2 and tenure = $3) and exists (select from leases where id = $2 and expires > now()))
            )",
            $rest
        )
    };
}
pub(super) use writing;

/// What each part has from byte `$3` of the whole on. The first is there even if that is nothing.
pub(super) const GET: &str = "
    select case when finish > $3 then substring(bytes from greatest($3 - finish + length(bytes), 0)::int + 1) else '' end
    from (
        select part, bytes, sum(length(bytes)) over earlier as finish, row_number() over earlier as place
        from documents where run = $1 and name = $2 window earlier as (order by part rows unbounded preceding)
    ) as parts
    where finish > $3 or place = 1 order by part";

/// The same, up to byte `$4`.
pub(super) const GET_PIECE: &str = "
    select substring(
        bytes from (least(greatest($3, start), finish) - start)::int + 1
        for greatest(least($4, finish) - greatest($3, start), 0)::int
    )
    from (
        select part, bytes, sum(length(bytes)) over earlier - length(bytes) as start,
            sum(length(bytes)) over earlier as finish, row_number() over earlier as place
        from documents where run = $1 and name = $2 window earlier as (order by part rows unbounded preceding)
    ) as parts
    where finish > $3 and start < $4 or place = 1 order by part";

pub(super) const SIZE: &str = "select sum(length(bytes)) from documents where run = $1 and name = $2";

/// Steps from one name in the folder `$2` to the next, past whatever is inside it. `$3` follows all of
/// them, and `0` follows `/`.
pub(super) const LIST: &str = "
    with recursive found (name) as (
        select min(name) from documents where run = $1 and name > $2 and name < $3
        union all
        select (
            select min(name) from documents where run = $1 and name < $3 and name > found.name and name >= case
                when strpos(substr(found.name, length($2) + 1), '/') = 0 then found.name
                else $2 || split_part(substr(found.name, length($2) + 1), '/', 1) || '0' end
        ) from found where name is not null
    )
    select distinct split_part(substr(name, length($2) + 1), '/', 1) from found where name is not null order by 1";

pub(super) const PUT: &str = writing!(
    ", dropped as (
        delete from documents using writable where run = key and name = $5 and part > 0
    ), kept as (
        insert into documents select key, $5, 0, 0, $6 from writable
        on conflict (run, name, part) do update set bytes = excluded.bytes, token = 0
    )
    select * from writable"
);

/// Leaves alone what is as it should be, since a run posts all its open gates again whenever it is taken.
pub(super) const PUT_ALL: &str = writing!(
    ", dropped as (
        delete from documents using writable where run = key and name = any($5) and part > 0
    ), kept as (
        insert into documents select key, new.name, 0, 0, new.bytes
        from writable, unnest($5::text[], $6::bytea[]) as new (name, bytes)
        where new.bytes is distinct from (select bytes from documents where run = key and name = new.name and part = 0)
        on conflict (run, name, part) do update set bytes = excluded.bytes, token = 0
    )
    select * from writable"
);

pub(super) const HOLDS: &str = "
    select array(
        select exists (select from documents where run = $1 and name = wanted)
        from unnest($2::text[]) with ordinality as asked (wanted, place) order by place
    )";

pub(super) const PUT_NEW: &str = writing!(
    "insert into documents select key, $5, 0, $7, $6 from writable
    on conflict (run, name, part) do update set token = documents.token returning token = $7"
);

/// Says whether the part is there. It is not if another took its number at the same moment.
pub(super) const APPEND: &str = writing!(
    ", recent as (
        select part, token from documents where run = $1 and name = $5 order by part desc limit 8
    ), added as (
        insert into documents select key, $5, (select coalesce(max(part) + 1, 0) from recent), $7, $6 from writable
        where not exists (select from recent where token = $7)
        on conflict do nothing returning token
    )
    select exists (select from added) or exists (select from recent where token = $7), * from writable"
);

pub(super) const REMOVE: &str = writing!(
    ", dropped as (
        delete from documents using writable
        where run = key and name >= $5 and name < $5 || '0' and (name = $5 or starts_with(name, $5 || '/'))
    )
    select * from writable"
);
