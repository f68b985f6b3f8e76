//! Every form of the chart language compiles without a warning, and means what it says.
#![deny(warnings)]

mod charts;
