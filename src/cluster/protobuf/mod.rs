//! Decodes a protobuf LeaseList as its bytes arrive, which the server writes three times faster than JSON.
//!
//! The body is `k8s\0`, then an envelope whose field 2 is the list: its metadata (1) and its items (2).

mod parts;
pub mod pods;

use bytes::{Buf, Bytes, BytesMut};
use prost::Message;
use prost::encoding::decode_varint;

use crate::cluster::protobuf::parts::{OwnerReference, Timestamp, text};
use crate::model::record::{Key, Labels, Lease, Owner, Spec, owns_own_time};

const MAGIC: &[u8] = b"k8s\0";
const LENGTH_DELIMITED: u64 = 2;

#[derive(Default)]
pub struct ListDecoder {
    buffer: BytesMut,
    place: Section,
    resource_version: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Section {
    #[default]
    Start,
    Envelope,
    List {
        bytes_left: usize,
    },
    End,
}

impl ListDecoder {
    pub fn feed(&mut self, chunk: &[u8], mut found: impl FnMut(Lease)) -> Result<(), String> {
        self.feed_items(chunk, |item| Item::decode(item).map(|it| found(it.into())))
    }

    /// For a list of any kind. `found` is given each item, still encoded.
    pub fn feed_items(
        &mut self,
        chunk: &[u8],
        mut found: impl FnMut(Bytes) -> Result<(), prost::DecodeError>,
    ) -> Result<(), String> {
        self.buffer.extend_from_slice(chunk);
        loop {
            match self.place {
                Section::Start if self.buffer.len() >= MAGIC.len() => {
                    if self.buffer.split_to(MAGIC.len()) != MAGIC {
                        return Err("no Kubernetes envelope".to_owned());
                    }
                    self.place = Section::Envelope;
                    continue;
                }
                Section::List { bytes_left: 0 } => {
                    self.place = Section::End;
                    return Ok(());
                }
                Section::Start | Section::End => return Ok(()),
                Section::Envelope | Section::List { .. } => {}
            }
            let Some((field, header, length)) = field_header(&self.buffer)? else {
                return Ok(());
            };
            if (self.place, field) == (Section::Envelope, 2) {
                self.buffer.advance(header);
                self.place = Section::List { bytes_left: length };
                continue;
            }
            if self.buffer.len() - header < length {
                return Ok(());
            }
            self.buffer.advance(header);
            let message = self.buffer.split_to(length).freeze();
            if let Section::List { bytes_left } = &mut self.place {
                *bytes_left = bytes_left
                    .checked_sub(header + length)
                    .ok_or("an item overruns its list")?;
                match field {
                    1 => {
                        self.resource_version = ListMeta::decode(message)
                            .map_err(|error| error.to_string())?
                            .resource_version
                    }
                    2 => found(message).map_err(|error| error.to_string())?,
                    _ => {}
                }
            }
        }
    }

