//! Who can take over, and which of them should.

use crate::error::Hint;
use crate::model::holder::HolderStatus;
use crate::model::judged::Judged;
use crate::model::pod::{Pod, Trouble};
use crate::model::record::Key;
use crate::model::reservation::is_named_in;
use crate::output::{advice, phrases};
use crate::recovery::options::{Method, Options};
use crate::recovery::plan::refusal::Explanation;
use crate::recovery::successor::Situation;

/// More standbys than this are counted, and not named.
const MOST_NAMED: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standby {
    /// `None` for a process on a host.
    pub pod: Option<Key>,
    pub node: Option<String>,
    /// The name that its identity has, going by the leader's. `None` if the leader's has no name.
    pub name_in_identity: Option<String>,
}

/// Why nobody can take over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoStandby {
    /// The leader is a host process, or the other Pods could not be looked up.
    Unknown,
    /// The identity names no Pod, and the only one that is Ready may be the leader itself.
    MayBeTheLeader,
    SingleReplica,
    /// There are this many other Pods.
    NoneReady(usize),
    /// `--allow-no-standby` needs an eviction, and the user asked for a fence.
    FenceStartsNone,
    /// The leader was evicted from a lost Node, and still leads.
    NotReplaced,
    /// Every Ready one is on the Node that leadership must leave. This is one of them.
    AllOnNode(Key),
    /// Every Ready one leads another of the selected elections.
    AllLeaving,
    /// `--to` names none of them. These are the ones that it could name.
    NotAStandby(Vec<Standby>),
}

impl Standby {
    pub fn name(&self) -> &str {
        let pod = self.pod.as_ref().map(|pod| pod.name.as_str());
        pod.or(self.node.as_deref()).unwrap_or_default()
    }

    /// Whether `name` is its Pod's or its Node's.
    pub fn is_called(&self, name: &str) -> bool {
        self.name() == name || self.node.as_deref() == Some(name)
    }

    pub fn has_identity(&self, identity: &str) -> bool {
        let name = self.name_in_identity.as_ref();
        name.is_some_and(|name| is_named_in(identity, name))
    }

    pub fn place(&self) -> String {
        match (&self.pod, &self.node) {
            (Some(pod), Some(node)) => format!("{} on {node}", pod.name),
            _ => self.name().to_owned(),
        }
    }
}

/// Whether the holder runs in the Pod or on the Node called `name`.
pub fn is_held_at(judged: &Judged, name: &str) -> bool {
    judged.node() == Some(name) || judged.pod().is_some_and(|pod| pod.key.name == name)
}

/// The standbys that `options` allow, best first. There is none only if `--allow-no-standby` accepts that.
pub fn standbys(situation: &Situation, options: &Options) -> Result<Vec<Standby>, NoStandby> {
    let judged = situation.judged;
    let is_on_host = judged.pod().is_none() && judged.node().is_some();
    let found = if is_on_host && situation.election.standbys().next().is_none() {
        hosts(situation, options)
    } else {
        pods(situation, options)
    };
    let is_gone = judged.holder_status() == Some(HolderStatus::NotFound);
    let mut standbys = match found {
        Err(NoStandby::SingleReplica | NoStandby::NoneReady(_)) if options.allow_no_standby => {
            if options.method == Some(Method::Fence) && !is_gone {
                return Err(NoStandby::FenceStartsNone);
            }
            Vec::new()
        }
        found => found?,
    };
    if let Some(to) = &options.to {
        if !standbys.iter().any(|standby| standby.is_called(to)) {
            return Err(NoStandby::NotAStandby(standbys));
        }
        standbys.retain(|standby| standby.is_called(to));
    }
    Ok(standbys)
}

/// Whether it is known which Pods are not the holder.
fn is_placed(judged: &Judged) -> bool {
    judged.pod().is_some()
        || judged.node().is_some()
        || judged.holder_status() == Some(HolderStatus::NotFound)
}

