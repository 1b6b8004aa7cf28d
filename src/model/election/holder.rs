//! Finds the Pod or Node that a holder identity names.

use std::net::IpAddr;

use crate::model::clue::{Clue, Shape};
use crate::model::election::inventory::Inventory;
use crate::model::gap::Gap;
use crate::model::holder::{Holder, HolderStatus, Reason};
use crate::model::identity::{self, Form};
use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::Key;

/// `None` for a Lease that nobody holds, or only a fence.
pub fn find(judged: &Judged, inventory: &Inventory) -> Option<Holder> {
    judged.lease.real_holder()?;
    let Some(clue) = Clue::of(judged) else {
        return Some(Holder::because(HolderStatus::Unknown, Reason::NamesNothing));
    };
    let (pods, node) = pods_and_node(judged, &clue, inventory);
    Some(match (&pods[..], node) {
        ([pod], _) => in_pod(pod, inventory),
        (_, Some(node)) => on_node(node, inventory),
        ([], None) => missing(&clue, inventory),
        (_, None) => {
            let nodes = pods.iter().map(|pod| pod.node.clone()).collect();
            Holder::because(HolderStatus::Unknown, Reason::SeveralPods(nodes))
        }
    })
}

/// Every Pod whose processes could have made this identity.
pub fn pods_with_identity<'a>(
    judged: &Judged,
    clue: &Clue,
    inventory: &'a Inventory,
) -> Vec<&'a Pod> {
    pods_and_node(judged, clue, inventory).0
}

/// Those Pods, and the Node if the identity is a Node's name and no Pod's.
fn pods_and_node<'a>(
    judged: &Judged,
    clue: &Clue,
    inventory: &'a Inventory,
) -> (Vec<&'a Pod>, Option<&'a str>) {
    let named = pods_named(judged, clue, inventory);
    if named.is_empty()
        && clue.may_be_node()
        && let Some(node) = inventory.node_called(clue.name)
    {
        return (pods_on_node(judged, clue, node, inventory), Some(node));
    }
    (named, None)
}

pub fn in_pod(pod: &Pod, inventory: &Inventory) -> Holder {
    let node_ready = pod
        .node
        .as_ref()
        .and_then(|node| inventory.node_is_ready(node));
    let status = match &pod.trouble {
        _ if node_ready == Some(false) => Holder::new(HolderStatus::NodeNotReady),
        _ if pod.terminating => Holder::new(HolderStatus::Terminating),
        Some(trouble) => Holder::because(HolderStatus::NotReady, Reason::Trouble(trouble.clone())),
        None => Holder::new(HolderStatus::Running),
    };
    Holder {
        pod: Some(Box::new(pod.clone())),
        node: pod.node.clone(),
        ..status
    }
}

fn on_node(node: &str, inventory: &Inventory) -> Holder {
    let ready = inventory.node_is_ready(node) == Some(true);
    let status = if ready {
        HolderStatus::NodeReady
    } else {
        HolderStatus::NodeNotReady
    };
    Holder {
        node: Some(node.to_owned()),
        ..Holder::new(status)
    }
}

fn missing(clue: &Clue, inventory: &Inventory) -> Holder {
    use HolderStatus::{Forbidden, NotFound, Unknown};
    let partly = inventory.other_namespaces_forbidden || inventory.nodes_forbidden;
    // The order of the arms is the policy: whatever was not looked at comes before `NotFound`.
    match &inventory.gap {
        None | Some(Gap::NotSaved) if clue.shape == Shape::Uuid => {
            Holder::because(Unknown, Reason::NamesNothing)
        }
        _ if clue.may_be_pod() && inventory.forbidden_namespaces.contains(clue.namespace) => {
            Holder::because(Forbidden, Reason::PodsForbidden(clue.namespace.to_owned()))
        }
        _ if !clue.may_be_pod() && inventory.nodes_forbidden => {
            Holder::because(Forbidden, Reason::NodesForbidden)
        }
        Some(gap) => Holder::because(Unknown, Reason::Gap(gap.clone())),
        None if clue.must_be_pod() && inventory.other_namespaces_forbidden => Holder::because(
            NotFound,
            Reason::OnlyNamespaceSearched(clue.namespace.to_owned()),
        ),
        None if clue.must_be_pod() && partly => Holder::because(NotFound, Reason::NodesNotSearched),
        None if clue.must_be_pod() || clue.form == Form::Kubelet => Holder::new(NotFound),
        None if partly => Holder::because(Unknown, Reason::ClusterNotSearched),
        None if matches!(clue.form, Form::ControlPlane | Form::HostLabel) => {
            Holder::because(Unknown, Reason::HostIsNoNode)
        }
        None => Holder::because(Unknown, Reason::NoSuchName),
    }
}

