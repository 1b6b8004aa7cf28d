//! Lists only the names of Nodes, workloads and Pods, for Tab completion.

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::ListParams;
use kube::core::Request;
use serde_json::Value;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection};
use crate::facts::lookup::objects_of;
use crate::model::name::TargetKind;

pub async fn nodes(cluster: &Cluster) -> Result<Vec<String>, Failure> {
    names(cluster, &collection::<Node>(None)).await
}

/// `namespace` is `None` for all of them.
pub async fn targets(
    cluster: &Cluster,
    kind: TargetKind,
    namespace: Option<&str>,
) -> Result<Vec<String>, Failure> {
    let objects = match kind {
        TargetKind::Workload(kind) => objects_of(kind, namespace),
        TargetKind::Pod => collection::<Pod>(namespace),
    };
    names(cluster, &objects).await
}

async fn names(cluster: &Cluster, objects: &Request) -> Result<Vec<String>, Failure> {
    let mut names = Vec::new();
    let keep = |row: Value| {
        let name = row["cells"][0]
            .as_str()
            .or(row["metadata"]["name"].as_str());
        names.extend(name.map(str::to_owned));
    };
    let cached = ListParams::default().match_any();
    cluster.each(objects, &cached, View::TableRow, keep).await?;
    Ok(names)
}
