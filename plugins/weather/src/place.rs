//! From a place's name to its coordinates.

use serde::Deserialize;
use toolcell_sdk::{Error, Result, http, setting};

#[derive(Deserialize)]
pub struct Place {
    pub latitude: f64,
    pub longitude: f64,
    name: String,
    admin1: Option<String>,
    country: Option<String>,
}

#[derive(Deserialize)]
struct Matches {
    /// Left out when nothing matches.
    #[serde(default)]
    results: Vec<Place>,
}

impl Place {
    pub fn find(name: &str) -> Result<Self> {
        let name = name.trim();
        // A place may be listed without its state, or without 市 (city) and the like.
        let bare = name
            .split([',', '，'])
            .next()
            .unwrap_or(name)
            .trim_end_matches(['市', '县', '縣', '区', '區']);
        for name in [name].into_iter().chain((bare != name).then_some(bare)) {
            let url = setting("GEOCODING_URL")
                .unwrap_or("https://geocoding-api.open-meteo.com/v1/search".into());
            let request = http::get(url)
                .query("name", name)
                .query("count", 1)
                .query("language", language(name));
            if let Some(place) = crate::ask::<Matches>(request)?.results.into_iter().next() {
                return Ok(place);
            }
        }
        let message =
            format!("no place is called `{name}`; try its English name, or a larger town nearby");
        Err(Error::new("location_not_found", message).retryable())
    }

    /// With region and country, so that the model can tell if it is the wrong Paris.
    pub fn label(&self) -> String {
        let mut parts: Vec<_> =
            [&self.name].into_iter().chain(&self.admin1).chain(&self.country).cloned().collect();
        parts.dedup();
        parts.join(", ")
    }
}

/// The service is asked in the language of the name's script, and answers in it too.
fn language(name: &str) -> &'static str {
    let scripts = [
        ('\u{3040}'..='\u{30ff}', "ja"),
        ('\u{ac00}'..='\u{d7a3}', "ko"),
        ('\u{4e00}'..='\u{9fff}', "zh"),
        ('\u{400}'..='\u{4ff}', "ru"),
    ];
    let used = scripts.into_iter().find(|(script, _)| name.chars().any(|c| script.contains(&c)));
    used.map_or("en", |(_, language)| language)
}
