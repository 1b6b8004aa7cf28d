//! The messages that the metadata of every object has.

use bytes::Bytes;
use prost::Message;

use crate::model::record::Owner;
use crate::model::time::Time;

#[derive(Message)]
pub struct OwnerReference {
    #[prost(bytes = "bytes", tag = "1")]
    pub kind: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    pub name: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub uid: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    pub api_version: Bytes,
}

/// Go writes its zero time, which JSON has as `null`, with no fields.
#[derive(Message)]
pub struct Timestamp {
    #[prost(int64, optional, tag = "1")]
    pub seconds: Option<i64>,
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

impl Timestamp {
    pub fn time(&self) -> Option<Time> {
        self.seconds
            .map(|seconds| Time::from_unix(seconds, self.nanos))
    }
}

pub fn text(bytes: &Bytes) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl From<&OwnerReference> for Owner {
    fn from(owner: &OwnerReference) -> Self {
        Self {
            api_version: text(&owner.api_version),
            kind: text(&owner.kind),
            name: text(&owner.name),
            uid: text(&owner.uid),
        }
    }
}
