//! A chart as a picture.

mod mermaid;

pub use mermaid::mermaid;
