//! The time in any zone. The zone database is built in, so no folder is needed.

use jiff::Timestamp;
use jiff::tz::{self, TimeZone};
use schemars::JsonSchema;
use serde::Serialize;
use toolcell_sdk::{Error, Result, tool};

#[derive(Serialize, JsonSchema)]
struct LocalTime {
    timezone: String,
    /// RFC 3339, with the zone's offset.
    datetime: String,
    weekday: String,
    daylight_saving: bool,
}

/// Returns the current date and time in a time zone.
#[tool(effect = "read-only", example = r#"{"timezone": "Asia/Tokyo"}"#)]
fn get_current_time(
    /// An IANA time zone name, or an offset such as +05:30. UTC if left out.
    timezone: Option<String>,
) -> Result<LocalTime> {
    let name = timezone.as_deref().map_or("UTC", str::trim);
    let zone = find_zone(name).ok_or_else(|| {
        let message = format!("`{name}` is not a time zone; use an IANA name such as Europe/Paris");
        Error::new("unknown_timezone", message).retryable()
    })?;
    let now = Timestamp::now();
    let local = now.to_zoned_datetime(zone.clone());
    Ok(LocalTime {
        timezone: zone.iana_name().unwrap_or(name).into(),
        datetime: local.strftime("%Y-%m-%dT%H:%M:%S%:z").to_string(),
        weekday: local.strftime("%A").to_string(),
        daylight_saving: zone.to_offset_info(now).dst().is_dst(),
    })
}

/// Models often give just the city, as in `New York`.
fn find_zone(name: &str) -> Option<TimeZone> {
    let name = name.replace(' ', "_");
    let parsed = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(&name);
    parsed.ok().or_else(|| {
        let is_city = |zone: &str| {
            zone.rsplit('/').next().is_some_and(|city| city.eq_ignore_ascii_case(&name))
        };
        TimeZone::get(tz::db().available().find(|zone| is_city(zone.as_str()))?.as_str()).ok()
    })
}
