//! Every finding in full, as `doctor` prints it.

use std::rc::Rc;

use crate::checks::ignore::Ignore;
use crate::checks::report::write_text;
use crate::checks::runner::diagnose;
use crate::checks::tests::scene::*;
use crate::error::Origin;
use crate::facts::store::*;
use crate::model::examples::{POD, ago, lease, named};
use crate::model::holder::HolderStatus::*;
use crate::model::pod::{Container, ContainerState, Pod, Trouble};
use crate::model::record::{Key, Lease};
use crate::model::time::{DAY, HOUR};
use crate::model::workload::WorkloadId;
use crate::output::style::OutputStyle;

fn pages(scenes: Vec<(&str, Facts)>) -> String {
    let mut out = Vec::new();
    for (title, scene) in scenes {
        out.extend(format!("\n# {title}\n").bytes());
        let diagnosis = diagnose(&scene, &Ignore::default());
        write_text(
            &mut out,
            &diagnosis,
            &Origin::default(),
            OutputStyle::default(),
        )
        .unwrap();
    }
    String::from_utf8(out).unwrap()
}

fn changed(mut scene: Facts, change: impl FnOnce(&mut Facts)) -> Facts {
    change(&mut scene);
    scene
}

#[test]
fn findings_about_the_cluster() {
    let heartbeat =
        |node: &str, silent| named(&format!("kube-node-lease/{node}"), lease(node, 40, silent));
    let lock = |state| LeaderForLifeLock {
        key: Key::new("apps", "web-lock"),
        owner: Key::new("apps", POD),
        state,
        workload: None,
    };
    let slow_clock = |name| Lease {
        write_time: Some(ago(1)),
        ..named(name, lease(POD, 15, HOUR))
    };
    let text = pages(vec![
        (
            "slow reads",
            changed(unrelated(1), |it| it.reads = probes(&[0.9; 5])),
        ),
        (
            "a stalled etcd",
            changed(unrelated(60), |it| it.reads = probes(&[5.0])),
        ),
        (
            "a webhook that is up",
            changed(unrelated(1), |it| it.webhooks = vec![webhook()]),
        ),
        (
            "a webhook that is down",
            changed(unrelated(60), |it| it.webhooks = vec![webhook()]),
        ),
        (
            "late renewals",
            changed(unrelated(1), |it| {
                it.leases
                    .iter_mut()
                    .for_each(|it| it.watched.delays.push(ago(3)))
            }),
        ),
        (
            "a Node with no Lease",
            changed(unrelated(1), |it| {
                it.nodes_without_lease.push(NodeWithoutLease {
                    name: "n".into(),
                    age: Some(600),
                });
            }),
        ),
        (
            "a Terminating namespace",
            changed(unrelated(1), |it| {
                _ = it.terminating_namespaces.insert("apps".into())
            }),
        ),
        (
            "a silent kubelet",
            held([(heartbeat("worker-1", 600), NodeNotReady)]),
        ),
        (
            "two silent kubelets",
            held(["a", "b"].map(|node| (heartbeat(node, 600), NodeNotReady))),
        ),
        (
            "an orphaned heartbeat",
            held([(heartbeat("gone", 600), NotFound)]),
        ),
        (
            "a kubelet with no Node",
            held([(heartbeat("gone", 5), NotFound)]),
        ),
        (
            "slow clocks",
            held(["apps/a", "apps/b"].map(|name| (slow_clock(name), Running))),
        ),
        (
            "this machine's clock",
            changed(unrelated(1), |it| it.local_skew = 90),
        ),
        (
            "leader for life",
            changed(unrelated(1), |it| {
                it.leader_for_life_locks = vec![lock(OwnerState::Stranded), lock(OwnerState::Gone)]
            }),
        ),
    ]);
    insta::assert_snapshot!(text);
}

