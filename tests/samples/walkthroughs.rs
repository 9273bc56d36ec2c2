//! The walkthroughs in the manual, run as they are written.

use super::services::services;
use super::{VARIABLES, samples};
use crate::agent::model::{Model, Wire, calls, text};
use crate::support::{Running, commands_in, mentions, repository};

#[test]
fn the_shop_assistant_forecasts_queries_and_mails_once_approved() {
    let server = services();
    let project = samples(&["weather", "sql", "email"], &server.url);
    project.write("examples/shop.txt", std::fs::read(repository("examples/shop.txt")).unwrap());
    let model = Model::start(
        Wire::Chat,
        [
            calls(&[
                ("get_weather_forecast", r#"{"location": "杭州", "days": 3}"#),
                (
                    "run_sql_query",
                    r#"{"sql": "SELECT name, stock FROM products WHERE category = 'rain' AND stock < 10"}"#,
                ),
            ]),
            calls(&[("get_weather_forecast", r#"{"location": "杭州", "days": 1}"#)]),
            calls(&[(
                "send_email",
                r#"{"to": "orders@example.com", "subject": "Umbrellas", "body": "Please send 20."}"#,
            )]),
            text("I ordered 20 umbrellas."),
        ],
    );
    let mut shell = project.with_toolchains("sh");
    shell
        .args(["-ec", &commands_in("docs/walkthroughs.md", "A shop assistant")])
        .envs(VARIABLES)
        .envs(model.settings());
    let mut run = Running::on_terminal(shell);
    mentions(&run.until("[y]es"), "Please send 20.");
    assert!(server.received().iter().all(|request| request.uri != "/emails"));
    run.send("y\n").until("I ordered 20 umbrellas.");
    assert_eq!(run.finish().exits(0).stderr.matches("Approval needed").count(), 1);

    mentions(model.requests()[0]["messages"][0]["content"].as_str().unwrap(), "a small shop");
    let [_, stock, forecast, mail] = &model.results()[..] else { panic!("{:?}", model.results()) };
    mentions(forecast, "heavy rain");
    mentions(stock, r#"[["Folding umbrella",3]]"#);
    mentions(mail, "49a3999c");
}