/// The Ready Pods that are not known to be the holder or, if the user accepts them, those that only run.
fn able_pods<'a>(situation: &Situation<'a>, options: &Options) -> Vec<&'a Pod> {
    let judged = situation.judged;
    let mut others = situation.election.candidates.clone();
    others.retain(|it| {
        let node = it.pod.node.as_deref();
        let may_be_holder = judged.pod().is_none() && node.is_some() && node == judged.node();
        let node_is_ready = situation.node(node).is_none_or(|node| node.is_ready);
        !it.has_identity && !may_be_holder && node_is_ready
    });
    let has_ready = others.iter().any(|it| it.status == HolderStatus::Running);
    if has_ready || !options.allow_no_standby {
        others.retain(|it| it.status == HolderStatus::Running);
    } else {
        others.retain(|it| {
            it.status == HolderStatus::NotReady && it.pod.trouble == Some(Trouble::NotReady)
        });
    }
    others.into_iter().map(|it| it.pod).collect()
}

fn pods(situation: &Situation, options: &Options) -> Result<Vec<Standby>, NoStandby> {
    let election = &situation.election;
    if election.workload.as_ref().is_some_and(|it| it.is_guess) {
        return Err(NoStandby::Unknown);
    }
    let mut pods = able_pods(situation, options);
    let is_placed = is_placed(situation.judged);
    if !is_placed && pods.len() == 1 {
        return Err(NoStandby::MayBeTheLeader);
    }
    let Some(&first) = pods.first() else {
        let others = election.candidates.iter().filter(|it| !it.has_identity);
        let has_no_pods = election.workload.is_none() && election.candidates.is_empty();
        return Err(match others.count() {
            _ if !election.is_complete || !is_placed || has_no_pods => NoStandby::Unknown,
            0 => NoStandby::SingleReplica,
            count => NoStandby::NoneReady(count),
        });
    };
    pods.retain(|pod| options.node.is_none() || pod.node != options.node);
    if pods.is_empty() {
        return Err(NoStandby::AllOnNode(first.key.clone()));
    }
    pods.retain(|pod| !situation.leaving.contains(&pod.key));
    if pods.is_empty() {
        return Err(NoStandby::AllLeaving);
    }
    pods.sort_by_key(|pod| {
        let node = pod.node.as_deref();
        let is_cordoned = situation.node(node).is_some_and(|it| it.is_cordoned);
        let shares_the_leaders_node = node == situation.judged.node();
        (is_cordoned, shares_the_leaders_node, pod.restarts, &pod.key)
    });
    let form = name_form(situation);
    let standby = |pod: &Pod| Standby {
        pod: Some(pod.key.clone()),
        node: pod.node.clone(),
        name_in_identity: form.and_then(|form| form.of(pod)).map(str::to_owned),
    };
    Ok(pods.into_iter().map(standby).collect())
}

/// Nothing lists the processes on a host. Their LeaseCandidates, the kind of cluster or the user says where they run.
fn hosts(situation: &Situation, options: &Options) -> Result<Vec<Standby>, NoStandby> {
    let leaders_node = situation.judged.node().unwrap_or_default();
    let uses_short_name = !is_named_in(situation.holder(), leaders_node);
    let mut hosts = Vec::new();
    for (node, condition) in situation.nodes {
        let name = if uses_short_name {
            short_name(node)
        } else {
            node
        };
        let mut lease_candidates = situation.lease_candidates.iter();
        let competes = options.to.as_ref() == Some(node)
            || situation.other_servers.contains(node)
            || lease_candidates.any(|it| is_named_in(&it.name, name));
        if competes && condition.is_ready && node != leaders_node {
            hosts.push(Standby {
                pod: None,
                node: Some(node.clone()),
                name_in_identity: Some(name.to_owned()),
            });
        }
    }
    if hosts.is_empty() && options.to.is_none() {
        return Err(NoStandby::Unknown);
    }
    hosts.sort_by(|a, b| a.node.cmp(&b.node));
    Ok(hosts)
}

/// Which of a Pod's names its elector puts into its identity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NameForm {
    Pod,
    Host,
    Node,
    ShortNode,
}

impl NameForm {
    pub fn of(self, pod: &Pod) -> Option<&str> {
        match self {
            Self::Pod => Some(&pod.key.name),
            Self::Host => pod.host_name(),
            Self::Node => pod.node.as_deref(),
            Self::ShortNode => pod.node.as_deref().map(short_name),
        }
    }
}

