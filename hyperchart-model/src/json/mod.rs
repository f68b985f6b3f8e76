//! `chart.json`, in and out.

use crate::Value;
use crate::chart::{Chart, NodeId, Type};

/// The chart as `chart.json`.
pub fn describe(_chart: &Chart) -> Value {
    unimplemented!()
}
/// A state or an actor, as it stands in `chart.json`.
pub fn describe_node(_chart: &Chart, _node: NodeId) -> Value {
    unimplemented!()
}
/// An action state's `action`.
pub fn describe_action(_chart: &Chart, _node: NodeId) -> Value {
    unimplemented!()
}
/// An action state's `validate`.
pub fn describe_guard(_chart: &Chart, _node: NodeId) -> Value {
    unimplemented!()
}
/// A type, as `{kind: "jsonSchema", schema}`.
pub fn describe_type(_ty: &Type) -> Value {
    unimplemented!()
}
