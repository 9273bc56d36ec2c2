//! What `check` reports.

pub(super) enum Finding {
    Error(String),
    Warning(String),
}
