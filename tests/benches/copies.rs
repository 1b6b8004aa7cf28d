//! Makes thousands of objects quickly, by writing copies of one straight into the lab's etcd.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use lab::Lab;
use lab::api::Api;

/// etcd allows 128 writes in one transaction.
const WRITES_AT_ONCE: usize = 100;

/// An object as the API server stored it. That is protobuf, so any text in it can only be replaced by text of
/// the same length.
pub struct Original {
    etcd: Api,
    key: String,
    stored: Vec<u8>,
    uid: String,
}

pub type Replacements = Vec<(&'static str, String)>;

impl Original {
    /// Creates `object`, and takes it out of etcd again. `resource` is its folder there, such as `pods`.
    pub fn new(lab: &Lab, resource: &str, namespace: &str, object: &Value) -> Self {
        let created = lab.api().create(namespace, object);
        let text = |field: &str| created["metadata"][field].as_str().unwrap().to_owned();
        let key = format!("/registry/{resource}/{namespace}/{}", text("name")).replace("//", "/");
        let etcd = lab.etcd();
        let request = json!({"key": BASE64_STANDARD.encode(&key), "prev_kv": true});
        let deleted = etcd.call("POST", "/v3/kv/deleterange", &request).unwrap();
        let stored = deleted["prev_kvs"][0]["value"].as_str().unwrap();
        Self {
            stored: BASE64_STANDARD.decode(stored).unwrap(),
            uid: text("uid"),
            etcd,
            key,
        }
    }

    /// Each copy gets a UID of its own.
    pub fn copy(&self, copies: impl Iterator<Item = Replacements>) {
        let writes: Vec<Value> = copies.map(|it| self.write_of(&it)).collect();
        for batch in writes.chunks(WRITES_AT_ONCE) {
            let transaction = json!({"success": batch});
            self.etcd.call("POST", "/v3/kv/txn", &transaction).unwrap();
        }
    }

    fn write_of(&self, replacements: &Replacements) -> Value {
        let mut key = self.key.clone().into_bytes();
        let mut value = self.stored.clone();
        replace(&mut value, &self.uid, &uuid());
        for (old, new) in replacements {
            replace(&mut key, old, new);
            replace(&mut value, old, new);
        }
        let [key, value] = [key, value].map(|bytes| BASE64_STANDARD.encode(bytes));
        json!({"requestPut": {"key": key, "value": value}})
    }
}

fn replace(bytes: &mut [u8], old: &str, new: &str) {
    let starts: Vec<usize> = memchr::memmem::find_iter(bytes, old).collect();
    for start in starts {
        bytes[start..start + old.len()].copy_from_slice(new.as_bytes());
    }
}

pub fn hex(length: usize) -> String {
    (0..length).map(|_| fastrand::digit(16)).collect()
}

pub fn uuid() -> String {
    [8, 4, 4, 4, 12].map(hex).join("-")
}
