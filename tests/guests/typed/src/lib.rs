//! A component that knows nothing of toolcell, with every kind of WIT type.
#![cfg(target_arch = "wasm32")]
#![allow(unsafe_code, missing_docs, reason = "the bindings are generated")]

use exports::example::typed::{maths, values};

wit_bindgen::generate!({ path: "world.wit" });

struct Component;

export!(Component);

impl Guest for Component {
    fn spin() {
        while std::hint::black_box(true) {}
    }

    fn zeros(count: u32) -> Vec<u8> {
        vec![0; count as usize]
    }
}

impl values::Guest for Component {
    type Counter = Self;

    fn mirror(value: values::Everything) -> values::Everything {
        value
    }

    fn open() -> values::Counter {
        values::Counter::new(Self)
    }

    fn name() -> String {
        "values".into()
    }
}

impl values::GuestCounter for Component {
    fn next(&self) -> u32 {
        0
    }
}

impl maths::Guest for Component {
    fn divide(dividend: f64, divisor: Option<f64>) -> Result<f64, String> {
        divisor.map(|divisor| dividend / divisor).ok_or("there is no divisor".into())
    }

    fn name() -> String {
        "maths".into()
    }
}
