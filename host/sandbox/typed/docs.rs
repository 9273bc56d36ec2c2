//! Descriptions from `package-docs` sections. Real files have fields that strict parsers refuse,
//! so each is read as plain JSON.

use serde_json::Value;

use crate::sandbox::binary::custom_sections;

const MAX_SECTIONS: usize = 8;
const MAX_SECTION_BYTES: usize = 2 << 20;

pub(in crate::sandbox) struct Docs(Vec<Value>);

impl Docs {
    pub fn read(wasm: &[u8]) -> Self {
        let parse = |section: &[u8]| {
            // A version byte comes first, in most.
            let json = &section[section.iter().position(|&byte| byte == b'{')?..];
            serde_json::Deserializer::from_slice(json).into_iter().next()?.ok()
        };
        let sections = custom_sections(wasm, "package-docs")
            .filter(|section| section.len() <= MAX_SECTION_BYTES);
        Self(sections.take(MAX_SECTIONS).filter_map(parse).collect())
    }

    /// `interface` is empty for a function of the world itself.
    pub fn of(&self, interface: &str, function: &str) -> Option<&str> {
        let worlds = self
            .0
            .iter()
            .filter_map(|package| package["worlds"].as_object())
            .flat_map(|worlds| worlds.values());
        let owners: Vec<_> = if interface.is_empty() {
            worlds.collect()
        } else {
            worlds
                .chain(&self.0)
                .flat_map(|owner| {
                    ["interface_exports", "interfaces"].map(|key| &owner[key][interface])
                })
                .collect()
        };
        let mut entries = owners.into_iter().flat_map(|owner| {
            ["func_exports", "funcs", "functions"].map(|key| &owner[key][function])
        });
        entries.find_map(|entry| {
            [entry, &entry["docs"], &entry["docs"]["contents"]]
                .into_iter()
                .find_map(Value::as_str)
                .map(str::trim)
                .filter(|text| !text.is_empty())
        })
    }
}
