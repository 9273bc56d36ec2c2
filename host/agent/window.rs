//! How many tokens a request may have, and how many it has. There is no tokenizer here: bytes are
//! turned into tokens by what the server counted before.

use super::Usage;
use crate::tool::Pager;

/// Prose has about four bytes to a token, and little else has more.
const MAX_BYTES_PER_TOKEN: f64 = 4.0;
/// For text that the server has yet to count. JSON and code have about three.
const USUAL_BYTES_PER_TOKEN: f64 = 3.0;
/// Less growth than this tells little of how dense the text is.
const MIN_TELLING_BYTES: f64 = 1000.0;
/// Between two trims there should be rounds enough for the prompt cache to pay.
const PAGES_PER_WINDOW: f64 = 10.0;

#[derive(Clone, Default)]
pub(super) struct Window {
    /// What the operator set.
    pub context: Option<u64>,
    /// What the server's refusals have shown.
    pub learned: Option<u64>,
    /// The last request that the server counted.
    last: Counted,
    /// Bytes to a token in what the last requests added.
    density: Option<f64>,
}

#[derive(Clone, Copy, Default)]
struct Counted {
    bytes: f64,
    tokens: f64,
}

impl Window {
    pub fn limit(&self) -> Option<u64> {
        self.context.into_iter().chain(self.learned).min()
    }

    /// Takes note of what the server counted in a request of this size.
    pub fn observe(&mut self, bytes: usize, usage: Usage) {
        if usage.estimated || usage.input_tokens == 0 {
            return;
        }
        let now = Counted { bytes: bytes as f64, tokens: usage.input_tokens as f64 };
        let (more_bytes, more_tokens) =
            (now.bytes - self.last.bytes, now.tokens - self.last.tokens);
        // The first count includes whatever the server adds of its own.
        if self.last.tokens > 0.0 && more_bytes >= MIN_TELLING_BYTES && more_tokens > 0.0 {
            self.density = Some((more_bytes / more_tokens).clamp(1.0, USUAL_BYTES_PER_TOKEN));
        }
        self.last = now;
    }

    /// The request has grown and its count has shrunk, so the server has dropped some of it.
    pub fn shows_loss(&self, bytes: usize, usage: Usage) -> bool {
        let has_grown = bytes as f64 >= self.last.bytes + MIN_TELLING_BYTES;
        let is_counted = !usage.estimated && usage.input_tokens > 0;
        has_grown && is_counted && (usage.input_tokens as f64) < self.last.tokens
    }

    /// About how many tokens a request of this size has, erring towards more.
    pub fn tokens(&self, bytes: usize) -> u64 {
        let (bytes, last) = (bytes as f64, self.last);
        let tokens = if bytes < last.bytes {
            last.tokens * bytes / last.bytes
        } else {
            last.tokens + (bytes - last.bytes) / self.density()
        };
        tokens.max(bytes / MAX_BYTES_PER_TOKEN) as u64
    }

    /// The most bytes that a request may have.
    pub fn capacity(&self) -> Option<usize> {
        let (limit, last) = (self.limit()? as f64, self.last);
        let bytes = if limit < last.tokens {
            last.bytes * limit / last.tokens
        } else {
            last.bytes + (limit - last.tokens) * self.density()
        };
        Some(bytes.min(limit * MAX_BYTES_PER_TOKEN) as usize)
    }

    /// The request is over what the operator set. Until the server has counted one, it has the
    /// benefit of the doubt.
    pub fn forbids(&self, bytes: usize) -> bool {
        let is_counted = self.last.tokens > 0.0;
        let tokens = if is_counted {
            self.tokens(bytes)
        } else {
            (bytes as f64 / MAX_BYTES_PER_TOKEN) as u64
        };
        self.context.is_some_and(|context| tokens > context)
    }

    /// The size of a result's page, where the operator has set none.
    pub fn page_bytes(&self) -> usize {
        let share = |limit: u64| (limit as f64 * MAX_BYTES_PER_TOKEN / PAGES_PER_WINDOW) as usize;
        self.limit().map_or(usize::MAX, share).min(Pager::DEFAULT_LIMIT)
    }

    fn density(&self) -> f64 {
        self.density.unwrap_or(USUAL_BYTES_PER_TOKEN)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::util::seeded(256))]

        /// Else a refused request could be sent again as it was.
        #[test]
        fn a_limit_below_a_requests_tokens_is_below_its_bytes(
            counts in prop::collection::vec((0..1usize << 24, prop_oneof![0..1u64 << 22, any::<u64>()]), 0..4),
            bytes in 64..1usize << 26,
        ) {
            let mut window = Window::default();
            for (bytes, tokens) in counts {
                window.observe(bytes, Usage::new(tokens, 0));
            }
            window.learned = Some(window.tokens(bytes) / 10 * 9);
            prop_assert!(window.capacity().unwrap() < bytes);
        }
    }
}
