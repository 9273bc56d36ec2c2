//! Sends mail through Resend. The host adds the key.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use toolcell_sdk::{Error, Result, http, setting, tool};

const MAX_REASON_CHARS: usize = 1000;

#[derive(Serialize, JsonSchema)]
struct Sent {
    sent_to: String,
    id: Option<String>,
}

/// Sends a plain-text e-mail to one recipient. It cannot be taken back.
#[tool(
    effect = "destructive",
    example = r#"{"to": "orders@example.com", "subject": "Restock", "body": "We need 20 umbrellas."}"#,
    policy = include_str!("../policy.toml")
)]
fn send_email(
    /// The recipient's address.
    to: String,
    /// The subject, on one line.
    #[schemars(regex(pattern = r"^[^\r\n]+$"))]
    subject: String,
    /// The message.
    body: String,
) -> Result<Sent> {
    let from = setting("EMAIL_FROM")
        .ok_or_else(|| Error::new("not_configured", "the policy's `[env]` has no `EMAIL_FROM`"))?;
    let url = setting("EMAIL_URL").unwrap_or("https://api.resend.com/emails".into());
    let reply = http::post(url)
        .json(&json!({"from": from, "to": [to], "subject": subject, "text": body}))
        .send()?;
    // A 2xx means that the mail is on its way, even if the rest cannot be read.
    let details: Value = reply.json().unwrap_or_default();
    let text = |key| details[key].as_str().unwrap_or_default();
    let status = reply.status;
    let Err(error) = reply.error_for_status() else {
        return Ok(Sent { sent_to: to, id: details["id"].as_str().map(Into::into) });
    };
    Err(match status {
        429 if text("name").ends_with("quota_exceeded") => {
            let reason: String = text("message").chars().take(MAX_REASON_CHARS).collect();
            Error::new("quota_exceeded", reason)
        }
        400 | 422 if text("message").contains("API key") => {
            Error::new("unauthorized", error.message)
        }
        400 | 422 => {
            Error::new("invalid_email", format!("nothing was sent: {}", error.message)).retryable()
        }
        _ => error,
    })
}
