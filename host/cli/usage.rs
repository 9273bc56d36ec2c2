//! Tokens, in words.

use crate::agent::Usage;

/// For the summary line.
pub(super) fn total(usage: Usage) -> String {
    let (input, output) = (usage.input_tokens, usage.output_tokens);
    format!("{}{} tokens ({input} in, {output} out){}", about(usage), usage.total(), cache(usage))
}

/// For one request in a log.
pub(super) fn of_request(usage: Usage) -> String {
    let (input, output) = (usage.input_tokens, usage.output_tokens);
    format!("{}{input} tokens in, {output} out{}", about(usage), cache(usage))
}

fn about(usage: Usage) -> &'static str {
    if usage.estimated { "about " } else { "" }
}

fn cache(usage: Usage) -> String {
    match usage.cached_tokens {
        0 => String::new(),
        cached => format!("; {cached} of the input cached, {} new", usage.uncached_tokens()),
    }
}
