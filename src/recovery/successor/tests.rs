use crate::model::examples::{self, ago, judged, lease};
use crate::model::holder::{Holder, HolderStatus};
use crate::model::judged::Judged;
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::pod::{Pod, Trouble};
use crate::model::record::Key;
use crate::model::workload::STATIC_POD;
use crate::model::workload::WorkloadId;
use crate::recovery::options::Method;
use crate::recovery::outcome::placement::{Placement, placement};
use crate::recovery::plan::refusal::Refusal;
use crate::recovery::plan::{Plan, Stop, Then};
use crate::recovery::successor::Move;
use crate::recovery::successor::coordinated::NotElectable;
use crate::recovery::successor::examples::{ExampleElection, PODS, identity};
use crate::recovery::successor::method::{EvictionObstacle, MethodChoice};
use crate::recovery::successor::standby::{NameForm, NoStandby};
use crate::recovery::successor::steering::{NoSteering, Steering};

type Edit = fn(&mut ExampleElection);

fn scene(edits: &[Edit]) -> ExampleElection {
    let mut scene = ExampleElection::new();
    edits.iter().for_each(|edit| edit(&mut scene));
    scene
}

fn planned(edits: &[Edit]) -> Result<Move, Refusal> {
    scene(edits).plan()
}

const EVICT: Edit = |it| it.options.method = Some(Method::Evict);
const FENCE: Edit = |it| it.options.method = Some(Method::Fence);
const TO_LAST: Edit = |it| it.options.to = Some("node-2".into());
const DRAIN: Edit = |it| it.options.node = Some("node-0".into());
const ALLOW: Edit = |it| it.options.allow_no_standby = true;
const ALL_ON_LOST_NODE: Edit = |it| {
    for (pod, status) in &mut it.pods {
        pod.node = Some("node-0".into());
        *status = HolderStatus::NodeNotReady;
    }
    it.options.allow_no_standby = true;
};
const NO_POLICY: Edit = |it| it.has_policy = false;
const BARE_NAME: Edit = |it| it.hold_as(PODS[0]);
const STATIC: Edit = |it| {
    it.own_by(STATIC_POD);
    it.hold_as(&identity("node-0"));
};
const HOST_PROCESS: Edit = |it| {
    it.pods.clear();
    it.hold_as("node-0");
};
const COORDINATED: Edit = |it| {
    it.lease.spec.strategy = Some("OldestEmulationVersion".into());
    let candidate = |(index, pod): (usize, &str)| LeaseCandidate {
        name: identity(pod),
        created: Some(ago(100 - index as i64)),
        binary_version: Some("1.34.3".into()),
        ..LeaseCandidate::default()
    };
    it.lease_candidates = PODS.into_iter().enumerate().map(candidate).collect();
};

#[test]
fn only_a_deployments_running_pod_on_a_ready_node_is_evicted_unasked() {
    use EvictionObstacle::*;
    assert_eq!(planned(&[]).unwrap().choice, MethodChoice::Evict);
    assert_eq!(planned(&[BARE_NAME]).unwrap().choice, MethodChoice::Evict);
    assert_eq!(planned(&[FENCE]).unwrap().choice, MethodChoice::Fence(None));
    let cases: [(Edit, EvictionObstacle, bool); 9] = [
        (|it| it.own_by("StatefulSet"), NotADeployment, true),
        (|it| it.own_by("DaemonSet"), NotADeployment, true),
        (
            |it| it.lease = lease(&identity(PODS[0]), 15, 60),
            Stale,
            true,
        ),
        (STATIC, StaticPod, false),
        (|it| it.pods[0].0.workload = None, NoOwner, false),
        (
            |it| it.pods[0].1 = HolderStatus::NodeNotReady,
            NodeNotReady,
            false,
        ),
        (
            |it| it.pods[0].0.trouble = Some(Trouble::CrashLoop),
            NotRunning,
            false,
        ),
        (|it| it.hold_as("node-0"), IdentityOutlivesPod, false),
        (|it| it.may_evict = false, Forbidden, false),
    ];
    for (edit, obstacle, can_be_overridden) in cases {
        let choice = |edits| planned(edits).map(|planned| planned.choice);
        let (unasked, asked) = ([edit], [edit, EVICT]);
        assert_eq!(
            choice(&unasked[..]),
            Ok(MethodChoice::Fence(Some(obstacle)))
        );
        let expected = if can_be_overridden {
            Ok(MethodChoice::Evict)
        } else {
            Err(Refusal::CannotEvict(obstacle))
        };
        assert_eq!(choice(&asked[..]), expected);
    }
}

