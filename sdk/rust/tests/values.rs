//! A value arrives and leaves exactly, or the call is refused.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use toolcell_sdk::{Result, call, tool};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Id(u64);

#[derive(Serialize, Deserialize, JsonSchema)]
enum Shape {
    Point,
    Named(Id),
    Line(u8, u8),
    Circle { radius: f32 },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum Tagged {
    Count { n: u64 },
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Raw(#[schemars(with = "Value")] Box<RawValue>);

type Named = BTreeMap<String, (char, ())>;

macro_rules! echo {
    ($($name:ident: $kind:ty,)*) => {$(
        /// Returns its argument.
        #[tool]
        fn $name(n: $kind) -> $kind {
            n
        }
    )*};
}

echo! {
    byte: u8,
    signed: i128,
    unsigned: u128,
    single: f32,
    double: f64,
    any: Value,
    raw: Raw,
    shapes: Vec<Option<Shape>>,
    tagged: Tagged,
    keyed: BTreeMap<i64, BTreeMap<bool, Named>>,
}

fn echo(tool: &str, text: &str) -> Result<String> {
    Ok(call(tool, &format!(r#"{{"n": {text} }}"#))?.text())
}

#[test]
fn a_value_that_its_type_holds_is_unchanged() {
    for (tool, text) in [
        ("signed", "-170141183460469231731687303715884105728"),
        ("unsigned", "340282366920938463463374607431768211455"),
        ("single", "0.1"),
        ("double", "0.30000000000000004"),
        ("double", "2.2250738585072014e-308"),
        ("any", r#"{"a":[18446744073709551615,-9223372036854775808,5.0,"\"1e400",null,true]}"#),
        ("raw", "[89014103211118510720, 1e400]"),
        ("shapes", r#"["Point",{"Named":7},{"Line":[1,2]},{"Circle":{"radius":0.5}},null]"#),
        ("tagged", r#"{"kind":"Count","n":18446744073709551615}"#),
        ("keyed", r#"{"-1":{"true":{"2":["西",null]}}}"#),
    ] {
        assert_eq!(echo(tool, text).unwrap(), text);
    }
}

#[test]
fn a_number_may_be_written_in_any_form() {
    for (tool, text, expected) in [
        ("byte", "5.0", "5"),
        ("byte", "-0.0", "0"),
        ("byte", "2500e-2", "25"),
        ("signed", "-1E+3", "-1000"),
        ("signed", "9007199254740993.0", "9007199254740993"),
        ("unsigned", "1e23", "100000000000000000000000"),
        ("shapes", r#"[{"Line":[1.0,2e0]}]"#, r#"[{"Line":[1,2]}]"#),
        ("double", "7", "7.0"),
        ("double", "1700000000.123456789", "1700000000.1234567"),
        ("any", "1700000000.123456789", "1700000000.1234567"),
        ("double", "3.14159265358979323846", "3.141592653589793"),
        ("double", "5972000000000000000000000", "5.972e+24"),
        ("double", "18446744073709551616", "1.8446744073709552e+19"),
    ] {
        assert_eq!(echo(tool, text).unwrap(), expected);
    }
}

#[test]
fn a_number_that_would_change_is_refused() {
    let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
    for (tool, text, reason) in [
        ("byte", "256", "n: 256 does not fit; give a whole number from 0 to 255"),
        ("byte", "1.0000000000000000000001", "a whole number"),
        ("unsigned", "340282366920938463463374607431768211456", "does not fit"),
        ("unsigned", "1e99999999999999999999", "does not fit"),
        ("single", "16777217", "would be rounded to 1.6777216e7"),
        ("double", "12345678901234567.89", "would be rounded"),
        ("single", "1e39", "out of a float's range"),
        ("double", "9007199254740993", "would be rounded"),
        ("double", "-1e400", "out of a float's range"),
        ("double", "1e-400", "out of a float's range"),
        ("any", r#"{"a": [89014103211118510720]}"#, "n.a[0]: 89014103211118510720 would be"),
        ("any", "18446744073709551616", "as a string"),
        ("any", &deep, "nests more than 128 levels"),
        ("shapes", r#"[{"Line":[1,2,3]}]"#, "invalid length"),
    ] {
        let error = echo(tool, text).unwrap_err();
        assert_eq!((&*error.code, error.retryable), ("invalid_arguments", true));
        assert!(error.message.contains(reason), "{error}");
    }
}

/// Divides one number by another.
#[tool]
fn divide(a: f32, b: f32) -> BTreeMap<u8, Vec<Option<Shape>>> {
    [(0, vec![None, Some(Shape::Circle { radius: a / b })])].into()
}

#[test]
fn a_result_that_is_not_finite_is_refused() {
    let divide = |a, b| call("divide", &format!(r#"{{"a": {a}, "b": {b}}}"#));
    assert_eq!(divide(1, 2).unwrap().text(), r#"{"0":[null,{"Circle":{"radius":0.5}}]}"#);
    for a in [0, 1, -1] {
        assert_eq!(divide(a, 0).unwrap_err().code, "invalid_output");
    }
}

#[derive(Serialize, JsonSchema)]
struct Link {
    #[schemars(url)]
    address: &'static str,
    #[schemars(extend("format" = "duration"))]
    wait: &'static str,
}

/// Returns what a `Url` and a `SignedDuration` may hold.
#[tool]
fn link() -> Link {
    Link { address: "https://a.test/?q=a|b", wait: "PT1.5S" }
}

#[test]
fn a_result_claims_no_format_that_its_type_may_miss() {
    use toolcell_sdk::__private::{Tool, inventory};
    let link = inventory::iter::<Tool>().find(|tool| tool.name == "link").unwrap();
    let schema: Value = (link.output_schema)().unwrap().parse().unwrap();
    let text = serde_json::json!({"type": "string"});
    assert_eq!([&schema["properties"]["address"], &schema["properties"]["wait"]], [&text, &text]);
}
