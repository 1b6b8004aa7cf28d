//! Causes, and what to do about each.

use crate::history::cause::explanation::{Explanation, QuotedLine};
use crate::history::cause::kind::{Cause, Denial};
use crate::history::log::background::BackgroundKind;
use crate::model::identity;
use crate::model::record::FENCE_PREFIX;

pub fn sentence(cause: &Cause) -> String {
    let text = match cause {
        Cause::Webhook(Some(name)) => {
            return format!("the admission webhook {name} failed or refused the write");
        }
        Cause::Webhook(None) => "an admission webhook failed or refused the write",
        Cause::Policy(Some(name)) => {
            return format!("the admission policy {name} denied the write");
        }
        Cause::Policy(None) => "an admission policy or a quota denied the write",
        Cause::Namespace => "the Lease's namespace is missing or being deleted",
        Cause::OtherNode(node) => {
            return format!("the kubelet has the credentials of another Node, {node}");
        }
        Cause::Forbidden(Some(denial)) => return denied(denial),
        Cause::Forbidden(None) => "RBAC forbids the request",
        Cause::Unauthorized => "the API server rejected the client's credentials",
        Cause::Certificate => {
            "TLS to the API server failed: a certificate is expired or not trusted"
        }
        Cause::Datastore(BackgroundKind::SlowDisk) => "etcd's disk was slow or full",
        Cause::Datastore(BackgroundKind::SlowSql) => {
            "the SQL database behind kine was slow or locked"
        }
        Cause::Datastore(_) | Cause::DatastoreError => "etcd was slow or unavailable",
        Cause::Overloaded => "the API server was overloaded and turned requests away",
        Cause::Unreachable => {
            "the API server was unreachable: it was down, or the network to it was"
        }
        Cause::Unavailable => {
            "the API server, or the load balancer in front of it, was not serving requests"
        }
        Cause::SlowWebhook(name) => return format!("the admission webhook {name} was slow"),
        Cause::SlowEtcd => "etcd was slow: writes spent most of their time waiting for it",
        Cause::Stall => "the API server stalled on several Leases at once, which points to etcd",
        Cause::Throttled => "the client's own rate limit held its requests back",
        Cause::Timeout => {
            "requests timed out: the API server or etcd was slow, or the network dropped them"
        }
        Cause::Replaced => "coordinated leader election chose another leader",
        Cause::Deleted => "someone deleted the Lease",
        Cause::Taken(Some(holder)) if holder.starts_with(FENCE_PREFIX) => {
            "a forced release or a failover took the Lease"
        }
        Cause::Taken(Some(holder)) => return format!("{} took the Lease", holder_name(holder)),
        Cause::Taken(None) => "another holder took the Lease",
        Cause::Conflict => "someone else wrote the Lease first",
        Cause::Shutdown => "the program was shutting down",
        Cause::DeadlinePassed => {
            "no renewal finished before the deadline: a request hung, or the program was paused"
        }
        Cause::SlowServer => "the API server was slow to answer",
        Cause::HeldByAnother(Some(holder)) => {
            return format!(
                "it waited for {}, which held the Lease",
                holder_name(holder)
            );
        }
        Cause::HeldByAnother(None) => "it waited for another holder",
        Cause::NotChosen => "it waited for coordinated leader election to choose a leader",
        Cause::OtherError => "requests failed; their messages say how",
        Cause::NoRequestFailed => {
            "no failed request was logged: another holder took the Lease, or the program was paused or starved of CPU"
        }
        Cause::Unexplained => "unknown: the log shows no failure before the loss",
    };
    text.to_owned()
}

/// The sentence, with what the Lease's own events do not show: the datastore's line, or how long a wait was.
pub fn in_full(explanation: &Explanation) -> String {
    let text = sentence(&explanation.cause);
    match (&explanation.cause, &explanation.since, &explanation.until) {
        (Cause::Datastore(_) | Cause::Throttled, ..) => {
            format!("{text}: \"{}\"", explanation.evidence.message)
        }
        (Cause::HeldByAnother(_), Some(since), Some(until)) if since != until => {
            format!("{text}, from {} to {}", since.shown, until.shown)
        }
        _ => text,
    }
}

