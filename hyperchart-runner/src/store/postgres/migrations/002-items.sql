-- The items of maps that work in checkouts of their own, and that any worker may do the jobs of.
create table items (
    run bigint references runs on delete cascade,
    name text collate "C",
    branch text not null,
    -- The worker that has its checkout, and where that is.
    worker bigint,
    place text,
    -- Its latest job. `job` is null once that has ended or been taken back.
    ticket bigint not null,
    job bytea,
    posted timestamptz not null,
    -- The lock on the run under which the job was posted. The job is void once the run has another.
    writer bigint not null,
    tenure bigint not null,
    -- A job is taken once, and runs only while `lease` holds.
    is_taken boolean not null default false,
    lease bigint references leases on delete set null,
    -- Which of its worker's requests took it. They are numbered in the order in which they were sent.
    taken_by_request bigint,
    -- Until when its worker keeps a slot free for its next job.
    reserved_until timestamptz,
    refused_by bigint[] not null default '{}',
    refusal text,
    primary key (run, name)
);
create unique index on items (ticket);
create index items_in_line on items (posted) where job is not null and not is_taken;
create index on items (lease) where lease is not null;
create index on items (worker) where reserved_until is not null;

-- What a job's worker and the run's writer tell each other.
create table item_messages (
    run bigint not null references runs on delete cascade,
    ticket bigint,
    to_writer boolean,
    number bigint,
    bytes bytea not null,
    primary key (ticket, to_writer, number)
);
create index on item_messages (run);
