//! JSON as WIT values, and back.

use serde_json::{Value, json};
use wasmtime::component::{Type, Val};

/// JSON has no such numbers.
pub(super) const NOT_FINITE: [&str; 3] = ["NaN", "inf", "-inf"];
/// From here on, a number that was read as a float may not be the one that was written.
const FIRST_INEXACT: f64 = (1_u64 << 53) as f64;

/// Takes from `room` the host memory that `from_json` would need. A field that is left out still
/// takes some, so the arguments' own size is no bound.
pub(super) fn spend(value: &Value, ty: &Type, room: &mut usize) -> Option<()> {
    *room = room.checked_sub(size_of::<Val>())?;
    let mut inner = |value, ty: Option<Type>| ty.map_or(Some(()), |ty| spend(value, &ty, room));
    match ty {
        Type::List(list) => {
            value.as_array()?.iter().try_for_each(|item| inner(item, Some(list.ty())))
        }
        Type::Tuple(tuple) => value
            .as_array()?
            .iter()
            .zip(tuple.types())
            .try_for_each(|(item, ty)| inner(item, Some(ty))),
        Type::Option(_) if value.is_null() => Some(()),
        Type::Option(option) if matches!(option.ty(), Type::Option(_)) => {
            inner(&value["some"], Some(option.ty()))
        }
        Type::Option(option) => inner(value, Some(option.ty())),
        Type::Result(result) if value.get("ok").is_some() => inner(&value["ok"], result.ok()),
        Type::Result(result) => inner(&value["err"], result.err()),
        Type::Variant(variant) => {
            inner(&value["val"], variant.cases().find(|case| value["tag"] == case.name)?.ty)
        }
        Type::Record(record) => record.fields().try_for_each(|field| {
            *room = room.checked_sub(size_of::<String>() + field.name.len())?;
            spend(&value[field.name], &field.ty, room)
        }),
        _ => Some(()),
    }
}

/// `value` has passed the type's schema, so this fails only on an inexact whole number, or one too
/// large for an `f32`.
pub(super) fn from_json(value: &Value, ty: &Type) -> Option<Val> {
    let boxed = |value, ty: Option<Type>| {
        ty.map_or(Some(None), |ty| Some(Some(Box::new(from_json(value, &ty)?))))
    };
    let text = |value: &Value| value.as_str().map(str::to_owned);
    Some(match ty {
        Type::Bool => Val::Bool(value.as_bool()?),
        Type::S8 => Val::S8(integer(value)?),
        Type::S16 => Val::S16(integer(value)?),
        Type::S32 => Val::S32(integer(value)?),
        Type::S64 => Val::S64(integer(value)?),
        Type::U8 => Val::U8(integer(value)?),
        Type::U16 => Val::U16(integer(value)?),
        Type::U32 => Val::U32(integer(value)?),
        Type::U64 => Val::U64(integer(value)?),
        Type::Float32 => Val::Float32(
            value.as_number()?.to_string().parse().ok().filter(|float: &f32| float.is_finite())?,
        ),
        Type::Float64 => Val::Float64(value.as_f64()?),
        Type::Char => Val::Char(value.as_str()?.parse().ok()?),
        Type::String => Val::String(text(value)?),
        Type::List(list) => {
            let ty = list.ty();
            Val::List(
                value.as_array()?.iter().map(|item| from_json(item, &ty)).collect::<Option<_>>()?,
            )
        }
        Type::Tuple(tuple) => Val::Tuple(
            value
                .as_array()?
                .iter()
                .zip(tuple.types())
                .map(|(item, ty)| from_json(item, &ty))
                .collect::<Option<_>>()?,
        ),
        Type::Record(record) => {
            let fields = record
                .fields()
                .map(|field| Some((field.name.into(), from_json(&value[field.name], &field.ty)?)));
            Val::Record(fields.collect::<Option<_>>()?)
        }
        Type::Enum(_) => Val::Enum(text(value)?),
        Type::Flags(_) => Val::Flags(value.as_array()?.iter().map(text).collect::<Option<_>>()?),
        Type::Option(_) if value.is_null() => Val::Option(None),
        Type::Option(option) => {
            let value = if matches!(option.ty(), Type::Option(_)) { &value["some"] } else { value };
            Val::Option(boxed(value, Some(option.ty()))?)
        }
        Type::Result(result) => Val::Result(match value.get("ok") {
            Some(ok) => Ok(boxed(ok, result.ok())?),
            None => Err(boxed(&value["err"], result.err())?),
        }),
        Type::Variant(variant) => {
            let case = variant.cases().find(|case| value["tag"] == case.name)?;
            Val::Variant(case.name.into(), boxed(&value["val"], case.ty)?)
        }
        _ => return None,
    })
}

/// JSON Schema counts 3.0 as an integer.
fn integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    let number = value.as_number()?;
    let from_float =
        || number.as_f64().filter(|float| float.abs() < FIRST_INEXACT).map(|float| float as i128);
    number.as_i128().or_else(from_float)?.try_into().ok()
}

pub(super) fn to_json(value: Val) -> Value {
    let payload = |value: Option<Box<Val>>| value.map_or(Value::Null, |value| to_json(*value));
    let float =
        |value: f64| if value.is_finite() { value.into() } else { value.to_string().into() };
    match value {
        Val::Bool(value) => value.into(),
        Val::S8(value) => value.into(),
        Val::S16(value) => value.into(),
        Val::S32(value) => value.into(),
        Val::S64(value) => value.into(),
        Val::U8(value) => value.into(),
        Val::U16(value) => value.into(),
        Val::U32(value) => value.into(),
        Val::U64(value) => value.into(),
        // By way of its digits, or 0.1 would become 0.10000000149.
        Val::Float32(value) => float(value.to_string().parse().unwrap_or(f64::NAN)),
        Val::Float64(value) => float(value),
        Val::Char(value) => value.to_string().into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::List(items) | Val::Tuple(items) => items.into_iter().map(to_json).collect(),
        Val::Record(fields) => {
            fields.into_iter().map(|(name, value)| (name, to_json(value))).collect()
        }
        Val::Flags(names) => names.into(),
        Val::Option(some) if matches!(some.as_deref(), Some(Val::Option(_))) => {
            json!({"some": payload(some)})
        }
        Val::Option(value) => payload(value),
        Val::Result(Ok(value)) => json!({"ok": payload(value)}),
        Val::Result(Err(value)) => json!({"err": payload(value)}),
        Val::Variant(tag, None) => json!({"tag": tag}),
        Val::Variant(tag, value) => json!({"tag": tag, "val": payload(value)}),
        // Functions of other types are not tools.
        _ => Value::Null,
    }
}
