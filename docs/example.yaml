# A made-up dump, to try the plugin with no cluster:
#   kubectl lease list -f docs/example.yaml
apiVersion: v1
kind: List
items:
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata: {namespace: kube-system, name: kube-scheduler}
  spec:
    holderIdentity: cp-1_6f1d2c7e-3b58-4a90-8e47-51c9a0d4b263
    leaseDurationSeconds: 15
    acquireTime: "2026-03-01T08:12:40.118205Z"
    renewTime: "2026-03-04T10:00:00.402771Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata: {namespace: shop, name: orders-leader, labels: {app: orders}}
  spec:
    holderIdentity: orders-7d9f8b6c5d-x2x9z_92c4e0b1-7a36-4d5f-b8e2-0f63d1a7c594
    leaseDurationSeconds: 60
    acquireTime: "2026-03-02T17:45:03.660914Z"
    renewTime: "2026-03-04T09:18:00.057342Z"
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    namespace: infra
    name: lock-tfstate-default-prod
    annotations:
      app.terraform.io/lock-info: '{"ID":"4f1c9e02","Operation":"OperationTypeApply","Who":"ci@runner-7","Created":"2026-03-03T08:00:00Z"}'
  spec:
    holderIdentity: 4f1c9e02
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata: {namespace: kube-node-lease, name: worker-2}
  spec:
    holderIdentity: worker-2
    leaseDurationSeconds: 40
    renewTime: "2026-03-04T09:59:54.731046Z"
- apiVersion: v1
  kind: Pod
  metadata: {namespace: shop, name: orders-7d9f8b6c5d-x2x9z}
  spec: {nodeName: worker-2}
  status: {phase: Failed, reason: Evicted}
