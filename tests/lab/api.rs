//! The lab's own way into the API server, as its administrator and independent of the plugin.

use std::sync::LazyLock;

use kube::client::Body;
use kube::config::Kubeconfig;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::Lab;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone)]
pub struct Api {
    pub client: kube::Client,
}

impl Lab {
    /// etcd's JSON gateway, behind the API server's back.
    pub fn etcd(&self) -> Api {
        let mut flags = self.server_flags.iter();
        let url = flags.find_map(|flag| flag.strip_prefix("--etcd-servers="));
        Api::new(&self.kubeconfig_for(json!({"server": url.unwrap()}), json!({})))
    }
}

impl Api {
    pub fn new(kubeconfig: &str) -> Self {
        let _runtime = RUNTIME.enter();
        let mut config =
            kube::Config::try_from(Kubeconfig::read_from(kubeconfig).unwrap()).unwrap();
        config.default_retry = false;
        config.proxy_url = None;
        Self {
            client: config.try_into().unwrap(),
        }
    }

    /// A PATCH is a merge patch.
    pub async fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        let content_type = if method == "PATCH" {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let body = if body.is_null() {
            Body::empty()
        } else {
            body.to_string().into_bytes().into()
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content_type);
        let request = request.header("user-agent", "lab").body(body).unwrap();
        let reply = self
            .client
            .send(request)
            .await
            .map_err(|error| error.to_string())?;
        let status = reply.status();
        let bytes = reply
            .into_body()
            .collect_bytes()
            .await
            .map_err(|error| error.to_string())?;
        if !status.is_success() {
            return Err(format!(
                "{method} {path}: {status}: {}",
                String::from_utf8_lossy(&bytes)
            ));
        }
        Ok(serde_json::from_slice(&bytes).unwrap_or_default())
    }

    pub fn call(&self, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        RUNTIME.block_on(self.send(method, path, body))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, &Value::Null).unwrap()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.call("DELETE", path, &Value::Null).unwrap();
    }

    /// Creates `object`, and writes its status too, as a kubelet would.
    #[track_caller]
    pub fn create(&self, namespace: &str, object: &Value) -> Value {
        let created = self.create_without_status(namespace, object);
        if object["kind"] != "Pod" {
            return created;
        }
        let path = format!(
            "{}/{}/status",
            collection(namespace, object),
            created["metadata"]["name"].as_str().unwrap()
        );
        self.call("PATCH", &path, &json!({"status": object["status"]}))
            .unwrap()
    }

    #[track_caller]
    pub fn create_without_status(&self, namespace: &str, object: &Value) -> Value {
        self.call("POST", &collection(namespace, object), object)
            .unwrap()
    }

    /// Creates many objects that have no status, several at a time.
    pub fn create_all(&self, namespace: &str, objects: impl Iterator<Item = Value>) {
        use futures::StreamExt;
        RUNTIME.block_on(
            futures::stream::iter(objects).for_each_concurrent(32, async |object| {
                self.send("POST", &collection(namespace, &object), &object)
                    .await
                    .unwrap();
            }),
        );
    }
}

fn collection(namespace: &str, object: &Value) -> String {
    let (version, kind) = (
        object["apiVersion"].as_str().unwrap(),
        object["kind"].as_str().unwrap(),
    );
    let root = if version == "v1" { "api" } else { "apis" };
    let scope = if namespace.is_empty() {
        String::new()
    } else {
        format!("/namespaces/{namespace}")
    };
    format!(
        "/{root}/{version}{scope}/{}s",
        kind.to_lowercase().trim_end_matches('s')
    )
}
