//! Runs that wait, start and call for help with nobody there, through real processes.
//!
//! They are kept in files. `.ci/suites/postgres` runs the same tests again with `TEST_DATABASE_URL` set.

mod keys;
mod many_runs;
mod notices;
mod schedules;
mod serving;
mod signals;
mod site;
mod soak;
mod webhooks;