/// The Pods that the identity names by itself, from the Lease's namespace if there are any.
pub fn pods_named<'a>(judged: &Judged, clue: &Clue, inventory: &'a Inventory) -> Vec<&'a Pod> {
    let here = |name: &str| inventory.pod(&Key::new(clue.namespace, name));
    if let Some(pod) = clue.static_pods().find_map(|name| here(&name)) {
        return vec![pod];
    }
    if !clue.may_be_pod() {
        return Vec::new();
    }
    let neighbours = |text: &str| {
        inventory
            .pods_indexed_as(text)
            .filter(|pod| pod.key.namespace == clue.namespace)
    };
    match clue.shape {
        Shape::Uuid => {
            return neighbours(clue.name)
                .filter(|pod| pod.uid == clue.name)
                .collect();
        }
        Shape::Address(ip) => {
            return neighbours(&ip.to_string())
                .filter(|pod| had_address(pod, ip, judged))
                .collect();
        }
        Shape::Name | Shape::Qualified | Shape::MaybeQualified => {}
    }
    let called = inventory.pods_called(clue.name).into_iter();
    let (mut near, far): (Vec<_>, Vec<_>) =
        called.partition(|pod| pod.key.namespace == clue.namespace);
    // Evicted Pods linger, with the host name that their replacement has too.
    if near.iter().any(|pod| !pod.finished) {
        near.retain(|pod| !pod.finished);
    }
    let competes = |pod: &&Pod| {
        let workloads = inventory.campaigns.get(&judged.lease.key);
        workloads
            .zip(pod.workload.as_ref())
            .is_some_and(|(all, own)| all.contains(own))
    };
    if !near.is_empty() {
        near
    } else if far.iter().any(competes) {
        far.into_iter().filter(competes).collect()
    } else if !far.is_empty() && clue.may_be_elsewhere() {
        far
    } else {
        clue.other_names().find_map(here).into_iter().collect()
    }
}

/// Addresses are used again, so only a Pod that existed at the last renewal can be the holder.
/// A host-network Pod shares its address with the whole Node.
fn had_address(pod: &Pod, address: IpAddr, judged: &Judged) -> bool {
    let renewed = judged.verdict.renewal.map(|renewal| renewal.time);
    let last_write = renewed.or(judged.lease.write_time);
    pod.ips.contains(&address)
        && !(pod.is_brief || pod.host_network || pod.finished)
        && pod
            .created
            .zip(last_write)
            .is_some_and(|(created, written)| created <= written)
}

/// The host-network Pods behind an identity that names only a Node. A wrong Pod is worse than none.
fn pods_on_node<'a>(
    judged: &Judged,
    clue: &Clue,
    node: &str,
    inventory: &'a Inventory,
) -> Vec<&'a Pod> {
    if !has_pods_on_node(clue) {
        return Vec::new();
    }
    let mut pods: Vec<&Pod> = inventory.host_network_pods(node).collect();
    pods.retain(|pod| !pod.finished && clue.homes().any(|home| home == pod.key.namespace));
    let is_named_for_it = |pod: &&Pod| match clue.apps {
        [] => pod.belongs_to(&judged.lease.key.name),
        apps => apps.iter().any(|app| pod.belongs_to(app)),
    };
    // In kube-system the only such Pod may well be kube-proxy.
    if pods.iter().any(is_named_for_it) || !clue.apps.is_empty() || clue.namespace == "kube-system"
    {
        pods.retain(is_named_for_it);
    }
    // Several are believed only if they are replicas of one workload, which then share the identity.
    let are_replicas = pods
        .iter()
        .all(|pod| pod.workload.is_some() && pod.workload == pods[0].workload);
    if pods.len() == 1 || are_replicas {
        pods
    } else {
        Vec::new()
    }
}

