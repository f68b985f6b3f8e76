//! Runs as people meet them: real processes, files, signals and terminals.

mod bad_input;
mod branches;
mod conformance;
mod crashes;
mod edits;
mod embedding;
mod failures;
mod functions;
mod gates;
mod life;
mod programs;
mod sandbox;
mod scripts;
mod soak;
mod stored;
mod terminal;
