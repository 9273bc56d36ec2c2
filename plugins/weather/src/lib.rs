//! The weather now and in the days ahead, from Open-Meteo.

mod conditions;
mod place;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toolcell_sdk::{Result, http, setting, tool};

use self::place::Place;

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Unit {
    #[default]
    Celsius,
    Fahrenheit,
}

#[derive(Serialize, JsonSchema)]
struct Weather {
    location: String,
    local_time: String,
    conditions: &'static str,
    temperature: Option<f64>,
    unit: Unit,
    humidity_percent: Option<f64>,
    wind_kmh: Option<f64>,
}

/// Returns the weather right now in a city or town.
#[tool(
    effect = "read-only",
    example = r#"{"location": "Paris", "unit": "celsius"}"#,
    policy = include_str!("../policy.toml")
)]
fn get_current_weather(
    /// The place's name in any language, such as Paris or 杭州.
    location: String,
    /// The unit of temperature.
    #[serde(default)]
    unit: Unit,
) -> Result<Weather> {
    #[derive(Deserialize)]
    struct Reply {
        current: Current,
    }
    #[derive(Deserialize)]
    struct Current {
        time: String,
        weather_code: Option<u8>,
        temperature_2m: Option<f64>,
        relative_humidity_2m: Option<f64>,
        wind_speed_10m: Option<f64>,
    }

    let place = Place::find(&location)?;
    let fields = "weather_code,temperature_2m,relative_humidity_2m,wind_speed_10m";
    let Reply { current } = ask(request(&place, unit).query("current", fields))?;
    Ok(Weather {
        location: place.label(),
        local_time: current.time,
        conditions: conditions::describe(current.weather_code),
        temperature: current.temperature_2m,
        unit,
        humidity_percent: current.relative_humidity_2m,
        wind_kmh: current.wind_speed_10m,
    })
}

#[derive(Serialize, JsonSchema)]
struct Forecast {
    location: String,
    unit: Unit,
    days: Vec<Day>,
}

#[derive(Serialize, JsonSchema)]
struct Day {
    date: String,
    conditions: &'static str,
    low: Option<f64>,
    high: Option<f64>,
    precipitation_mm: Option<f64>,
}

/// Forecasts each day's conditions, low, high and precipitation for a place, starting today.
#[tool(effect = "read-only", example = r#"{"location": "北京", "days": 3}"#)]
fn get_weather_forecast(
    /// The place's name in any language.
    location: String,
    /// How many days to forecast.
    #[schemars(extend("enum" = [1, 3, 7]))]
    days: i32,
    /// The unit of temperature.
    #[serde(default)]
    unit: Unit,
) -> Result<Forecast> {
    #[derive(Deserialize)]
    struct Reply {
        daily: Daily,
    }
    #[derive(Deserialize)]
    struct Daily {
        time: Vec<String>,
        weather_code: Vec<Option<u8>>,
        temperature_2m_min: Vec<Option<f64>>,
        temperature_2m_max: Vec<Option<f64>>,
        precipitation_sum: Vec<Option<f64>>,
    }

    let place = Place::find(&location)?;
    let fields = "weather_code,temperature_2m_min,temperature_2m_max,precipitation_sum";
    let Reply { daily } =
        ask(request(&place, unit).query("daily", fields).query("forecast_days", days))?;
    let days = daily.time.iter().enumerate().map(|(day, date)| {
        let of = |values: &[Option<f64>]| values.get(day).copied().flatten();
        Day {
            date: date.clone(),
            conditions: conditions::describe(daily.weather_code.get(day).copied().flatten()),
            low: of(&daily.temperature_2m_min),
            high: of(&daily.temperature_2m_max),
            precipitation_mm: of(&daily.precipitation_sum),
        }
    });
    Ok(Forecast { location: place.label(), unit, days: days.collect() })
}

fn request(place: &Place, unit: Unit) -> http::Request {
    let unit = match unit {
        Unit::Celsius => "celsius",
        Unit::Fahrenheit => "fahrenheit",
    };
    http::get(setting("FORECAST_URL").unwrap_or("https://api.open-meteo.com/v1/forecast".into()))
        .query("latitude", place.latitude)
        .query("longitude", place.longitude)
        .query("temperature_unit", unit)
        .query("timezone", "auto")
}

fn ask<T: DeserializeOwned>(request: http::Request) -> Result<T> {
    request.send()?.error_for_status()?.json()
}
