-- One row: the layout of these tables, and a name that no other store has.
create table hyperchart_store (
    version integer not null,
    identity text not null default md5(random()::text || clock_timestamp()::text)
);
insert into hyperchart_store (version) values (1);

-- One row for each process that writes runs. Deleting it frees them.
create table leases (
    id bigint primary key,
    host text not null,
    pid bigint not null,
    expires timestamptz not null,
    -- What a worker offers: its name, the revisions that it was built with, and whether it takes chart.json runs.
    worker bigint,
    revisions text[] not null,
    takes_json boolean not null
);

-- The revisions of compiled charts, in the order in which they were first seen.
create table revisions (
    hash text primary key,
    chart text not null,
    age bigint generated always as identity
);

create table runs (
    key bigint generated always as identity primary key,
    id text collate "C" not null unique,
    -- The writer: its process's lease, and the fencing token that tells that process's locks apart.
    lease bigint references leases on delete set null,
    tenure bigint,
    -- The order for workers. There is one exactly when `branches` is not null.
    branches text[],
    retry text[] not null default '{}',
    chart text,
    revision text,
    -- When it next needs a worker; null if only a person can move it.
    due timestamptz,
    -- Whether anything has been left for it since a worker took it.
    called boolean not null default false,
    -- How many writers in a row lost their leases while they had it, with no progress in between.
    crashes integer not null default 0,
    refused_by bigint[] not null default '{}',
    refusal text
);
-- A queue for each compiled chart and one for every chart.json, so that no worker walks through the runs of others.
create index runs_in_line on runs ((case when revision is null then '' else chart end), due)
    where due is not null and lease is null;
create index runs_suspected on runs (crashes desc, due) where crashes >= 2 and due is not null and lease is null;
create index on runs (lease) where lease is not null;

-- log.jsonl, one row for each append. Bytes, since jsonb would reorder keys and refuse \u0000.
create table log (
    run bigint,
    start bigint,
    bytes bytea not null,
    primary key (run, start)
) with (toast_tuple_target = 8160);
-- Not compressed, so that a piece of a long row can be read without the rest.
alter table log alter bytes set storage external;

-- In place of a foreign key, whose check every append would pay for. An append locks its run's row anyway.
create function delete_log() returns trigger language plpgsql set search_path from current as $$
begin
    delete from log where run = old.key;
    return null;
end $$;
create trigger delete_log after delete on runs for each row execute function delete_log();

-- For a statement that has just locked the run. Being volatile, it sees what was appended since that statement began.
create function present_log_length(key bigint) returns bigint language plpgsql volatile as $$
begin
    return coalesce((select start + length(bytes) from log where run = key order by start desc limit 1), 0);
end $$;

-- Part 0, and what has been appended to it. `token` lets a repeated request find its own work.
create table documents (
    run bigint references runs on delete cascade,
    name text collate "C",
    part bigint,
    token bigint not null,
    bytes bytea not null,
    primary key (run, name, part)
);

-- Pinned files. Part 0 is written last, and has the `location` of content that is kept elsewhere.
create table objects (
    run bigint references runs on delete cascade,
    hash text collate "C",
    part bigint,
    size bigint not null,
    bytes bytea not null,
    location text,
    primary key (run, hash, part)
);
alter table objects alter bytes set storage external;

-- Whether a worker with this offer may take a run. It moves a run only to a newer revision, and only
-- once no worker has the run's own, so a run never goes back and forth between two.
-- Not in plain SQL, which would be planned again by every statement that calls it.
create function may_take(run runs, offer leases) returns boolean language plpgsql stable as $$
begin
    if offer.worker is null or offer.worker = any(run.refused_by) then
        return false;
    elsif run.revision is null then
        return offer.takes_json;
    elsif run.revision = any(offer.revisions) then
        return true;
    end if;
    return exists (
        select from revisions ours, revisions theirs
        where ours.hash = any(offer.revisions) and theirs.hash = run.revision
            and ours.chart = theirs.chart and ours.age > theirs.age
    ) and not exists (
        select from leases
        where run.revision = any(leases.revisions) and expires > now() and worker <> all(run.refused_by)
    );
end $$;
