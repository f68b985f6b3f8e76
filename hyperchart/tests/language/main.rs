//! Every form of the chart language compiles without a warning, and means what it says.
#![deny(warnings)]

mod charts;
mod checkouts;
mod data;
mod expressions;
mod races;
mod round_trip;
mod running;
mod sandbox;
mod settings;
mod signals;
pub mod surroundings;

fn json(text: &str) -> hyperchart::Value {
    text.parse().expect("the test's JSON is valid")
}
