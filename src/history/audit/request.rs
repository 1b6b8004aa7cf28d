//! One request for a Lease, from an audit entry in Kubernetes' own form or as a cloud exports it.

use serde_json::Value;

use crate::history::fields::Object;
use crate::history::leaders::actor::Client;
use crate::history::lease_ref::LeaseRef;
use crate::history::log::time::{BadTime, LogTime};
use crate::model::time::Time;

/// A cloud's record around a collector's record around the entry.
const DEEPEST_WRAPPING: usize = 4;
const DEEPEST_FIELD: usize = 8;
#[rustfmt::skip]
const TIME_KEYS: [&str; 6] = [
    "requestReceivedTimestamp", "RequestReceivedTime", "stageTimestamp", "timestamp", "TimeGenerated", "_time",
];
const POD_NAME: &str = "authentication.kubernetes.io/pod-name";

#[derive(Debug)]
pub struct AuditRequest {
    pub lease: LeaseRef,
    pub time: Time,
    pub requester: Requester,
    pub effect: Effect,
    /// Whether the Lease did not exist before it.
    pub creates: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Requester {
    pub client: Client,
    /// From its ServiceAccount token, since Kubernetes 1.21.
    pub pod: Option<String>,
    pub tool: Tool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tool {
    ThisPlugin,
    Kubectl,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    Held {
        identity: String,
        acquired: Option<Time>,
        duration: Option<i64>,
    },
    Cleared,
    Deleted,
    /// A write whose holder is not recorded: at Metadata level, or a patch of `renewTime` alone.
    Hidden {
        is_patch: bool,
    },
    Failed {
        /// The status message, and the code in brackets.
        message: String,
        /// The holder that it would have written.
        holder: Option<String>,
    },
    /// A read, a dry run, or a change to something else than the holder and the times.
    None,
}

/// Finds the entry in `record`, which may be the entry itself or wrap it as an object or as text.
pub fn find(record: &Object) -> Option<Object> {
    find_within(record, DEEPEST_WRAPPING)
}

fn find_within(record: &Object, wrappings: usize) -> Option<Object> {
    let has = |path| AuditEntry(record).field(path).is_some();
    let is_kubernetes = has("verb") && (has("objectRef.resource") || has("stage"));
    if is_kubernetes || has("protoPayload.methodName") {
        return Some(record.clone());
    }
    let wrappings = wrappings.checked_sub(1)?;
    // A table has the wrapper's name before that of each field.
    if let Some(prefix) = record.keys().find_map(|key| key.strip_suffix(".auditID")) {
        let own = |(key, value): (&String, &Value)| {
            let inner = key.strip_prefix(prefix)?.strip_prefix('.')?;
            Some((inner.to_owned(), value.clone()))
        };
        return find_within(&record.iter().filter_map(own).collect(), wrappings);
    }
    record.values().find_map(|value| match value {
        Value::Object(inner) => find_within(inner, wrappings),
        Value::String(text) if text.starts_with('{') => {
            find_within(&serde_json::from_str(text).ok()?, wrappings)
        }
        _ => None,
    })
}

/// `None` for a request that is not for one Lease.
pub fn read(entry: &Object) -> Result<Option<AuditRequest>, BadTime> {
    let entry = AuditEntry(entry);
    let time = entry.time();
    let known = *time.as_ref().unwrap_or(&Time::from_unix(0, 0));
    match entry
        .read_google(known)
        .or_else(|| entry.read_kubernetes(known))
    {
        Some(request) => time.map(|_| Some(request)),
        None => Ok(None),
    }
}

struct AuditEntry<'a>(&'a Object);

impl AuditEntry<'_> {
    /// The value at a dotted path, in any case. A CSV has the path as a column's name, or JSON as a cell's text.
    fn field(&self, path: &str) -> Option<Value> {
        let named = |key: &str| {
            let (_, value) = self
                .0
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(key))?;
            Some(match value.as_str() {
                Some(text) if text.starts_with(['{', '[']) => serde_json::from_str(text).ok()?,
                _ => value.clone(),
            })
        };
        let value = named(path).or_else(|| {
            let (first, rest) = path.split_once('.')?;
            let mut outer = named(first)?;
            Some(
                outer
                    .pointer_mut(&format!("/{}", rest.replace('.', "/")))?
                    .take(),
            )
        });
        let value = value.or_else(|| self.in_columns(path));
        value.filter(|value| !value.is_null() && value != "")
    }

    /// The object that a table has spread over the columns whose names start with `path`.
    fn in_columns(&self, path: &str) -> Option<Value> {
        let mut object = Value::Null;
        for (name, value) in self.0.iter().filter(|(_, value)| *value != "") {
            let Some(rest) = name.strip_prefix(path).and_then(|it| it.strip_prefix('.')) else {
                continue;
            };
            let mut place = &mut object;
            for key in rest.splitn(DEEPEST_FIELD, '.') {
                if !place.is_object() {
                    *place = Object::new().into();
                }
                place = &mut place[key];
            }
            *place = value.clone();
        }
        Some(object)
    }

    fn text(&self, path: &str) -> Option<String> {
        match self.field(path)? {
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        }
    }

    fn code(&self, path: &str) -> Option<u16> {
        u16::try_from(number(&self.field(path)?)?).ok()
    }

    fn time(&self) -> Result<Time, BadTime> {
        let text = TIME_KEYS
            .iter()
            .find_map(|key| self.text(key))
            .unwrap_or_default();
        let time = LogTime::of_field(&text)?;
        time.instant()
            .filter(|_| time.has_year())
            .ok_or(BadTime::Unreadable(text))
    }

    /// A delete says so in its body, and GKE only in a label.
    fn is_dry_run(&self, body: Option<&Value>) -> bool {
        let is_label = |(name, value): (&String, &Value)| {
            name.starts_with("labels") && value != "" && format!("{name}{value}").contains("dryRun")
        };
        self.text("requestURI")
            .is_some_and(|uri| uri.contains("dryRun="))
            || body.is_some_and(|body| !body["dryRun"][0].is_null())
            || self.0.iter().any(is_label)
    }

    /// Azure's tables have the same fields, with capitals.
    fn read_kubernetes(&self, time: Time) -> Option<AuditRequest> {
        let group = self.text("objectRef.apiGroup");
        let is_lease = self.text("objectRef.resource")? == "leases"
            && group.is_none_or(|group| group == "coordination.k8s.io");
        let body = self
            .field("requestObject")
            .or_else(|| self.field("responseObject"));
        let name_in_body = || Some(body.as_ref()?["metadata"]["name"].as_str()?.to_owned());
        let name = self
            .text("objectRef.name")
            .or_else(name_in_body)
            .filter(|_| is_lease)?;
        let code = self.code("responseStatus.code");
        let effect = match code {
            Some(code) if !self.is_dry_run(body.as_ref()) => effect(
                &self.text("verb")?,
                code,
                self.text("responseStatus.message"),
                body.as_ref(),
            ),
            _ => Effect::None,
        };
        let user = self
            .field("impersonatedUser")
            .or_else(|| self.field("user"))
            .unwrap_or_default();
        let text = |value: &Value| value.as_str().map(str::to_owned);
        Some(AuditRequest {
            lease: LeaseRef::new(&self.text("objectRef.namespace")?, &name),
            time,
            creates: code == Some(201),
            requester: Requester {
                client: Client {
                    user: text(&user["username"])
                        .or_else(|| self.text("user.username"))
                        .unwrap_or_default(),
                    address: self
                        .field("sourceIPs")
                        .and_then(|addresses| text(&addresses[0])),
                },
                pod: text(&user["extra"][POD_NAME][0]),
                tool: tool(self.text("userAgent")),
            },
            effect,
        })
    }

    /// Cloud Logging rewrites an entry in a form of its own.
    fn read_google(&self, time: Time) -> Option<AuditRequest> {
        let method = self.text("protoPayload.methodName")?;
        let (_, verb) = method
            .strip_prefix("io.k8s.coordination.")?
            .split_once(".leases.")?;
        let resource = self.text("protoPayload.resourceName")?;
        let (_, rest) = resource.split_once("/namespaces/")?;
        let (namespace, name) = rest.split_once("/leases/")?;
        let code = self.code("protoPayload.status.code");
        let body = self
            .field("protoPayload.request")
            .or_else(|| self.field("protoPayload.response"));
        let message = self.text("protoPayload.status.message");
        let effect = if self.is_dry_run(body.as_ref()) {
            Effect::None
        } else {
            effect(verb, http_code(code.unwrap_or(0)), message, body.as_ref())
        };
        Some(AuditRequest {
            lease: LeaseRef::new(namespace, name),
            time,
            creates: verb == "create",
            requester: Requester {
                client: Client {
                    user: self
                        .text("protoPayload.authenticationInfo.principalEmail")
                        .unwrap_or_default(),
                    address: self.text("protoPayload.requestMetadata.callerIp"),
                },
                pod: None,
                tool: tool(self.text("protoPayload.requestMetadata.callerSuppliedUserAgent")),
            },
            effect,
        })
    }
}