/// The line, after who logged it and when.
pub fn quotation(line: &QuotedLine) -> String {
    match &line.time {
        Some(time) => format!("{} at {}: {}", line.source, time.shown, line.message),
        None => format!("{}: {}", line.source, line.message),
    }
}

pub fn remedy(cause: &Cause) -> String {
    let text = match cause {
        Cause::Webhook(_) | Cause::SlowWebhook(_) => {
            "repair the webhook, and leave leases.coordination.k8s.io out of its rules"
        }
        Cause::Policy(_) => "change the policy or the quota so that it allows this Lease's writes",
        Cause::Namespace => "create the namespace, or give the program another one for its Lease",
        Cause::OtherNode(_) => {
            "give the kubelet a certificate for its own Node, or correct its --hostname-override"
        }
        Cause::Forbidden(Some(denial)) => {
            let place = denial
                .namespace
                .as_ref()
                .map(|namespace| format!(" in namespace {namespace}"));
            return format!(
                "let {} get, create and update {}{}",
                account(denial),
                denial.resource,
                place.unwrap_or_default()
            );
        }
        Cause::Forbidden(None) => "let the program's ServiceAccount get, create and update leases",
        Cause::Unauthorized => {
            "renew the client's token or certificate, and check the clocks of its Node and the control plane"
        }
        Cause::Certificate => {
            "renew the certificate that the error names, or correct the client's certificate authority"
        }
        Cause::Datastore(BackgroundKind::SlowDisk) => {
            "give etcd a faster disk of its own, and check its size against its quota"
        }
        Cause::Datastore(BackgroundKind::SlowSql) => {
            "check the database's disk and size, and that kine's compaction is working"
        }
        Cause::Datastore(_) | Cause::DatastoreError | Cause::SlowEtcd | Cause::Stall => {
            "check etcd's disk latency, its members' health and the network between them"
        }
        Cause::Overloaded => {
            "find the client that floods the API server, and check that a FlowSchema gives this one the leader-election priority"
        }
        Cause::Unreachable | Cause::Unavailable => {
            "check whether the API server restarted, and the load balancer and network on the way to it"
        }
        Cause::Throttled => {
            "raise the client's QPS and burst, or give the election a client of its own"
        }
        Cause::Timeout | Cause::DeadlinePassed | Cause::SlowServer => {
            "look at the API server's and etcd's logs for that time, and at the program's CPU limit"
        }
        Cause::Replaced => {
            "nothing needs repair; the LeaseCandidates show why another was preferred"
        }
        Cause::Deleted | Cause::Taken(_) | Cause::Conflict => {
            "unless this was a release or a failover, find the other writer in the audit log"
        }
        Cause::Shutdown => {
            "if nobody meant to stop it, check the Pod's Events for an eviction or a failed probe"
        }
        Cause::HeldByAnother(_) => {
            "this is normal for a standby; if the holder is gone, release the Lease"
        }
        Cause::NotChosen => {
            "check that the API server has coordinated leader election enabled, and that the LeaseCandidate exists"
        }
        Cause::OtherError => "read the errors of the failed requests",
        Cause::NoRequestFailed | Cause::Unexplained => {
            "check the program's CPU limit and its Node, and look for another writer in the audit log"
        }
    };
    text.to_owned()
}

fn denied(denial: &Denial) -> String {
    let Denial { verb, resource, .. } = denial;
    format!(
        "RBAC forbids the request: {} lacks {verb} on {resource}",
        account(denial)
    )
}

fn account(denial: &Denial) -> String {
    match denial.service_account() {
        Some((namespace, name)) => format!("the ServiceAccount {namespace}/{name}"),
        None => denial.user.clone(),
    }
}

pub fn holder_name(holder: &str) -> String {
    identity::abridged(identity::short(holder)).into_owned()
}
