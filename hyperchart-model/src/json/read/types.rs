//! Schemas, and the inputs that they declare.

use super::Reader;
use super::cursor::Cursor;
use crate::chart::{Const, Param, Type};
use crate::check::Code;
use crate::{Str, Value};

pub(super) fn ty(at: Cursor) -> Type {
    let code = Code::InvalidSchema;
    if at.kind() != "jsonSchema" {
        at.expected(code, r#"a type, `{"kind": "jsonSchema", "schema": …}`"#);
    }
    let field = at.field("schema");
    if !matches!(field.value, Some(Value::Object(_) | Value::Bool(_))) {
        field.expected(code, "a JSON Schema");
    }
    let schema = field.value.cloned().unwrap_or_default();
    let Some(contract) = at.optional("runtimeContract") else { return Type::Schema(schema) };
    let id = contract.object(code, "`{id, version}`").field("id").name(code);
    let version = contract.field("version").name(code);
    let earlier = at.findings.contracts.borrow_mut().insert((id.clone(), version), schema.clone());
    match earlier {
        None => {
            let message = format!("the contract `{id}` is written in JavaScript; only its JSON Schema is checked");
            at.findings.report(Code::NeedsJavascript, contract.mark, message);
        }
        Some(earlier) if earlier != schema => {
            let message = format!("this version of the contract `{id}` already has another schema; give it a new one");
            contract.fail(Code::ConflictingSchemaContract, message);
        }
        Some(_) => {}
    }
    Type::Contract { schema, contract: contract.value.cloned().unwrap_or_default() }
}

pub(super) fn input(reader: Reader, (name, at): (&Str, Cursor)) -> Param {
    if let Some(contract) = at.optional("runtimeContract") {
        contract.fail(Code::InvalidInput, "an input cannot have a contract; give it a plain schema");
    }
    Param {
        name: name.clone(),
        doc: at.description(Code::InvalidInput),
        ty: Some(ty(at)),
        default: at.peek("schema").and_then(|schema| schema.get("default")).cloned().map(Const::Json),
        default_from: at.optional("defaultFrom").map(|at| reader.selector(at, Code::InvalidInput).into()),
        mark: at.mark,
    }
}