/// Cloud Logging writes every number with a fraction, and a CSV has it as text.
fn number(value: &Value) -> Option<i64> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    // A Lease's duration has 32 bits.
    Some(i64::from(number as i32))
}

/// Google records a gRPC status.
fn http_code(grpc: u16) -> u16 {
    match grpc {
        0 => 200,
        4 => 504,
        5 => 404,
        6 | 10 => 409,
        7 => 403,
        8 => 429,
        14 => 503,
        16 => 401,
        _ => 500,
    }
}

fn tool(user_agent: Option<String>) -> Tool {
    match user_agent
        .as_deref()
        .and_then(|agent| agent.split('/').next())
    {
        Some("kubectl-lease") => Tool::ThisPlugin,
        Some("kubectl" | "kubectl.exe" | "oc") => Tool::Kubectl,
        _ => Tool::Other,
    }
}

fn effect(verb: &str, code: u16, message: Option<String>, body: Option<&Value>) -> Effect {
    match (verb, code) {
        ("get", 404) => Effect::None,
        (_, 400..) => {
            let message = message.unwrap_or_else(|| format!("{verb} failed"));
            let holder = body.and_then(|body| body["spec"]["holderIdentity"].as_str());
            Effect::Failed {
                message: format!("{message} ({code})"),
                holder: holder.map(str::to_owned),
            }
        }
        ("delete", _) => Effect::Deleted,
        ("create" | "update" | "patch", _) => {
            let is_patch = verb == "patch";
            match body {
                Some(Value::Array(operations)) => spec_effect(&patched_spec(operations), true),
                Some(Value::Object(object)) => {
                    spec_effect(object.get("spec").unwrap_or(&Value::Null), is_patch)
                }
                _ => Effect::Hidden { is_patch },
            }
        }
        _ => Effect::None,
    }
}

