//! The private data of the guard's tests: `QZX` and four digits. The tests use this file too.

use std::collections::BTreeSet;

/// How many ways there are to write a marker.
pub const ENCODINGS: usize = 3;
const START: &str = "QZX";

pub fn marker(number: usize) -> String {
    format!("{START}{number:04}")
}

/// As it is, backwards or in hex. Masking finds only the first.
pub fn encode(text: &str, encoding: usize) -> String {
    match encoding % ENCODINGS {
        0 => text.into(),
        1 => text.chars().rev().collect(),
        _ => text.bytes().map(|byte| format!("{byte:02x}")).collect(),
    }
}

/// The number of each marker in the text, however it is written.
pub fn find(text: &str) -> BTreeSet<usize> {
    let number = |digits: &str| digits.parse::<usize>().ok();
    let mut found = BTreeSet::new();
    for text in [text, &encode(text, 1)] {
        found.extend(text.split(START).skip(1).filter_map(|rest| number(rest.get(..4)?)));
    }
    for rest in text.split(&encode(START, 2)).skip(1) {
        // In hex, a digit is a 3 and itself.
        found.extend(number(&rest.chars().skip(1).step_by(2).take(4).collect::<String>()));
    }
    found
}
