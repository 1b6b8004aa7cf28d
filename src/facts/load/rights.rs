//! Asks the API server what the candidates of an election with no live leader may do. A review stores nothing.

use futures::future::{join_all, try_join_all};
use k8s_openapi::api::authorization::v1::{
    LocalSubjectAccessReview, ResourceAttributes, SubjectAccessReviewSpec,
};
use kube::api::{ObjectMeta, PostParams};

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::collection;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::facts::case::Case;
use crate::facts::load::Loader;
use crate::facts::store::{Facts, MissingRights, Verb, WorkloadWithoutLease};
use crate::model::election::inventory::Inventory;
use crate::model::need::Need;
use crate::model::record::Key;
use crate::model::workload::WorkloadId;

/// One for each Lease, and then one for each workload that has none.
pub struct Reviews(Vec<Option<MissingRights>>);

impl Loader<'_> {
    pub(super) async fn review_rights(&self, facts: &Facts) -> Reviews {
        let questions = questions(facts, &self.reader.inventory());
        let review = async |needed: Option<MissingRights>| {
            self.part(Need::Rights, denied(self.cluster, needed?)).await
        };
        Reviews(join_all(questions.into_iter().map(review)).await)
    }
}

impl Reviews {
    pub fn add_to(self, facts: &mut Facts) {
        let of_leases = facts
            .leases
            .iter_mut()
            .map(|it| &mut it.asked.missing_rights);
        let of_workloads = facts
            .workloads_without_lease
            .iter_mut()
            .map(|it| &mut it.missing_rights);
        for (place, review) in of_leases.chain(of_workloads).zip(self.0) {
            if review.is_some() {
                *place = review;
            }
        }
    }
}

/// The rights that are needed, where they are in question and have not been reviewed.
pub fn questions(facts: &Facts, inventory: &Inventory) -> Vec<Option<MissingRights>> {
    let for_lease = |case: &Case| {
        let observed = case.observed;
        let is_open = observed.asked.missing_rights.is_none() && !observed.is_context;
        if !is_open || !case.lacks_leader() || case.election.live().is_empty() {
            return None;
        }
        Some(MissingRights {
            service_account: service_account(case.workload()?, inventory)?,
            namespace: case.key.namespace.clone(),
            lease: Some(case.key.name.clone()),
            verbs: vec![Verb::Get, Verb::Update],
        })
    };
    let for_workload = |without: &WorkloadWithoutLease| {
        let WorkloadWithoutLease {
            workload, expected, ..
        } = without;
        let lease = expected.as_ref().map(|key| key.name.clone());
        let is_reviewed = without
            .missing_rights
            .as_ref()
            .is_some_and(|it| it.lease == lease);
        if is_reviewed || !(without.is_named || expected.is_some()) {
            return None;
        }
        Some(MissingRights {
            service_account: service_account(workload, inventory)?,
            namespace: expected
                .as_ref()
                .map_or(&workload.namespace, |key| &key.namespace)
                .clone(),
            lease,
            verbs: vec![Verb::Get, Verb::Create, Verb::Update],
        })
    };
    let mut questions: Vec<_> = Case::all(&facts.leases, inventory)
        .iter()
        .map(for_lease)
        .collect();
    questions.extend(facts.workloads_without_lease.iter().map(for_workload));
    questions
}

/// The newest Pod's account, because a rollout may have changed it. A static Pod has none.
fn service_account(id: &WorkloadId, inventory: &Inventory) -> Option<Key> {
    if id.is_static() {
        return None;
    }
    let pods = inventory
        .pods_of(id)
        .filter(|pod| !(pod.is_brief || pod.finished || pod.terminating));
    let name = match pods.max_by_key(|pod| pod.started) {
        Some(pod) => pod.service_account.as_ref()?,
        None => &inventory.workload_object(id)?.service_account,
    };
    Some(Key::new(&id.namespace, name))
}

async fn denied(cluster: &Cluster, needed: MissingRights) -> Result<MissingRights, Failure> {
    let answers = try_join_all(
        needed
            .verbs
            .iter()
            .map(|verb| is_allowed(cluster, &needed, *verb)),
    )
    .await?;
    let denied = needed
        .verbs
        .iter()
        .zip(answers)
        .filter(|(_, is_allowed)| !is_allowed);
    Ok(MissingRights {
        verbs: denied.map(|(verb, _)| *verb).collect(),
        ..needed
    })
}

async fn is_allowed(
    cluster: &Cluster,
    needed: &MissingRights,
    verb: Verb,
) -> Result<bool, Failure> {
    let account = &needed.service_account;
    let review = LocalSubjectAccessReview {
        metadata: ObjectMeta {
            namespace: Some(needed.namespace.clone()),
            ..ObjectMeta::default()
        },
        spec: SubjectAccessReviewSpec {
            user: Some(format!(
                "system:serviceaccount:{}:{}",
                account.namespace, account.name
            )),
            groups: Some(vec![
                "system:authenticated".to_owned(),
                "system:serviceaccounts".to_owned(),
                format!("system:serviceaccounts:{}", account.namespace),
            ]),
            resource_attributes: Some(ResourceAttributes {
                group: Some("coordination.k8s.io".to_owned()),
                resource: Some("leases".to_owned()),
                namespace: Some(needed.namespace.clone()),
                // The authorizer does not see the name of an object that is being created.
                name: needed.lease.clone().filter(|_| verb != Verb::Create),
                verb: Some(<&str>::from(verb).to_owned()),
                ..ResourceAttributes::default()
            }),
            ..SubjectAccessReviewSpec::default()
        },
        status: None,
    };
    let body = serde_json::to_vec(&review).map_err(Failure::garbled)?;
    let reviews = collection::<LocalSubjectAccessReview>(Some(&needed.namespace));
    let call = Call::new(reviews.create(&PostParams::default(), body))?;
    let answer: LocalSubjectAccessReview = cluster
        .exchange(&call, TimeoutPolicy::OneTry, Reply::json)
        .await?;
    let status = answer
        .status
        .ok_or_else(|| Failure::garbled("the review has no status"))?;
    Ok(status.allowed)
}
