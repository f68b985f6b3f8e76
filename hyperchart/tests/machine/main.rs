//! The machine and the test kit, through their public API.

mod conformance;
