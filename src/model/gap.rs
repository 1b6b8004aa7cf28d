//! Why something was not looked at. Every part of the plugin that reads says so with this one type.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Gap {
    Forbidden,
    TimedOut(Duration),
    /// With the words of the server or of the network.
    Failed(String),
    NotSaved,
    /// No request failed, but a limit was reached or there was nothing to read. The sentence says which.
    Partial(String),
}

impl Gap {
    /// Whether a request failed for another reason than permission. The exit code is then 1.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::TimedOut(_) | Self::Failed(_))
    }

    /// A word or two, for brackets after the thing that was not read.
    pub fn briefly(&self) -> String {
        match self {
            Self::Forbidden => "forbidden".to_owned(),
            Self::TimedOut(limit) => {
                format!("timed out after {}", humantime::format_duration(*limit))
            }
            Self::Failed(cause) | Self::Partial(cause) => cause.clone(),
            Self::NotSaved => "not saved".to_owned(),
        }
    }
}
