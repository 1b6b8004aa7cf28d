//! A change to an object, with the condition that it carries.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    Merge(Value),
    JsonPatch(Value),
    Delete {
        uid: String,
        resource_version: String,
    },
}
