//! The inspector over HTTP, as its library and as `hyperchart view`.

mod api;
mod command;
mod drawing;
mod library;
mod safety;
mod support;