#[test]
fn the_first_way_of_steering_that_applies_is_used() {
    let name = |holder: &str, reserves| Steering::Name {
        holder: holder.into(),
        reserves,
    };
    let reserve = |name: &str| Steering::Reserve(name.into());
    let shares_the_node: Edit = |it| it.pods[1].0.node = Some("node-0".into());
    let to_replacement = |is_bare_name| Steering::ToReplacement {
        form: NameForm::Pod,
        is_bare_name,
    };
    let silent: Edit = |it| it.lease = lease(&identity(PODS[0]), 15, 60);
    let cases: [(&[Edit], Steering); 17] = [
        (&[ALL_ON_LOST_NODE], to_replacement(false)),
        (
            &[ALL_ON_LOST_NODE, NO_POLICY, BARE_NAME],
            to_replacement(true),
        ),
        (
            &[ALL_ON_LOST_NODE, NO_POLICY],
            Steering::Impossible(NoSteering::NoPolicy),
        ),
        (&[ALL_ON_LOST_NODE, NO_POLICY, silent], Steering::NotNeeded),
        (
            &[BARE_NAME, |it| it.own_by("DaemonSet")],
            Steering::Impossible(NoSteering::NotAllCampaign),
        ),
        (&[], Steering::NotNeeded),
        (&[DRAIN], Steering::NotNeeded),
        (&[DRAIN, shares_the_node], reserve(PODS[2])),
        (&[TO_LAST], reserve(PODS[2])),
        (&[FENCE], reserve(PODS[1])),
        (&[STATIC, TO_LAST], reserve("node-2")),
        (&[BARE_NAME, FENCE], name(PODS[1], false)),
        (&[BARE_NAME, TO_LAST], name(PODS[2], true)),
        (&[BARE_NAME, TO_LAST, NO_POLICY], name(PODS[2], false)),
        (&[HOST_PROCESS, TO_LAST], name("node-2", false)),
        (
            &[FENCE, NO_POLICY],
            Steering::Impossible(NoSteering::NoPolicy),
        ),
        (
            &[|it| it.hold_as("10.0.0.7")],
            Steering::Impossible(NoSteering::NoNameInIdentity),
        ),
    ];
    for (index, (edits, expected)) in cases.into_iter().enumerate() {
        assert_eq!(planned(edits).unwrap().steering, expected, "case {index}");
    }
}

#[test]
fn a_standby_on_a_cordoned_node_or_with_restarts_is_picked_last() {
    let cordoned: Edit = |it| it.nodes.get_mut("node-1").unwrap().is_cordoned = true;
    let restarted: Edit = |it| it.pods[1].0.restarts = 4;
    for edit in [cordoned, restarted] {
        assert_eq!(
            planned(&[FENCE, edit]).unwrap().target().unwrap().name(),
            PODS[2]
        );
    }
}

#[test]
fn a_failover_that_cannot_work_is_refused() {
    let none = Refusal::NoStandby;
    let single: Edit = |it| it.pods.truncate(1);
    let pair: Edit = |it| it.pods.truncate(2);
    let cases: [(&[Edit], Refusal); 11] = [
        (&[single, ALLOW, FENCE], none(NoStandby::FenceStartsNone)),
        (&[single], none(NoStandby::SingleReplica)),
        (
            &[single, |it| it.is_complete = false],
            none(NoStandby::Unknown),
        ),
        (&[HOST_PROCESS], none(NoStandby::Unknown)),
        (
            &[pair, |it| it.pods[1].1 = HolderStatus::NotReady],
            none(NoStandby::NoneReady(1)),
        ),
        (
            &[pair, DRAIN, |it| it.pods[1].0.node = Some("node-0".into())],
            none(NoStandby::AllOnNode(Key::new("apps", PODS[1]))),
        ),
        (
            &[pair, |it| _ = it.leaving.insert(Key::new("apps", PODS[1]))],
            none(NoStandby::AllLeaving),
        ),
        (
            &[HOST_PROCESS, |it| it.options.to = Some("typo".into())],
            none(NoStandby::NotAStandby(Vec::new())),
        ),
        (
            &[TO_LAST, |it| it.has_legacy_lock = true],
            Refusal::CannotSteer(NoSteering::LegacyLock),
        ),
        (
            &[single, ALLOW, STATIC],
            Refusal::CannotEvict(EvictionObstacle::StaticPod),
        ),
        (
            &[TO_LAST, NO_POLICY],
            Refusal::CannotSteer(NoSteering::NoPolicy),
        ),
    ];
    for (edits, expected) in cases {
        assert_eq!(planned(edits), Err(expected));
    }
}

#[test]
fn with_no_standby_only_an_eviction_brings_a_candidate() {
    let single: Edit = |it| it.pods.truncate(1);
    let cases: [Edit; 4] = [
        |_| {},
        |it| it.pods[0].1 = HolderStatus::NodeNotReady,
        |it| it.lease = lease(&identity(PODS[0]), 15, 60),
        |it| it.own_by("StatefulSet"),
    ];
    for edit in cases {
        let planned = planned(&[single, ALLOW, edit]).unwrap();
        assert_eq!(planned.choice, MethodChoice::Evict);
        assert_eq!(planned.standbys, []);
    }
}

