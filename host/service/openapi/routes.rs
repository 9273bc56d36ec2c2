//! Keeps a path argument from leading to another operation, whose rules would then not apply.

use percent_encoding::percent_decode_str;

use super::api::Api;
use super::template::{self, Piece, can_be};

/// The method and the path of each operation, allowed or not. Paths are in lower case, since some
/// servers route so.
pub(super) struct Routes(Vec<(String, String)>);

impl Routes {
    pub fn of(api: &Api) -> Self {
        let routes = api.entries.iter().map(|entry| {
            (entry.method.clone(), template::without_fragment(&entry.path).to_ascii_lowercase())
        });
        Self(routes.collect())
    }

    /// Whether a server would take `path`, which was made from `template`, for another operation's.
    /// As OpenAPI has it, `/items/purge` goes before `/items/{id}`.
    pub fn is_anothers(&self, method: &str, template: &str, path: &str) -> bool {
        let (own, path) = (exactness(template), path.to_ascii_lowercase());
        let is_taken = |path: &str| {
            let segments =
                Vec::from_iter(path.split('/').map(|one| percent_decode_str(one).collect()));
            let mut others = self.0.iter().filter(|(theirs, _)| theirs == method);
            others.any(|(_, other)| matches(other, &segments) && exactness(other) > own)
        };
        is_taken(&path) || (path.contains("%2f") && is_taken(&path.replace("%2f", "/")))
    }
}

fn matches(template: &str, segments: &[Vec<u8>]) -> bool {
    template.bytes().filter(|&byte| byte == b'/').count() + 1 == segments.len()
        && template.split('/').zip(segments).all(|(segment, value)| can_be(segment, value))
}

/// How much of each segment is written out.
fn exactness(template: &str) -> Vec<usize> {
    let written = |piece: Piece<'_>| match piece {
        Piece::Literal(text) => text.len(),
        Piece::Parameter(_) => 0,
    };
    let of_segment = |segment| template::pieces(segment).into_iter().map(written).sum();
    template.split('/').map(of_segment).collect()
}
