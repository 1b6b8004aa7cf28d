//! Finds namespaces that are being deleted, and Nodes that have no Lease.

use std::collections::HashSet;

use k8s_openapi::api::core::v1::{Namespace, Node};
use kube::ResourceExt;
use kube::api::ListParams;
use kube::core::PartialObjectMeta;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::{View, collection};
use crate::diagnosis::evidence::NodeWithoutLease;

/// Those that are Terminating, of one namespace or of all.
pub async fn terminating(
    cluster: &Cluster,
    only: Option<&str>,
) -> Result<HashSet<String>, Failure> {
    let namespaces: Vec<Namespace> = match only {
        Some(name) => Vec::from_iter(cluster.get(&collection::<Namespace>(None), name).await?),
        None => {
            cluster
                .all(
                    None,
                    &ListParams::default().fields("status.phase=Terminating"),
                )
                .await?
        }
    };
    Ok(terminating_among(&namespaces))
}

pub fn terminating_among(namespaces: &[Namespace]) -> HashSet<String> {
    let terminating = namespaces
        .iter()
        .filter(|namespace| namespace.metadata.deletion_timestamp.is_some());
    terminating.map(ResourceExt::name_any).collect()
}

/// The Nodes for which `lacks_lease` is true.
pub async fn nodes_without_lease(
    cluster: &Cluster,
    lacks_lease: impl Fn(&str) -> bool,
) -> Result<Vec<NodeWithoutLease>, Failure> {
    #[derive(Deserialize)]
    struct NodeRow {
        /// It is empty if something on the way does not pass tables on.
        #[serde(default)]
        cells: Vec<NodeCell>,
    }
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum NodeCell {
        Text(String),
        Other(IgnoredAny),
    }
    let nodes = collection::<Node>(None);
    let every = ListParams::default();

    // A table is far smaller than the Nodes' metadata, and nearly always shows that none lacks a Lease.
    let mut all_have_one = true;
    let check_row = |row: NodeRow| {
        all_have_one &=
            matches!(row.cells.first(), Some(NodeCell::Text(name)) if !lacks_lease(name))
    };
    cluster
        .each(&nodes, &every, View::TableRow, check_row)
        .await?;
    let mut without = Vec::new();
    if all_have_one {
        return Ok(without);
    }
    let keep = |node: PartialObjectMeta<Node>| {
        let name = node.name_any();
        if let Some(created) = node.creation_timestamp()
            && lacks_lease(&name)
        {
            without.push(NodeWithoutLease {
                name,
                age: Some(cluster.clock.now().seconds_since(created.0.into())),
            });
        }
    };
    cluster.each(&nodes, &every, View::Metadata, keep).await?;
    Ok(without)
}
