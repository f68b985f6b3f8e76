-- What belongs to no one run: keys, schedules, and which runs have notices to deliver.
create table registry (
    name text collate "C" primary key,
    bytes bytea not null
);
