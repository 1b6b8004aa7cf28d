//! The field numbers are checked against the real server by the command tests; this checks all the rest.

use fastrand::Rng;
use serde_json::{Value, json};

use super::*;
use crate::model::time::Time;

#[derive(Message)]
struct WholeList {
    #[prost(message, required, tag = "1")]
    metadata: ListMeta,
    #[prost(message, repeated, tag = "2")]
    items: Vec<Item>,
}

#[derive(Message)]
struct WholeEnvelope {
    #[prost(string, tag = "1")]
    type_meta: String,
    #[prost(message, required, tag = "2")]
    list: WholeList,
}

fn word(random: &mut Rng) -> String {
    (0..random.usize(..200))
        .map(|_| random.choice(['a', '"', '\n', '\x1b', 'ü', '語']).unwrap())
        .collect()
}

fn maybe_word(random: &mut Rng) -> (Option<Bytes>, Option<String>) {
    let word = random.bool().then(|| word(random));
    (word.clone().map(Bytes::from), word)
}

/// From year 0000 to year 9999.
fn time(random: &mut Rng) -> (Timestamp, Option<String>) {
    let seconds = random
        .bool()
        .then(|| random.i64(-62_167_219_200..253_402_300_800));
    let timestamp = Timestamp {
        seconds,
        nanos: 1000 * random.i32(0..1_000_000),
    };
    let text = timestamp.time().map(Time::with_micros);
    (timestamp, text)
}

fn both_forms(random: &mut Rng) -> (Item, Value) {
    let [name, uid, note] = [(); 3].map(|()| word(random));
    let [holder, strategy, preferred] = [(); 3].map(|()| maybe_word(random));
    let [created, acquired, renewed] = [(); 3].map(|()| time(random));
    let [duration, transitions] = [(); 2].map(|()| random.bool().then(|| random.i32(..)));
    let entry = |_| {
        let (time, fields) = (
            time(random),
            json!({"f:spec": {if random.bool() { "f:renewTime" } else { "f:other" }: {}}}),
        );
        let entry = ManagedFields {
            manager: Bytes::new(),
            time: time.0,
            fields: Fields {
                json: fields.to_string().into(),
            },
        };
        (entry, json!({"time": time.1, "fieldsV1": fields}))
    };
    let (managed_fields, entries): (Vec<_>, Vec<_>) = (0..name.len() % 4).map(entry).unzip();
    let value = json!({
        "metadata": {
            "name": name, "namespace": "apps", "uid": uid, "resourceVersion": "7", "creationTimestamp": created.1,
            "labels": {"app": uid}, "annotations": {"note": note}, "managedFields": entries,
            "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": "u"}],
        },
        "spec": {
            "holderIdentity": holder.1, "leaseDurationSeconds": duration, "acquireTime": acquired.1,
            "renewTime": renewed.1, "leaseTransitions": transitions, "strategy": strategy.1, "preferredHolder": preferred.1,
        },
    });
    let owner = OwnerReference {
        api_version: "v1".into(),
        kind: "Node".into(),
        name: name.clone().into(),
        uid: "u".into(),
    };
    let metadata = ObjectMeta {
        name,
        namespace: "apps".into(),
        labels: [("app".into(), uid.clone())].into(),
        uid,
        resource_version: "7".into(),
        creation_timestamp: created.0,
        annotations: vec![Annotation {
            key: "note".into(),
            value: note.into(),
        }],
        owner_references: vec![owner],
        managed_fields,
    };
    let spec = LeaseSpec {
        holder_identity: holder.0,
        lease_duration_seconds: duration,
        acquire_time: acquired.0,
        renew_time: renewed.0,
        lease_transitions: transitions,
        strategy: strategy.0,
        preferred_holder: preferred.0,
    };
    (Item { metadata, spec }, value)
}

fn decode(body: &[u8], chunk_size: usize) -> Result<(Vec<Lease>, String), String> {
    let (mut decoder, mut leases) = (ListDecoder::default(), Vec::new());
    body.chunks(chunk_size)
        .try_for_each(|chunk| decoder.feed(chunk, |lease| leases.push(lease)))?;
    Ok((leases, decoder.finish()?))
}

#[test]
fn both_decoders_give_the_same_record_and_a_cut_list_is_never_whole() {
    let mut random = Rng::with_seed(1);
    for count in (0..500).map(|round| round % 6) {
        let (items, values): (Vec<_>, Vec<_>) = (0..count).map(|_| both_forms(&mut random)).unzip();
        let list = WholeList {
            metadata: ListMeta {
                resource_version: "42".into(),
            },
            items,
        };
        let mut body = [
            MAGIC,
            &WholeEnvelope {
                type_meta: "LeaseList".into(),
                list,
            }
            .encode_to_vec(),
        ]
        .concat();
        let from_json = values
            .iter()
            .map(|value| Lease::from_json(&value.to_string()).unwrap())
            .collect();
        assert_eq!(
            decode(&body, random.usize(1..700)),
            Ok((from_json, "42".into()))
        );
        assert!(decode(&body[..random.usize(..body.len())], 64).is_err());
        // Damage may or may not be noticed, but it must not panic.
        let damaged = random.usize(..body.len());
        body[damaged] = random.u8(..);
        let _ = decode(&body, 64);
    }
}
