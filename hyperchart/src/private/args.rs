//! Reads and writes the fields of a chart's `Args` struct.

use super::Probe;
use crate::Chart;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserializer, Serialize, Serializer};

impl<T: Serialize + DeserializeOwned + JsonSchema> Probe<T> {
    /// Serializes an argument.
    pub fn write<S: Serializer>(value: &T, to: S) -> Result<S::Ok, S::Error> {
        value.serialize(to)
    }

    /// Deserializes one.
    pub fn read<'de, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        T::deserialize(from)
    }

    /// Its schema.
    pub fn schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }

    /// The default of the argument at `index`.
    pub fn default_argument<C: Chart>(index: usize) -> T {
        let default = C::TABLES.args[index].default.as_ref().expect("`chart!` asks only for defaults that exist");
        default.value().decode().expect("`chart!` has checked the default's type")
    }
}

/// Stands in for [`Probe`]'s functions where a type cannot be stored, so that only the chart's tables refuse it.
#[allow(missing_docs)]
pub trait Unfit<T> {
    fn write<S: Serializer>(_: &T, _: S) -> Result<S::Ok, S::Error> {
        refused()
    }

    fn read<'de, D: Deserializer<'de>>(_: D) -> Result<T, D::Error> {
        refused()
    }

    fn schema(_: &mut SchemaGenerator) -> Schema {
        refused()
    }

    fn default_argument<C: Chart>(_: usize) -> T {
        refused()
    }
}

impl<T> Unfit<T> for Probe<T> {}

fn refused() -> ! {
    unreachable!("a chart with such an argument does not compile")
}
