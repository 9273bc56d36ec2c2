//! The tools that the MCP conformance suite calls by name.

use toolcell_sdk::{Blob, Content, Error, Output, Result, tool};

fn blob(media_type: &str) -> Blob {
    Blob { media_type: media_type.into(), bytes: b"bytes".into() }
}

/// Returns text.
#[tool]
fn test_simple_text() -> String {
    "Some text.".into()
}

/// Returns an image.
#[tool]
fn test_image_content() -> Blob {
    blob("image/png")
}

/// Returns sound.
#[tool]
fn test_audio_content() -> Blob {
    blob("audio/wav")
}

/// Returns a document.
#[tool]
fn test_embedded_resource() -> Blob {
    blob("application/pdf")
}

/// Returns text, an image and a document.
#[tool]
fn test_multiple_content_types() -> Output {
    let [image, document] = ["image/png", "application/pdf"].map(blob).map(Content::Blob);
    Output(vec![Content::Text("Some text.".into()), image, document])
}

/// Fails.
#[tool]
fn test_error_handling() -> Result<()> {
    Err(Error::new("as_asked", "it always fails"))
}

/// Needs approval, by its policy.
#[tool]
fn test_streaming_elicitation() {}

/// Prints, which must not reach the client.
#[tool]
fn test_logging_tool() {
    println!("a line");
}