/// False for a system that runs on the Node itself.
pub fn has_pods_on_node(clue: &Clue) -> bool {
    clue.form == Form::Host || !clue.apps.is_empty()
}

/// The item, if there is exactly one.
pub fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

/// The other Pods of the holder's workload, which are probably the Lease's candidates.
pub fn siblings<'a>(judged: &Judged, inventory: &'a Inventory) -> Vec<&'a Pod> {
    let Some(clue) = Clue::of(judged) else {
        return Vec::new();
    };
    let own = judged.pod();
    let related = |pod: &Pod| match own {
        _ if clue.apps.iter().any(|app| pod.belongs_to(app)) => true,
        Some(own) if own.workload.is_some() => !own.is_static() && pod.workload == own.workload,
        _ => identity::stem(clue.name)
            .is_some_and(|stem| identity::stem(&pod.key.name) == Some(stem)),
    };
    let namespace = own.map_or(clue.namespace, |own| &own.key.namespace);
    let goes_by_stem = clue.apps.is_empty() && own.is_none_or(|own| own.workload.is_none());
    let start = match identity::stem(clue.name) {
        Some(stem) if goes_by_stem => stem,
        None if goes_by_stem => return Vec::new(),
        _ => "",
    };
    let others = inventory
        .pods_starting(namespace, start)
        .filter(|pod| own.is_none_or(|own| own.key != pod.key));
    let mut siblings: Vec<_> = others.filter(|pod| related(pod)).collect();
    siblings.sort_by_key(|pod| &pod.key);
    siblings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::{POD, UUID, judged, lease, named, pod};
    use crate::model::holder::HolderStatus::*;
    use crate::model::node::Node;

    fn cluster() -> Inventory {
        let mut inventory = Inventory::default();
        for (name, ready) in [
            ("cp-1", true),
            ("w-1.example.com", true),
            ("w-2", false),
            ("same.a", true),
            ("same.b", true),
        ] {
            inventory.add_node(Node {
                name: name.to_owned(),
                is_ready: ready,
                ..Node::default()
            });
        }
        let on_host = |key, node| Pod {
            host_network: true,
            ..pod(key, node)
        };
        let pods = [
            pod(&format!("apps/{POD}"), "cp-1"),
            pod("apps/lost-0", "w-2"),
            pod("tenant/postgres-0", "cp-1"),
            pod("a/double-x2x9z", "cp-1"),
            pod("b/double-x2x9z", "cp-1"),
            pod(&format!("apps/{}-tail", "l".repeat(62)), "cp-1"),
            Pod {
                hostname: Some("custom".into()),
                ..pod("apps/renamed", "cp-1")
            },
            Pod {
                trouble: Some("Evicted".into()),
                ..pod("apps/evicted", "cp-1")
            },
            Pod {
                terminating: true,
                ..pod("apps/leaving", "cp-1")
            },
            on_host("kube-system/kube-scheduler-cp-1", "cp-1"),
            on_host(
                "kube-system/kube-scheduler-w-1.example.com",
                "w-1.example.com",
            ),
            on_host("kube-system/cilium-operator-7d9f8b6c5d-bbbbb", "cp-1"),
            on_host("kube-system/cilium-ccccc", "cp-1"),
            pod("kube-system/cilium-operator-7d9f8b6c5d-ddddd", "cp-1"),
            on_host(
                "openshift-kube-controller-manager/kube-controller-manager-cp-1",
                "cp-1",
            ),
            on_host("storage/provisioner-ddddd", "w-1.example.com"),
        ];
        pods.into_iter().for_each(|pod| inventory.add_pod(pod));
        inventory
    }

    fn find(key: &str, identity: &str, inventory: &Inventory) -> Holder {
        crate::model::election::holder::find(&judged(named(key, lease(identity, 15, 0))), inventory)
            .unwrap()
    }

    #[test]
    fn an_identity_maps_to_its_pod_or_node_by_whole_names() {
        let (long, inventory) = ("l".repeat(62), cluster());
        for (key, identity, status, pod) in [
            ("apps/lock", &*format!("{POD}_{UUID}"), Running, Some(POD)),
            ("other/lock", POD, Running, Some(POD)),
            ("apps/lock", "web-7d9f8b6c5d", Unknown, None),
            ("apps/lock", "web-7d9f8b6c5d-x2x9b", NotFound, None),
            ("apps/lock", &long, Running, Some(&*format!("{long}-tail"))),
            ("apps/lock", "custom", Running, Some("renamed")),
            ("apps/lock", "evicted", NotReady, Some("evicted")),
            ("apps/lock", "leaving", Terminating, Some("leaving")),
            ("apps/lock", "lost-0", NodeNotReady, Some("lost-0")),
            ("apps/lock", "postgres-0", Unknown, None),
            ("apps/lock", "double-x2x9z", Unknown, None),
            ("a/lock", "double-x2x9z", Running, Some("double-x2x9z")),
            ("apps/lock", "CP-1.corp", NodeReady, None),
            ("apps/lock", "w-2", NodeNotReady, None),
            ("apps/lock", "same", Unknown, None),
            (
                "storage/lock",
                "w-1-example-com",
                Running,
                Some("provisioner-ddddd"),
            ),
            ("kube-system/lock", "w-1", NodeReady, None),
            (
                "kube-system/kube-scheduler",
                "cp-1",
                Running,
                Some("kube-scheduler-cp-1"),
            ),
            (
                "kube-system/kube-scheduler",
                "w-1",
                Running,
                Some("kube-scheduler-w-1.example.com"),
            ),
            (
                "kube-system/kube-scheduler",
                "kube-scheduler-7d9f8b6c5d-x2x9z",
                Unknown,
                None,
            ),
            (
                "default/cilium-operator-resource-lock",
                "cp-1-sJIQbbPYPS",
                Running,
                Some("cilium-operator-7d9f8b6c5d-bbbbb"),
            ),
            (
                "kube-system/cilium-l2announce-a-b",
                "cp-1",
                Running,
                Some("cilium-ccccc"),
            ),
            (
                "kube-system/cilium-operator-resource-lock",
                "cilium-operator-7d9f8b6c5d-ddddd-sJIQbbPYPS",
                Running,
                Some("cilium-operator-7d9f8b6c5d-ddddd"),
            ),
            (
                "kube-system/kube-controller-manager",
                &format!("cp-1_{UUID}"),
                Running,
                Some("kube-controller-manager-cp-1"),
            ),
            ("kube-system/plndr-cp-lock", "gone-x2x9z", Unknown, None),
            ("kube-node-lease/cp-1", "cp-1", NodeReady, None),
            ("kube-node-lease/gone", "gone", NotFound, None),
        ] {
            let holder = find(key, identity, &inventory);
            assert_eq!(
                (holder.status, holder.pod.as_ref().map(|pod| &*pod.key.name)),
                (status, pod),
                "{key} {identity}"
            );
        }
    }

    #[test]
    fn what_was_not_searched_is_never_certainly_gone() {
        let with = |change: fn(&mut Inventory)| {
            let mut inventory = Inventory::default();
            change(&mut inventory);
            [("apps/lock", POD), ("kube-node-lease/n", "n")].map(|(key, identity)| {
                let holder = find(key, identity, &inventory);
                (holder.status, holder.is_certainly_gone())
            })
        };
        assert_eq!(with(|_| ()), [(NotFound, true), (NotFound, true)]);
        assert_eq!(
            with(|it| it.gap = Some(Gap::NotSaved)),
            [(Unknown, false), (Unknown, false)]
        );
        assert_eq!(
            with(|it| it.nodes_forbidden = true),
            [(NotFound, false), (Forbidden, false)]
        );
        assert_eq!(
            with(|it| it.other_namespaces_forbidden = true),
            [(NotFound, false), (NotFound, true)]
        );
        assert_eq!(
            with(|it| it.forbidden_namespaces.extend(["apps".into()]))[0],
            (Forbidden, false)
        );
    }
}