#[test]
fn under_coordination_only_the_candidates_ahead_of_the_target_are_moved_back() {
    let ahead = |edits: &[Edit]| match planned(edits).map(|planned| planned.steering) {
        Ok(Steering::Preferred(it)) => {
            Ok(it.ahead.into_iter().map(|it| it.name).collect::<Vec<_>>())
        }
        Ok(other) => panic!("{other:?}"),
        Err(refusal) => Err(refusal),
    };
    let [leader, second] = [PODS[0], PODS[1]].map(identity);
    assert_eq!(ahead(&[COORDINATED, FENCE]), Ok(vec![leader.clone()]));
    assert_eq!(
        ahead(&[COORDINATED, TO_LAST]),
        Ok(vec![leader.clone(), second])
    );
    let dead: Edit = |it| it.lease_candidates[1].ping_time = Some(ago(9));
    assert_eq!(ahead(&[COORDINATED, dead, TO_LAST]), Ok(vec![leader]));
    let deaf: Edit = |it| it.lease_candidates[2].ping_time = Some(ago(9));
    let cause = NoSteering::NotElectable(NotElectable::MissedPing);
    assert_eq!(
        ahead(&[COORDINATED, deaf, TO_LAST]),
        Err(Refusal::CannotSteer(cause))
    );
    let chosen = planned(&[COORDINATED, dead, FENCE]).unwrap();
    assert_eq!(chosen.target().unwrap().name(), PODS[2]);
    let older: Edit = |it| it.lease_candidates[1].binary_version = Some("1.9.0".into());
    let cause = NoSteering::NotElectable(NotElectable::OlderVersion(identity(PODS[1])));
    assert_eq!(
        ahead(&[COORDINATED, older, TO_LAST]),
        Err(Refusal::CannotSteer(cause))
    );
}

#[test]
fn a_target_is_never_the_leader_an_unready_pod_or_on_the_drained_node() {
    let mut random = fastrand::Rng::with_seed(12);
    let edits = [
        EVICT,
        FENCE,
        TO_LAST,
        DRAIN,
        NO_POLICY,
        BARE_NAME,
        STATIC,
        COORDINATED,
    ];
    let mut moves = 0;
    for _ in 0..5_000 {
        let chosen: Vec<Edit> = edits.into_iter().filter(|_| random.u8(..3) == 0).collect();
        let mut scene = scene(&chosen);
        for (pod, status) in &mut scene.pods[1..] {
            pod.node = Some(format!("node-{}", random.u8(..3)));
            if random.u8(..4) == 0 {
                *status = HolderStatus::NotReady;
            }
        }
        let Ok(planned) = scene.plan() else {
            continue;
        };
        moves += 1;
        assert!(!planned.standbys.is_empty());
        assert!(scene.options.to.is_none() || planned.target().is_some());
        for standby in &planned.standbys {
            let is_it = |(pod, _): &&(Pod, _)| Some(&pod.key) == standby.pod.as_ref();
            let (_, status) = scene.pods[1..].iter().find(is_it).unwrap();
            assert_eq!(*status, HolderStatus::Running);
            assert_ne!(standby.node, scene.options.node);
            assert!(
                scene
                    .options
                    .to
                    .as_ref()
                    .is_none_or(|to| standby.is_called(to))
            );
        }
    }
    assert!(moves > 1_000, "{moves}");
}

#[test]
fn leadership_has_moved_only_if_it_went_where_it_was_wanted() {
    let replacement = "web-7d9f8b6c5d-zzzzz";
    let other = WorkloadId::new("Deployment", "apps", "other");
    let cases: [(&[Edit], &str, &str, Placement); 10] = [
        (&[ALL_ON_LOST_NODE], PODS[0], "node-0", Placement::SamePlace),
        (&[ALL_ON_LOST_NODE], PODS[1], "node-0", Placement::SameNode),
        (
            &[ALL_ON_LOST_NODE],
            replacement,
            "node-1",
            Placement::AsWanted,
        ),
        (
            &[],
            "other-7d9f8b6c5d-zzzzz",
            "node-1",
            Placement::OtherWorkload(other),
        ),
        (&[], PODS[2], "node-2", Placement::AsWanted),
        (&[], replacement, "node-0", Placement::AsWanted),
        (&[DRAIN], replacement, "node-0", Placement::SameNode),
        (&[FENCE], PODS[0], "node-0", Placement::SamePlace),
        (&[FENCE], PODS[2], "node-2", Placement::AsWanted),
        (&[TO_LAST], PODS[1], "node-1", Placement::NotTheTarget),
    ];
    for (edits, pod, node, expected) in cases {
        let workload = pod.split('-').next().unwrap();
        let found = Pod {
            workload: Some(WorkloadId::new("Deployment", "apps", workload)),
            ..examples::pod(&format!("apps/{pod}"), node)
        };
        let holder = Holder {
            pod: Some(found.into()),
            node: Some(node.into()),
            ..Holder::new(HolderStatus::Running)
        };
        let new = Judged {
            holder: Some(holder.into()),
            ..judged(lease(&identity(pod), 15, 0))
        };
        let scene = scene(edits);
        let planned = planned(edits).unwrap();
        let mut plan = Plan::new(scene.judged(), true, &scene.options);
        if planned.choice == MethodChoice::Evict {
            plan.stop = Stop::Evict;
        }
        plan.then = Then::HandOver(planned);
        let went = placement(&plan, &identity(PODS[0]), &new, &scene.options);
        assert_eq!(went, expected, "{pod}");
    }
}
