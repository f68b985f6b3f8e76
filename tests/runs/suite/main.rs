//! Runs as people meet them: real processes, files, signals and terminals.

mod answers;
mod artifacts;
mod bad_input;
mod blocking;
mod branches;
mod conformance;
mod crashes;
mod edits;
mod embedding;
mod environment;
mod failures;
mod functions;
mod gates;
mod language;
mod life;
mod output;
mod programs;
mod restoring;
mod sandbox;
mod scripts;
mod soak;
mod source;
mod stored;
mod terminal;
mod typescript;
mod wide;
