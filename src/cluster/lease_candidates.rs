//! The LeaseCandidates of coordinated leader election, in whichever version the server has them.

use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, PostParams,
};
use kube::core::Request;
use serde::Deserialize;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::reads::View;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::model::lease_candidate::LeaseCandidate;
use crate::model::record::Key;

impl Cluster {
    /// The result is empty where the API has no LeaseCandidates.
    pub async fn lease_candidates(&self, key: &Key) -> Result<Vec<LeaseCandidate>, Failure> {
        #[derive(Deserialize)]
        struct LeaseCandidateJson {
            metadata: ObjectMeta,
            spec: LeaseCandidate,
        }
        for api_version in ["v1", "v1beta1", "v1alpha2"] {
            let mut candidates = Vec::new();
            let keep = |LeaseCandidateJson { metadata, spec }| {
                if spec.lease_name == key.name {
                    candidates.push(LeaseCandidate {
                        name: metadata.name.unwrap_or_default(),
                        created: metadata.creation_timestamp.map(|time| time.0.into()),
                        api_version,
                        ..spec
                    });
                }
            };
            let objects = lease_candidate_collection(&key.namespace, api_version);
            let every = ListParams::default();
            match self.each(&objects, &every, View::Whole, keep).await {
                Err(failure) if failure.is(StatusCode::NOT_FOUND) => {}
                listed => return listed.map(|()| candidates),
            }
        }
        Ok(Vec::new())
    }

    /// Deletes a LeaseCandidate and creates it again, which makes it the youngest.
    pub async fn recreate_lease_candidate(
        &self,
        namespace: &str,
        candidate: &LeaseCandidate,
    ) -> Result<(), Failure> {
        let objects = lease_candidate_collection(namespace, candidate.api_version);
        let Some(mut object) = self.get::<DynamicObject>(&objects, &candidate.name).await? else {
            return Ok(());
        };
        object.metadata = ObjectMeta {
            uid: None,
            resource_version: None,
            creation_timestamp: None,
            managed_fields: None,
            ..object.metadata
        };
        // Its process answers only a ping that comes as an update, and the server sends no second one.
        if let Some(spec) = object
            .data
            .get_mut("spec")
            .and_then(|it| it.as_object_mut())
        {
            spec.remove("pingTime");
        }
        let body = serde_json::to_vec(&object).map_err(Failure::garbled)?;
        let create = async |dry_run| {
            let params = PostParams {
                dry_run,
                ..PostParams::default()
            };
            let call = Call::new(objects.create(&params, body.clone()))?;
            match self
                .exchange(&call, TimeoutPolicy::OneTry, Reply::text)
                .await
            {
                // It exists: still, in the dry run, or because its own process was quicker.
                Err(failure) if failure.is(StatusCode::CONFLICT) => Ok(()),
                created => created.map(drop),
            }
        };
        // A user who may delete and not create would take the candidate out of the election.
        create(true).await?;
        let delete = Call::new(objects.delete(&candidate.name, &DeleteParams::default()))?;
        let deleted = self
            .exchange(&delete, TimeoutPolicy::OneTry, Reply::text)
            .await;
        create(false).await?;
        deleted.map(drop)
    }
}

fn lease_candidate_collection(namespace: &str, api_version: &str) -> Request {
    let kind = GroupVersionKind::gvk("coordination.k8s.io", api_version, "LeaseCandidate");
    let resource = ApiResource::from_gvk(&kind);
    Request::new(DynamicObject::url_path(&resource, Some(namespace)))
}
