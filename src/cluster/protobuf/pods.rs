//! Decodes the metadata of a Pod. Its annotations and `managedFields`, which are nearly all of it, are skipped.

use bytes::Bytes;
use prost::Message;

use crate::cluster::protobuf::parts::{OwnerReference, Timestamp};
use crate::model::pod::PodMetadata;
use crate::model::record::{Labels, Owner};

#[derive(Message)]
struct PodItem {
    #[prost(message, required, tag = "1")]
    metadata: PodMeta,
}

#[derive(Message)]
struct PodMeta {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "3")]
    namespace: String,
    #[prost(string, tag = "5")]
    uid: String,
    #[prost(message, required, tag = "8")]
    creation_timestamp: Timestamp,
    #[prost(message, required, tag = "9")]
    deletion_timestamp: Timestamp,
    #[prost(btree_map = "string, string", tag = "11")]
    labels: Labels,
    #[prost(message, repeated, tag = "13")]
    owner_references: Vec<OwnerReference>,
}

pub fn decode_metadata(item: Bytes) -> Result<PodMetadata, prost::DecodeError> {
    let metadata = PodItem::decode(item)?.metadata;
    Ok(PodMetadata {
        name: metadata.name,
        namespace: metadata.namespace,
        uid: metadata.uid,
        creation_timestamp: metadata.creation_timestamp.time(),
        deletion_timestamp: metadata.deletion_timestamp.time(),
        labels: metadata.labels,
        owner_references: metadata.owner_references.iter().map(Owner::from).collect(),
    })
}
