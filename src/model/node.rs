//! A Node, from its object or from its row in `kubectl get node`.

use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub name: String,
    pub is_ready: bool,
    pub is_cordoned: bool,
    /// Its age in seconds. Only a row has it.
    pub age: Option<i64>,
}

impl Node {
    pub fn from_json(node: &Value) -> Option<Self> {
        let cell = |index: usize| node["cells"][index].as_str();
        if let Some(name) = cell(0) {
            let age = cell(3).and_then(|age| humantime::parse_duration(age).ok());
            let status: Vec<&str> = cell(1)?.split(',').collect();
            return Some(Self {
                name: name.to_owned(),
                is_ready: status.contains(&"Ready"),
                is_cordoned: status.contains(&"SchedulingDisabled"),
                age: age.map(|age| age.as_secs() as i64),
            });
        }
        let says_ready = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
        let conditions = node["status"]["conditions"].as_array();
        Some(Self {
            name: node["metadata"]["name"].as_str()?.to_owned(),
            is_ready: conditions.is_some_and(|all| all.iter().any(says_ready)),
            is_cordoned: node["spec"]["unschedulable"] == true,
            age: None,
        })
    }
}
