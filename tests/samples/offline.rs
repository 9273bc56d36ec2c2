//! The samples that work offline.

use serde_json::json;

use crate::support::{Project, mentions};

#[tokio::test]
async fn calculate_is_exact_and_knows_units() {
    let project = Project::with(&["calculate"]);
    let toolbox = project.toolbox().await;
    let calculate =
        async |expression| toolbox.call("calculate", json!({"expression": expression})).await;
    for (expression, value) in [
        ("2^100", "1267650600228229401496703205376"),
        ("0.1 + 0.2", "0.3"),
        ("5 miles to km", "8.04672 km"),
        ("89014103211118510720 + 1", "89014103211118510721"),
        ("1,234,567.5 * 2", "2469135"),
        ("12,34,567 + 1", "1234568"),
        ("1 / 3e12", "approx. 0.0000000000003333333333"),
        ("-1 kg / 3e12", "approx. -0.0000000000003333333333 kg"),
        ("1 / 3000 to 4 dp", "approx. 0.0003"),
    ] {
        assert_eq!(calculate(expression).await.unwrap().text(), value);
    }
    for expression in ["1,5 + 1", "0,125 * 8", "1.234,56 + 1", "1234,567"] {
        mentions(&calculate(expression).await.unwrap_err().message, "with a point");
    }
    let error = calculate("1 / 0").await.unwrap_err();
    assert_eq!(
        (error.error_code.as_str(), &*error.message, error.retryable),
        ("invalid_expression", "division by zero", true)
    );
}

#[tokio::test]
async fn the_clock_knows_every_zone() {
    let project = Project::with(&["clock"]);
    let toolbox = project.toolbox().await;
    for (zone, offset) in [
        (Some("Asia/Kathmandu"), "+05:45"),
        (Some("tokyo"), "+09:00"),
        (Some("-03:30"), "-03:30"),
        (None, "+00:00"),
    ] {
        let before = jiff::Timestamp::now().as_second();
        let time = toolbox
            .call("get_current_time", json!({"timezone": zone}))
            .await
            .unwrap()
            .json()
            .unwrap();
        let time = time["datetime"].as_str().unwrap();
        assert!(time.ends_with(offset), "{time}");
        assert!(
            (before..=jiff::Timestamp::now().as_second())
                .contains(&time.parse::<jiff::Timestamp>().unwrap().as_second())
        );
    }
    let error =
        toolbox.call("get_current_time", json!({"timezone": "Atlantis"})).await.unwrap_err();
    assert_eq!(error.error_code.as_str(), "unknown_timezone");
}

#[tokio::test]
async fn text_stats_counts_as_a_reader_does() {
    let project = Project::with(&["text_stats"]);
    let stats = project
        .toolbox()
        .await
        .call("text_stats", json!({"text": "StRawberry e\u{301}.\nOk", "count": "r"}))
        .await;
    let expected = json!({"characters": 16, "words": 3, "sentences": 2, "lines": 2, "bytes": 18, "occurrences": 3});
    assert_eq!(stats.unwrap().json(), Some(expected));
}