#[test]
fn findings_about_one_election() {
    let old = || replica("bbbbb", 30 * DAY);
    let free = || lease("", 1, 600);
    let stale = || lease(POD, 15, 600);
    let one_host = ["bbbbb", "ccccc"].map(|suffix| Pod {
        hostname: Some("web".into()),
        ..replica(suffix, DAY)
    });
    let pending = Pod {
        trouble: Some(Trouble::Reported("Pending".into())),
        ..replica("ddddd", 500)
    };
    let shard = |n| (named(&format!("apps/shard-{n}"), stale()), NotReady);
    let mut protected = stale();
    protected
        .annotations
        .insert("kubectl-lease/protected".into(), "ask its owner".into());
    let text = pages(vec![
        ("idle Pods", election(free(), Unknown, 1, &[old()])),
        (
            "crashing Pods",
            election(free(), Unknown, 1, &[crashing(old())]),
        ),
        ("a pending Pod", election(free(), Unknown, 1, &[pending])),
        ("no Pods", election(free(), Unknown, 1, &[])),
        (
            "no right to update",
            changed(election(free(), Unknown, 1, &[old()]), |it| {
                it.leases[0].asked.missing_rights = Some(MissingRights {
                    service_account: Key::new("apps", "web"),
                    namespace: "apps".into(),
                    lease: Some("lock".into()),
                    verbs: vec![Verb::Update],
                });
            }),
        ),
        (
            "one identity",
            election(lease("web", 15, 1), Unknown, 2, &one_host),
        ),
        (
            "past its deletion",
            changed(
                election(lease(POD, 15, 1), Terminating, 2, &[old()]),
                |it| {
                    holder_pod(it).deletion_deadline = Some(ago(60));
                },
            ),
        ),
        (
            "an outsider",
            changed(election(lease(POD, 15, 1), NotFound, 1, &[old()]), |it| {
                it.leases[0].asked.next_write = Some(NextWrite::Renewed)
            }),
        ),
        ("a silent Pod", held([(stale(), Running)])),
        (
            "a silent Pod that has just restarted",
            changed(held([(lease(POD, 15, 40), Running)]), |it| {
                holder_pod(it).last_exit = Some(exit(10));
            }),
        ),
        (
            "an old Lease of a Node",
            held([(lease("worker-1", 15, 9 * DAY), NodeReady)]),
        ),
        (
            "a gone holder, and a standby",
            election(stale(), NotFound, 2, &[old()]),
        ),
        (
            "a gone holder, and a crashing Pod",
            election(stale(), NotFound, 1, &[crashing(old())]),
        ),
        (
            "a gone holder, and no Pods",
            election(stale(), NotFound, 1, &[]),
        ),
        (
            "a handover",
            election(lease(POD, 15, 20), NotFound, 2, &[old()]),
        ),
        ("scaled to zero", election(stale(), NotFound, 0, &[])),
        (
            "a Pod that is down, with two Leases",
            held((0..2).map(shard)),
        ),
        ("a lost Node", held([(stale(), NodeNotReady)])),
        ("a protected Lease", held([(protected, NotReady)])),
        ("a leftover", held([(lease(POD, 15, 9 * DAY), NotFound)])),
        (
            "an expired fence",
            held([(lease("kubectl-lease-fence_1", 15, 60), Unknown)]),
        ),
        (
            "restarts",
            changed(held([(lease(POD, 15, 1), Running)]), |it| {
                let pod = holder_pod(it);
                pod.restarts = 110;
                pod.started = Some(ago(DAY));
                pod.last_exit = Some(exit(300));
            }),
        ),
        ("an old lock", held([(lease("job", 0, 2 * HOUR), Unknown)])),
    ]);
    insta::assert_snapshot!(text);
}

#[test]
fn findings_from_logs_and_rollouts() {
    let of_revision = |revision: &str, age: i64| Pod {
        labels: [("pod-template-hash".into(), revision.into())].into(),
        created: Some(ago(age)),
        ..replica(revision, age)
    };
    let (old, new) = (of_revision("bbbbb", DAY), of_revision("ccccc", 300));
    let led_by_old = |others: &[Pod]| {
        let pods = [std::slice::from_ref(&old), others].concat();
        let facts = election(lease(&old.key.name, 15, 1), Running, 1, &pods);
        changed(facts, |it| *holder_pod(it) = old.clone())
    };

    let no_dns = "error retrieving resource lock apps/lock: Get \"https://api.example.com:6443/apis/coordination.k8s.io/v1/namespaces/apps/leases/lock?timeout=5s\": Get \"https://api.example.com:6443/version\": dial tcp: lookup api.example.com on 10.96.0.10:53: no such host";
    let stale = election(lease(POD, 15, 600), NotFound, 1, std::slice::from_ref(&new));
    let failing = with_log(stale, &new, &[(290, TRYING), (4, no_dns), (2, no_dns)]);

    let mail = WorkloadId::new("Deployment", "apps", "mail");
    let shared = changed(led_by_old(&[]), |it| {
        Rc::make_mut(&mut it.inventory)
            .campaigns
            .insert(Key::new("apps", "lock"), [mail].into());
    });

    let unready = Pod {
        trouble: Some(Trouble::NotReady),
        containers: vec![Container {
            state: ContainerState::Running {
                since: Some(ago(290)),
            },
            ..Container::default()
        }],
        ..new.clone()
    };
    let blocked = with_log(
        led_by_old(std::slice::from_ref(&unready)),
        &unready,
        &[(290, TRYING)],
    );

    let killed = crashing(new.clone());
    let killed = with_log(
        led_by_old(std::slice::from_ref(&killed)),
        &killed,
        &[(25, TRYING)],
    );

    let mut renamed = held([(named("apps/new-lock", lease(&new.key.name, 15, 1)), Running)]);
    *holder_pod(&mut renamed) = new.clone();
    let split = changed(led_by_old(std::slice::from_ref(&new)), |it| {
        it.leases.extend(renamed.leases)
    });
    let split = with_log(
        split,
        &new,
        &[(290, "successfully acquired lease apps/new-lock")],
    );

    let taken_early = changed(held([(lease(POD, 30, 1), Running)]), |it| {
        it.leases[0].watched.early_takeover = Some(Takeover {
            from: "a".into(),
            by: "b".into(),
            after: 2,
        });
    });
    let lost_node = changed(election(lease(POD, 15, 60), Running, 1, &[]), |it| {
        holder_pod(it).workload = old.workload.clone();
        it.leases[0].judged.holder.as_mut().unwrap().status = NodeNotReady;
    });

    let text = pages(vec![
        ("DNS is down", failing),
        ("two workloads", shared),
        ("a stuck rollout", blocked),
        ("a rollout whose new Pod a probe kills", killed),
        ("a renamed Lease", split),
        ("an early takeover", taken_early),
        ("a single replica on a lost Node", lost_node),
        (
            "a fence that nobody renews",
            held([(lease("kubectl-lease-fence_1", 274, 30), Unknown)]),
        ),
    ]);
    insta::assert_snapshot!(text);
}
