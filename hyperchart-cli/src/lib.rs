//! The `hyperchart` command, as a library.
