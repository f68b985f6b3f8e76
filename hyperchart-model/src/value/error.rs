//! Why a value could not be encoded or decoded, and where in it.

use std::fmt::{self, Display};

/// A value does not fit a type, or a type's value cannot be JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueError {
    /// The way from the top of the value to the fault, such as `chapters[2].title`.
    pub field: String,
    /// What is wrong there.
    pub problem: String,
}

impl ValueError {
    /// A fault in the value as a whole.
    pub fn new(problem: impl Display) -> Self {
        Self { field: String::new(), problem: problem.to_string() }
    }

    /// The same fault, seen from the object that holds the value under `key`.
    pub fn in_field(mut self, key: &str) -> Self {
        let dot = if self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        self.field = format!("{key}{dot}{}", self.field);
        self
    }

    /// The same fault, seen from the array that holds the value at `index`.
    pub fn in_item(self, index: usize) -> Self {
        self.in_field(&format!("[{index}]"))
    }
}

impl Display for ValueError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.field.as_str() {
            "" => out.write_str(&self.problem),
            field => write!(out, "at `{field}`: {}", self.problem),
        }
    }
}

impl std::error::Error for ValueError {}

impl serde_core::ser::Error for ValueError {
    fn custom<T: Display>(problem: T) -> Self {
        Self::new(problem)
    }
}

impl serde_core::de::Error for ValueError {
    fn custom<T: Display>(problem: T) -> Self {
        Self::new(problem)
    }
}
