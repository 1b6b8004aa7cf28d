//! Lists the metadata of every Pod. The server writes it as protobuf several times faster than as JSON.

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;

use crate::cluster::client::Cluster;
use crate::cluster::failure::Failure;
use crate::cluster::protobuf::ListDecoder;
use crate::cluster::protobuf::pods::decode_metadata;
use crate::cluster::reads::collection;
use crate::cluster::request::{Call, Reply, TimeoutPolicy};
use crate::model::pod::PodMetadata;

const METADATA_AS_PROTOBUF: &str = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io,application/json";

impl Cluster {
    /// Reads the server's cache. Gives `None` if a gateway does not pass protobuf on.
    pub async fn pod_metadata(&self) -> Result<Option<Vec<PodMetadata>>, Failure> {
        let cached = ListParams::default().match_any();
        let call = Call::new(collection::<Pod>(None).list(&cached))?.accept(METADATA_AS_PROTOBUF);
        self.exchange(&call, TimeoutPolicy::Retry, decode).await
    }
}

async fn decode(mut reply: Reply) -> Result<Option<Vec<PodMetadata>>, Failure> {
    if !reply.is_protobuf {
        return Ok(None);
    }
    let mut decoder = ListDecoder::default();
    let mut pods = Vec::new();
    while let Some(chunk) = reply.chunk().await? {
        let found = |item| decode_metadata(item).map(|pod| pods.push(pod));
        decoder
            .feed_items(&chunk, found)
            .map_err(Failure::garbled)?;
    }
    decoder.finish().map_err(Failure::garbled)?;
    Ok(Some(pods))
}
