//! WIT types as JSON Schema.

use serde_json::{Map, Value, json};
use wasmtime::component::Type;

use super::values::NOT_FINITE;

/// A type can name another many times over, so its written-out size has a bound of its own.
const MAX_BYTES: usize = 64 * 1024;
const BYTES_PER_TYPE: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    In,
    Out,
}

pub(super) struct Schemas {
    direction: Direction,
    room: usize,
}

/// Why a WIT type has no schema. Its text calls the function "it".
#[derive(Debug, thiserror::Error)]
pub(super) enum TypeError {
    #[error("its type holds a resource")]
    Resource,
    #[error("its type holds a stream or a future")]
    Asynchronous,
    #[error("its type has no JSON form")]
    Unsupported,
    #[error("its type is too large")]
    TooLarge,
}

type Built = Result<Value, TypeError>;

impl Schemas {
    pub fn new(direction: Direction) -> Self {
        Self { direction, room: MAX_BYTES }
    }

    pub fn of(&mut self, ty: &Type) -> Built {
        self.spend(BYTES_PER_TYPE)?;
        let integer =
            |low: i64, high: u64| json!({"type": "integer", "minimum": low, "maximum": high});
        let signed = |bits: u32| integer(-1 << (bits - 1), (1 << (bits - 1)) - 1);
        let unsigned = |bits: u32| integer(0, u64::MAX >> (64 - bits));
        Ok(match ty {
            Type::Bool => json!({"type": "boolean"}),
            Type::S8 => signed(8),
            Type::S16 => signed(16),
            Type::S32 => signed(32),
            Type::S64 => signed(64),
            Type::U8 => unsigned(8),
            Type::U16 => unsigned(16),
            Type::U32 => unsigned(32),
            Type::U64 => unsigned(64),
            Type::Float32 => self.float(
                json!({"type": "number", "minimum": -3.4028235e38, "maximum": 3.4028235e38}),
            ),
            Type::Float64 => self.float(json!({"type": "number"})),
            Type::Char => json!({"type": "string", "minLength": 1, "maxLength": 1}),
            Type::String => json!({"type": "string"}),
            Type::List(list) => json!({"type": "array", "items": self.of(&list.ty())?}),
            Type::Tuple(tuple) => {
                let items: Vec<_> =
                    tuple.types().map(|ty| self.of(&ty)).collect::<Result<_, _>>()?;
                json!({"type": "array", "prefixItems": items, "minItems": items.len(), "maxItems": items.len()})
            }
            Type::Record(record) => {
                self.record(record.fields().map(|field| (field.name, field.ty)))?
            }
            Type::Enum(cases) => self.names(cases.names())?,
            Type::Flags(flags) => {
                json!({"type": "array", "items": self.names(flags.names())?, "uniqueItems": true})
            }
            Type::Option(option) => {
                let (ty, some) = (option.ty(), self.of(&option.ty())?);
                let some =
                    if matches!(ty, Type::Option(_)) { object([("some", some)]) } else { some };
                json!({"anyOf": [some, {"type": "null"}]})
            }
            Type::Result(result) => {
                json!({"anyOf": [object([("ok", self.payload(result.ok())?)]), object([("err", self.payload(result.err())?)])]})
            }
            Type::Variant(variant) => {
                let cases = variant.cases().map(|case| {
                    let tag = ("tag", self.names([case.name].into_iter())?);
                    let payload = case.ty.map(|ty| self.of(&ty)).transpose()?;
                    Ok(object([tag].into_iter().chain(payload.map(|schema| ("val", schema)))))
                });
                json!({"anyOf": cases.collect::<Built>()?})
            }
            Type::Own(_) | Type::Borrow(_) => return Err(TypeError::Resource),
            Type::Future(_) | Type::Stream(_) => return Err(TypeError::Asynchronous),
            _ => return Err(TypeError::Unsupported),
        })
    }

    /// A field that is an option may be left out.
    pub fn record<'a>(&mut self, fields: impl Iterator<Item = (&'a str, Type)>) -> Built {
        let (mut properties, mut required) = (Vec::new(), Vec::new());
        for (name, ty) in fields {
            self.spend(name.len())?;
            properties.push((name, self.of(&ty)?));
            if !matches!(ty, Type::Option(_)) {
                required.push(name);
            }
        }
        let mut schema = object(properties);
        schema["required"] = required.into();
        Ok(schema)
    }

    fn payload(&mut self, ty: Option<Type>) -> Built {
        ty.map_or(Ok(json!({"type": "null"})), |ty| self.of(&ty))
    }

    fn float(&self, finite: Value) -> Value {
        match self.direction {
            Direction::In => finite,
            Direction::Out => json!({"anyOf": [finite, {"enum": NOT_FINITE}]}),
        }
    }

    fn names<'a>(&mut self, names: impl Iterator<Item = &'a str>) -> Built {
        let names = names.map(|name| self.spend(name.len() + 3).map(|()| Value::from(name)));
        Ok(json!({"type": "string", "enum": names.collect::<Built>()?}))
    }

    fn spend(&mut self, bytes: usize) -> Result<(), TypeError> {
        self.room = self.room.checked_sub(bytes).ok_or(TypeError::TooLarge)?;
        Ok(())
    }
}

fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties: Map<_, _> =
        fields.into_iter().map(|(name, schema)| (name.to_owned(), schema)).collect();
    let required: Vec<_> = properties.keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}
