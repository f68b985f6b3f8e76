//! Snapshots, checkouts and merges, in real repositories.

mod charts;
mod checkouts;
mod commits;
mod forks;
mod library;
mod merges;
mod repo;
mod rewinds;
mod snapshots;
mod soak;
