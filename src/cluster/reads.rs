//! Reads objects of any kind. Leases have their own, faster reads.

use kube::Resource;
use kube::api::{GetParams, ListParams};
use kube::core::Request;
use serde::de::DeserializeOwned;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::request::{Call, List, Reply, TimeoutPolicy};

const PAGE_SIZE: u32 = 2000;
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io,application/json";
const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json";

/// How much of each object a list asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Whole,
    Metadata,
    /// The cells that `kubectl get -o wide` shows, which are a hundredth of the object.
    TableRow,
    /// The same cells, and the metadata, which has the namespace and the owners.
    TableRowWithMetadata,
}

/// The objects of one kind in `namespace`. Without one, those of the whole cluster.
pub fn collection<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Request {
    Request::new(K::url_path(&(), namespace))
}

/// One requirement of a field selector, escaped so that `value` cannot add another.
pub fn field_is(field: &str, value: &str) -> String {
    let value = value
        .replace('\\', r"\\")
        .replace(',', r"\,")
        .replace('=', r"\=");
    format!("{field}={value}")
}

impl Cluster {
    /// Reads one object, or gives `None` if it does not exist.
    pub async fn get<T: DeserializeOwned>(
        &self,
        collection: &Request,
        name: &str,
    ) -> Result<Option<T>, Failure> {
        let call = Call::new(collection.get(name, &GetParams::default()))?;
        match self
            .exchange(&call, TimeoutPolicy::Retry, Reply::json)
            .await
        {
            Err(failure) if failure.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }

    /// Lists a page at a time, so that only what `keep` keeps stays in memory.
    pub async fn each<T: DeserializeOwned>(
        &self,
        collection: &Request,
        params: &ListParams,
        view: View,
        mut keep: impl FnMut(T),
    ) -> Result<(), Failure> {
        let mut params = params.clone();
        // kube drops `resourceVersion=0`, which asks for the server's cache, from a list with pages.
        if params.resource_version.is_none() {
            params.limit = Some(PAGE_SIZE);
        }
        loop {
            let call = Call::new(collection.list(&params))?;
            let call = match view {
                View::Whole => call,
                View::Metadata => call.accept(METADATA_ONLY),
                View::TableRow => call.accept(TABLE).with_query("includeObject=None")?,
                View::TableRowWithMetadata => call.accept(TABLE),
            };
            let page: List<T> = self
                .exchange(&call, TimeoutPolicy::Retry, Reply::json)
                .await?;
            page.items.into_iter().for_each(&mut keep);
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => params.continue_token = Some(token),
                None => return Ok(()),
            }
        }
    }

    /// Lists the objects of one kind, whole.
    pub async fn all<K>(
        &self,
        namespace: Option<&str>,
        params: &ListParams,
    ) -> Result<Vec<K>, Failure>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        let mut objects = Vec::new();
        self.each(&collection::<K>(namespace), params, View::Whole, |object| {
            objects.push(object)
        })
        .await?;
        Ok(objects)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;

    use super::*;

    #[test]
    fn foreign_text_cannot_leave_its_place() {
        let pods = collection::<Pod>(Some("a/b"));
        let get = pods.get("c?d#e", &GetParams::default()).unwrap();
        assert_eq!(get.uri(), "/api/v1/namespaces/a%2Fb/pods/c%3Fd%23e");
        let list = pods
            .list(&ListParams::default().fields(&field_is("f", "g,h=i&j")))
            .unwrap();
        assert_eq!(
            list.uri().query(),
            Some("&fieldSelector=f%3Dg%5C%2Ch%5C%3Di%26j")
        );
    }
}