    /// The list's resourceVersion, if all of the list has arrived.
    pub fn finish(self) -> Result<String, String> {
        (self.place == Section::End)
            .then_some(self.resource_version)
            .ok_or_else(|| "the list has no end".to_owned())
    }
}

/// A field's number, the size of its header and its length; `None` until the whole header has arrived.
fn field_header(buffer: &[u8]) -> Result<Option<(u64, usize, usize)>, String> {
    const LONGEST_HEADER: usize = 20;
    let mut rest = buffer;
    match decode_varint(&mut rest).and_then(|key| Ok((key, decode_varint(&mut rest)?))) {
        Ok((key, length)) if key & 7 == LENGTH_DELIMITED => {
            Ok(Some((key >> 3, buffer.len() - rest.len(), length as usize)))
        }
        Err(_) if buffer.len() < LONGEST_HEADER => Ok(None),
        _ => Err("a field that no list has".to_owned()),
    }
}

/// The message of an error that was sent as protobuf.
pub fn status_message(body: &[u8]) -> Option<String> {
    Some(
        Envelope::decode(body.strip_prefix(MAGIC)?)
            .ok()?
            .status?
            .message,
    )
}

#[derive(Message)]
struct Envelope {
    #[prost(message, tag = "2")]
    status: Option<ErrorStatus>,
}

#[derive(Message)]
struct ErrorStatus {
    #[prost(string, tag = "3")]
    message: String,
}

#[derive(Message)]
struct ListMeta {
    #[prost(string, tag = "2")]
    resource_version: String,
}

#[derive(Message)]
struct Item {
    #[prost(message, required, tag = "1")]
    metadata: ObjectMeta,
    #[prost(message, required, tag = "2")]
    spec: LeaseSpec,
}

#[derive(Message)]
struct ObjectMeta {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "3")]
    namespace: String,
    #[prost(string, tag = "5")]
    uid: String,
    #[prost(string, tag = "6")]
    resource_version: String,
    #[prost(message, required, tag = "8")]
    creation_timestamp: Timestamp,
    #[prost(btree_map = "string, string", tag = "11")]
    labels: Labels,
    #[prost(message, repeated, tag = "12")]
    annotations: Vec<Annotation>,
    #[prost(message, repeated, tag = "13")]
    owner_references: Vec<OwnerReference>,
    #[prost(message, repeated, tag = "17")]
    managed_fields: Vec<ManagedFields>,
}

/// Free text is read as bytes: a Go client can store what is not UTF-8, and one such Lease must not fail a list.
#[derive(Message)]
struct Annotation {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(bytes = "bytes", tag = "2")]
    value: Bytes,
}

#[derive(Message)]
struct ManagedFields {
    #[prost(bytes = "bytes", tag = "1")]
    manager: Bytes,
    #[prost(message, required, tag = "4")]
    time: Timestamp,
    #[prost(message, required, tag = "7")]
    fields: Fields,
}

#[derive(Message)]
struct Fields {
    #[prost(bytes = "bytes", tag = "1")]
    json: Bytes,
}

#[derive(Message)]
struct LeaseSpec {
    #[prost(bytes = "bytes", optional, tag = "1")]
    holder_identity: Option<Bytes>,
    #[prost(int32, optional, tag = "2")]
    lease_duration_seconds: Option<i32>,
    #[prost(message, required, tag = "3")]
    acquire_time: Timestamp,
    #[prost(message, required, tag = "4")]
    renew_time: Timestamp,
    #[prost(int32, optional, tag = "5")]
    lease_transitions: Option<i32>,
    #[prost(bytes = "bytes", optional, tag = "6")]
    strategy: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "7")]
    preferred_holder: Option<Bytes>,
}

impl From<Item> for Lease {
    fn from(Item { metadata, spec }: Item) -> Self {
        let owning = metadata
            .managed_fields
            .iter()
            .filter(|entry| owns_own_time(&entry.fields.json, spec.renew_time.time().is_some()));
        let latest = owning.max_by_key(|entry| entry.time.time());
        let manager = latest.map(|entry| text(&entry.manager).into_boxed_str());
        Self {
            write_time: latest.and_then(|entry| entry.time.time()),
            manager: manager.filter(|name| !name.is_empty()),
            key: Key {
                namespace: metadata.namespace,
                name: metadata.name,
            },
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            created: metadata.creation_timestamp.time(),
            labels: metadata.labels,
            annotations: metadata
                .annotations
                .into_iter()
                .map(|entry| (entry.key, text(&entry.value)))
                .collect(),
            owners: metadata.owner_references.iter().map(Owner::from).collect(),
            spec: Spec {
                holder_identity: spec.holder_identity.as_ref().map(text),
                lease_duration_seconds: spec.lease_duration_seconds,
                acquire_time: spec.acquire_time.time(),
                renew_time: spec.renew_time.time(),
                lease_transitions: spec.lease_transitions,
                strategy: spec.strategy.as_ref().map(text),
                preferred_holder: spec.preferred_holder.as_ref().map(text),
            },
        }
    }
}

#[cfg(test)]
mod tests;
