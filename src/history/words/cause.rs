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
        Cause::Policy(None) => "an admission policy denied the write",
        Cause::Quota(name) => return format!("the ResourceQuota {name} denied the write"),
        Cause::ManagedNamespace => {
            "the cluster's provider manages the Lease's namespace, and denies writes to it"
        }
        Cause::Invalid(reason) => {
            return quoting("the API server rejected the Lease as invalid", reason);
        }
        Cause::InvalidRelease(reason) => {
            let text = "the API server rejected the release as invalid, so each successor waits a whole lease duration";
            return quoting(text, reason);
        }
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
        Cause::Datastore(BackgroundKind::Full) => "etcd is out of space, and refuses writes",
        Cause::Datastore(BackgroundKind::SlowDisk) => "etcd's disk was slow",
        Cause::Datastore(BackgroundKind::SlowSql) => {
            "the SQL database behind kine was slow or locked"
        }
        Cause::Datastore(_) | Cause::DatastoreError => "etcd was slow or unavailable",
        Cause::Overloaded => "the API server was overloaded and turned requests away",
        Cause::Dns => "the API server's name could not be resolved: DNS failed",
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
        Cause::Paused => {
            "it lost several Leases at once with no failed request: it was paused, or starved of CPU"
        }
        Cause::Deleted => "someone deleted the Lease",
        Cause::Missing => "the Lease does not exist: it was deleted, or never created",
        Cause::OwnError => "the program stopped on an error of its own",
        Cause::OwnedByPod(Some(pod)) => {
            return format!("it waited for the Pod {pod}, which owns the leader-for-life lock");
        }
        Cause::OwnedByPod(None) => "it waited for the Pod that owns the leader-for-life lock",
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
        (Cause::Datastore(_) | Cause::Throttled | Cause::OwnError, ..) => {
            format!("{text}: \"{}\"", explanation.evidence.message)
        }
        (Cause::HeldByAnother(_) | Cause::OwnedByPod(_), Some(since), Some(until))
            if since != until =>
        {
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
        Cause::Policy(_) => "change the policy so that it allows this Lease's writes",
        Cause::Quota(_) => {
            "raise the quota's count of leases.coordination.k8s.io, or prune leftover Leases"
        }
        Cause::ManagedNamespace => {
            "move the Lease to the program's own namespace; no Role can allow this one"
        }
        Cause::Invalid(_) => "correct the Lease's name or timings in the program's settings",
        Cause::InvalidRelease(_) => {
            "upgrade the program's leader election library, which writes that value"
        }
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
        Cause::Datastore(BackgroundKind::Full) => {
            "compact and defragment etcd or raise its quota, then disarm its NOSPACE alarm"
        }
        Cause::Datastore(BackgroundKind::SlowDisk) => "give etcd a faster disk of its own",
        Cause::Datastore(BackgroundKind::SlowSql) => {
            "check the database's disk and size, and that kine's compaction is working"
        }
        Cause::Datastore(_) | Cause::DatastoreError | Cause::SlowEtcd | Cause::Stall => {
            "check etcd's disk latency, its members' health and the network between them"
        }
        Cause::Overloaded => {
            "find the client that floods the API server, and check that a FlowSchema gives this one the leader-election priority"
        }
        Cause::Dns => "check the cluster's DNS, and the Pod's dnsPolicy and NetworkPolicies",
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
            "unless this was a release or a failover, find the other client in the audit log"
        }
        Cause::Paused => "check the program's CPU limit, its memory and its Node",
        Cause::Missing => "check that whatever creates the Lease is running, and is allowed to",
        Cause::OwnError => "fix that error; the election only followed it",
        Cause::OwnedByPod(_) => {
            "if that Pod has failed or its Node is lost, delete the Pod, which frees the lock; doctor finds such locks"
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
            "check the program's CPU limit and its Node, and look for another client in the audit log"
        }
    };
    text.to_owned()
}

fn quoting(text: &str, reason: &str) -> String {
    match reason {
        "" => text.to_owned(),
        _ => format!("{text}: {reason}"),
    }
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

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// A new cause that is missing here fails the test.
    #[rustfmt::skip]
    fn examples() -> Vec<Cause> {
        let name = || "NAME".to_owned();
        vec![
            Cause::Webhook(Some(name())), Cause::Policy(Some(name())), Cause::Quota(name()), Cause::ManagedNamespace,
            Cause::Namespace, Cause::Invalid(String::new()), Cause::InvalidRelease(String::new()),
            Cause::OtherNode(name()), Cause::Forbidden(None), Cause::Unauthorized, Cause::Certificate,
            Cause::Datastore(BackgroundKind::Full), Cause::Datastore(BackgroundKind::SlowDisk),
            Cause::Datastore(BackgroundKind::SlowSql), Cause::DatastoreError, Cause::Overloaded, Cause::Dns,
            Cause::Unreachable, Cause::Unavailable, Cause::SlowWebhook(name()), Cause::SlowEtcd, Cause::Stall,
            Cause::Throttled, Cause::Timeout, Cause::Replaced, Cause::Paused, Cause::Deleted, Cause::Missing,
            Cause::Taken(None), Cause::Conflict, Cause::OwnError, Cause::Shutdown, Cause::DeadlinePassed,
            Cause::SlowServer, Cause::HeldByAnother(None), Cause::OwnedByPod(None), Cause::NotChosen,
            Cause::OtherError, Cause::NoRequestFailed, Cause::Unexplained,
        ]
    }

    #[test]
    fn the_docs_list_every_cause_in_the_order_of_its_priority() {
        let causes = examples();
        assert!(causes.is_sorted());
        let variants =
            causes.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b));
        assert_eq!(variants.count(), <Cause as strum::EnumCount>::COUNT);

        const HEADER: &str = "| `causeKind` | Cause | What to do |\n|---|---|---|\n";
        let row = |cause: &Cause| {
            format!(
                "| `{:?}` | {} | {} |\n",
                cause.kind(),
                sentence(cause),
                remedy(cause)
            )
        };
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/history.md");
        let page = fs::read_to_string(path).unwrap();
        let (written, _) = page.split_once(HEADER).unwrap();
        let expected = format!(
            "{written}{HEADER}{}",
            causes.iter().map(row).collect::<String>()
        );
        if std::env::var_os("UPDATE_DOCS").is_some() {
            return fs::write(path, expected).unwrap();
        }
        assert!(
            page == expected,
            "docs/history.md is out of date: run `UPDATE_DOCS=1 cargo test docs`"
        );
    }
}
