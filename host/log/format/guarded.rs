//! What the guard saw of a call, as the log stores it.

use serde::{Deserialize, Serialize};

use super::call::Approval;

#[derive(Serialize, Deserialize)]
pub(in crate::log) struct Place {
    plugin: String,
    name: String,
}

impl From<&crate::Place> for Place {
    fn from(place: &crate::Place) -> Self {
        Self { plugin: place.plugin.clone(), name: place.name.clone() }
    }
}

impl From<Place> for crate::Place {
    fn from(place: Place) -> Self {
        Self { plugin: place.plugin, name: place.name }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Held {
    what: String,
    is_leak: bool,
    approval: Option<Approval>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    approver: Option<String>,
}

impl From<&crate::Held> for Held {
    fn from(held: &crate::Held) -> Self {
        let approval = held.approval.map(Into::into);
        Self {
            what: held.what.clone(),
            is_leak: held.is_leak,
            approval,
            approver: held.approver.clone(),
        }
    }
}

impl From<Held> for crate::Held {
    fn from(held: Held) -> Self {
        let approval = held.approval.map(Into::into);
        Self { what: held.what, is_leak: held.is_leak, approval, approver: held.approver }
    }
}