pub fn name_form(situation: &Situation) -> Option<NameForm> {
    use NameForm::*;
    let Some(pod) = situation.judged.pod() else {
        // The leader's Pod is gone. Its workload is then known by the Pod's name, or by its Node's.
        let names_a_node = situation.judged.node().is_some();
        return is_placed(situation.judged).then_some(if names_a_node { Node } else { Host });
    };
    let fits = |form: &NameForm| {
        form.of(pod)
            .is_some_and(|name| is_named_in(situation.holder(), name))
    };
    [Pod, Host, Node, ShortNode].into_iter().find(fits)
}

/// The name in the leader's own identity, in the form that [`Standby::name_in_identity`] has.
pub fn leaders_name<'a>(situation: &Situation<'a>) -> Option<&'a str> {
    let judged = situation.judged;
    if let Some(pod) = judged.pod() {
        return name_form(situation)?.of(pod);
    }
    let node = judged.node()?;
    [node, short_name(node)]
        .into_iter()
        .find(|name| is_named_in(situation.holder(), name))
}

/// A host name without its domain.
fn short_name(node: &str) -> &str {
    node.split_once('.').map_or(node, |(name, _)| name)
}

/// "a on n1, b on n2 or c on n3"
pub fn one_of(standbys: &[Standby]) -> String {
    let named = standbys.iter().take(MOST_NAMED);
    let mut names: Vec<String> = named.map(Standby::place).collect();
    if standbys.len() > MOST_NAMED {
        names.push(format!("{} more", standbys.len() - MOST_NAMED));
    }
    phrases::one_of(names)
}

impl NoStandby {
    pub fn explain(&self, judged: &Judged, options: &Options) -> Explanation {
        let key = &judged.lease.key;
        let to = options.to.as_deref().unwrap_or_default();
        let see_candidates = advice::describe("to see its candidates", key);
        let allow = |text| options.failover_with(text, key, "--allow-no-standby");
        let force = "to displace the leader without knowing who takes over";
        let force = advice::release(force, key, &["--force"]);
        match self {
            Self::Unknown => {
                let name_one =
                    "if another Node runs a standby as a host process, name it with --to NODE";
                (
                    "has no standby that can be seen".to_owned(),
                    vec![name_one.into(), force],
                )
            }
            Self::MayBeTheLeader => (
                "has no standby for certain: its identity names no Pod, and only one Pod is Ready"
                    .to_owned(),
                vec![force],
            ),
            Self::SingleReplica => (
                "has no standby: its workload has no other Pod".to_owned(),
                vec![allow(
                    "to evict the leader and free the Lease for its replacement, with no leader until that has started",
                )],
            ),
            Self::NoneReady(count) => {
                let which = match count {
                    1 if judged.pod().is_none() => "its workload's only Pod is not".to_owned(),
                    1 => "its other Pod is not".to_owned(),
                    _ => format!("none of its {count} other Pods is"),
                };
                let text = "to move it to a Pod that is running, or else to a replacement";
                (
                    format!("has no standby: {which} Ready"),
                    vec![allow(text), see_candidates],
                )
            }
            Self::FenceStartsNone => (
                "has no standby, and a fence starts no new Pod".to_owned(),
                vec![allow("add a replica, or evict the leader instead")],
            ),
            Self::NotReplaced => (
                "was not moved: no replacement was seen to start, so its leader was not fenced"
                    .to_owned(),
                vec![see_candidates],
            ),
            Self::AllOnNode(standby) => (
                "has no Ready standby on another Node".to_owned(),
                vec![Hint::kubectl(
                    "cordon the Node, move a standby off it, and run this again once that is Ready",
                    ["delete", "pod", &standby.name, "-n", &standby.namespace],
                )],
            ),
            Self::AllLeaving => {
                let leader = judged.pod().map_or("POD", |pod| &pod.key.name);
                (
                    "has no standby: each of them leads another of the selected elections"
                        .to_owned(),
                    vec![format!("move one Pod's Leases at a time, with --holder {leader}").into()],
                )
            }
            Self::NotAStandby(standbys) if standbys.is_empty() => (
                format!(
                    "cannot be moved to {to}, which is neither a Ready Node nor a standby that could be found"
                ),
                vec![Hint::kubectl("to see the Nodes", ["get", "nodes"])],
            ),
            Self::NotAStandby(standbys) => (
                format!("cannot be moved to {to}, which was not found among its Ready standbys"),
                vec![format!("choose {}", one_of(standbys)).into()],
            ),
        }
    }
}