/// The fields of the spec that a JSON patch sets. One that it removes is null.
fn patched_spec(operations: &[Value]) -> Value {
    let mut spec = Object::new();
    for operation in operations
        .iter()
        .filter(|operation| operation["op"] != "test")
    {
        let (path, value) = (
            operation["path"].as_str().unwrap_or_default(),
            &operation["value"],
        );
        if let Some(field) = path.strip_prefix("/spec/") {
            spec.insert(field.to_owned(), value.clone());
        } else if let ("/spec", Some(whole)) = (path, value.as_object()) {
            spec.insert("holderIdentity".to_owned(), Value::Null);
            spec.extend(whole.clone());
        }
    }
    Value::Object(spec)
}

fn spec_effect(spec: &Value, is_patch: bool) -> Effect {
    match spec.get("holderIdentity") {
        Some(Value::String(identity)) if !identity.is_empty() => Effect::Held {
            identity: identity.clone(),
            acquired: spec["acquireTime"]
                .as_str()
                .and_then(|time| time.parse().ok()),
            duration: number(&spec["leaseDurationSeconds"]),
        },
        None if is_patch && spec.get("renewTime").is_some() => Effect::Hidden { is_patch },
        None if is_patch => Effect::None,
        _ => Effect::Cleared,
    }
}
