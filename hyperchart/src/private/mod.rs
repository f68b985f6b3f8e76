//! What the expansions of `chart!`, `#[data]` and `#[events]` call. Not part of the API.

mod args;
mod call;
mod embed;
mod events;
mod expression;
mod message;
mod route;
mod schema;
mod shape;
mod tables;
mod typing;

pub use crate::model::chart::*;
pub use crate::{Str, Value};
pub use args::*;
pub use call::*;
pub use embed::*;
pub use events::*;
pub use expression::*;
pub use hyperchart_macros::{Events, Shaped};
pub use route::*;
pub use schema::*;
pub use shape::*;
pub use tables::*;
pub use typing::*;

// A chart's module may give these names another meaning.
pub use std::option::Option::{self, None, Some};
pub use std::primitive::{f64, str, u8};
pub use std::result::Result::Ok;
pub use std::string::String;
pub use std::vec::Vec;
