//! Who can take over, and which of them should.

use crate::model::judged::Judged;
use crate::model::pod::Pod;
use crate::model::record::Key;
use crate::model::reservation::is_named_in;
use crate::recovery::rules::failover::situation::{FailoverOptions, Situation};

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
    SingleReplica,
    /// There are this many other Pods.
    NoneReady(usize),
    /// Every Ready one is on the Node that leadership must leave. The workload has this many Pods.
    AllOnNode {
        pods: usize,
    },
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
}

/// Whether the holder runs in the Pod or on the Node called `name`.
pub fn is_held_at(judged: &Judged, name: &str) -> bool {
    judged.node() == Some(name) || judged.pod().is_some_and(|pod| pod.key.name == name)
}

/// The standbys that `options` allow, best first. There is at least one.
pub fn standbys(
    situation: &Situation,
    options: &FailoverOptions,
) -> Result<Vec<Standby>, NoStandby> {
    let mut standbys = match situation.judged.pod() {
        None if situation.election.standbys().next().is_none() => hosts(situation, options)?,
        _ => pods(situation, options)?,
    };
    if let Some(to) = &options.to {
        if !standbys.iter().any(|standby| standby.is_called(to)) {
            return Err(NoStandby::NotAStandby(standbys));
        }
        standbys.retain(|standby| standby.is_called(to));
    }
    Ok(standbys)
}

fn pods(situation: &Situation, options: &FailoverOptions) -> Result<Vec<Standby>, NoStandby> {
    let election = &situation.election;
    if election.workload.as_ref().is_some_and(|it| it.is_guess) {
        return Err(NoStandby::Unknown);
    }
    let mut pods: Vec<&Pod> = election.standbys().map(|it| it.pod).collect();
    pods.retain(|pod| {
        situation
            .node(pod.node.as_deref())
            .is_none_or(|it| it.is_ready)
    });
    if pods.is_empty() {
        let others = election.candidates.iter().filter(|it| !it.has_identity);
        return Err(match others.count() {
            _ if !election.is_complete => NoStandby::Unknown,
            0 => NoStandby::SingleReplica,
            count => NoStandby::NoneReady(count),
        });
    }
    pods.retain(|pod| options.node.is_none() || pod.node != options.node);
    if pods.is_empty() {
        return Err(NoStandby::AllOnNode {
            pods: election.candidates.len(),
        });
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

/// Nothing lists the processes on a host. Their LeaseCandidates, or else the user, say where they run.
fn hosts(situation: &Situation, options: &FailoverOptions) -> Result<Vec<Standby>, NoStandby> {
    let Some(leaders_node) = situation.judged.node() else {
        // The leader's Pod is gone, or it is not in this cluster.
        return pods(situation, options).and(Err(NoStandby::Unknown));
    };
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
#[derive(Clone, Copy)]
enum NameForm {
    Pod,
    Host,
    Node,
    ShortNode,
}

impl NameForm {
    fn of(self, pod: &Pod) -> Option<&str> {
        match self {
            Self::Pod => Some(&pod.key.name),
            Self::Host => pod.host_name(),
            Self::Node => pod.node.as_deref(),
            Self::ShortNode => pod.node.as_deref().map(short_name),
        }
    }
}

fn name_form(situation: &Situation) -> Option<NameForm> {
    use NameForm::*;
    let Some(pod) = situation.judged.pod() else {
        // The leader's Pod is gone. Its workload is then known by the Pod's name, or by its Node's.
        let names_a_node = situation.judged.node().is_some();
        return Some(if names_a_node { Node } else { Host });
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
