//! Serving a team: `--users`, OAuth, `--approver`, and what the log says of them.

mod approver;
