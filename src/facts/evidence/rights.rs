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
use crate::diagnosis::checks::leaderless::{account_to_review, service_account};
use crate::diagnosis::evidence::{Evidence, WorkloadWithoutLease};
use crate::diagnosis::problem::{MissingRights, Verb};
use crate::facts::evidence::reading::in_time;
use crate::model::election::candidates::Election;

/// For each Lease, and then each workload without one: the rights that it needs, if they are in question.
pub fn questions(evidence: &Evidence) -> Vec<Option<MissingRights>> {
    let for_leases = evidence.leases.iter().map(|observed| {
        let key = &observed.judged.lease.key;
        Some(MissingRights {
            service_account: account_to_review(observed, &evidence.election(observed))?,
            namespace: key.namespace.clone(),
            lease: Some(key.name.clone()),
            verbs: vec![Verb::Get, Verb::Update],
        })
    });
    let for_workloads = evidence.workloads_without_lease.iter().map(|without| {
        let WorkloadWithoutLease {
            workload, expected, ..
        } = without;
        let election = Election::of_workload(workload, &evidence.inventory);
        Some(MissingRights {
            service_account: service_account(workload, &election)?,
            namespace: expected
                .as_ref()
                .map_or(&workload.id.namespace, |key| &key.namespace)
                .clone(),
            lease: expected.as_ref().map(|key| key.name.clone()),
            verbs: vec![Verb::Get, Verb::Create, Verb::Update],
        })
    });
    for_leases.chain(for_workloads).collect()
}

/// Gives, for each question, the rights that turn out to be missing.
pub async fn review(
    cluster: &Cluster,
    questions: Vec<Option<MissingRights>>,
) -> Vec<(usize, Result<MissingRights, Failure>)> {
    let asked = questions
        .into_iter()
        .enumerate()
        .filter_map(|(position, needed)| Some((position, needed?)));
    join_all(
        asked.map(async |(position, needed)| (position, in_time(denied(cluster, needed)).await)),
    )
    .await
}

/// Stores an answer at the position that its question had.
pub fn store(evidence: &mut Evidence, position: usize, missing: MissingRights) {
    let leases = evidence
        .leases
        .iter_mut()
        .map(|observed| &mut observed.missing_rights);
    let workloads = evidence
        .workloads_without_lease
        .iter_mut()
        .map(|without| &mut without.missing_rights);
    if let Some(place) = leases.chain(workloads).nth(position)
        && !missing.verbs.is_empty()
    {
        *place = Some(missing);
    }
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
