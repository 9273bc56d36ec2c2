//! A refused sign-in, as the log stores it.

use serde::{Deserialize, Serialize};

use crate::log::RefusedSignIn;

#[derive(Serialize, Deserialize)]
pub(in crate::log) struct Refused {
    reason: String,
    detail: String,
    address: Option<String>,
    forwarded_for: Option<String>,
    count: u64,
}

impl From<RefusedSignIn> for Refused {
    fn from(
        RefusedSignIn { reason, detail, address, forwarded_for, count }: RefusedSignIn,
    ) -> Self {
        Self { reason, detail, address, forwarded_for, count }
    }
}

impl From<Refused> for RefusedSignIn {
    fn from(Refused { reason, detail, address, forwarded_for, count }: Refused) -> Self {
        Self { reason, detail, address, forwarded_for, count }
    }
}
