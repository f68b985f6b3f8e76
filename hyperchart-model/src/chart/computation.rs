//! Rust expressions in a chart.

use super::{Binding, Expr, List, Mark, Ref, Target, Transition, Type};
use crate::{Str, Value};

/// Why an author's code gave no value.
pub type CodeError = Box<dyn std::error::Error + Send + Sync>;

/// Evaluates a [`Computation`], given the values of its `reads`.
pub type Evaluate = fn(&[Value]) -> Result<Value, CodeError>;

/// A condition, or a value in braces. A live run evaluates it once and records the value, so a replay needs no code.
#[derive(Clone, Debug)]
pub struct Computation {
    /// What its value is recorded as. No other that is evaluated at the same moment has this name.
    pub name: Str,
    /// The expression as it was written.
    pub source: Str,
    /// The chart's values that it uses.
    pub reads: List<Ref>,
    /// The type of its value, where the chart declares that.
    pub ty: Option<Type>,
    /// Absent in a loaded chart.
    pub evaluate: Option<Evaluate>,
    /// Where it was written.
    pub mark: Mark,
}

impl Expr {
    /// The Rust expressions in it.
    pub fn computations(&self) -> Vec<&Computation> {
        match self {
            Self::Rust(computation) => vec![computation],
            Self::Array(items) => items.iter().flat_map(Self::computations).collect(),
            Self::Object(fields) => computations_in(fields),
            Self::Const(_) | Self::Ref(_) | Self::Template(_) => Vec::new(),
        }
    }
}

fn computations_in(bindings: &[Binding]) -> Vec<&Computation> {
    bindings.iter().flat_map(|binding| binding.value.computations()).collect()
}

impl Target {
    /// The Rust expressions among the inputs that it passes.
    pub fn computations(&self) -> Vec<&Computation> {
        computations_in(&self.bindings)
    }

    /// Whether it has any.
    #[inline]
    pub fn computes(&self) -> bool {
        !self.bindings.is_empty() && !self.computations().is_empty()
    }
}

impl Transition {
    /// Whether taking it, or passing it over, needs something to be evaluated and recorded.
    #[inline]
    pub fn computes(&self) -> bool {
        self.condition.is_some() || self.target.computes()
    }
}
