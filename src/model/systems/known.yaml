# The known systems. docs/systems.md describes the fields. A new one needs an example in tests.rs.
# The first that matches wins, so the vaguest come last. Node heartbeats, the most numerous, come first.
systems:
  # k0s keeps its own Leases in this namespace too, so the namespace alone is not enough.
  - name: kubelet
    match:
      - {namespace: kube-node-lease, holderIsName: true}
      - {namespace: kube-node-lease, owner: {kind: Node}}
    type: Heartbeat
    identity: Kubelet
  # It writes 3600, which is when a dead one is collected, and renews every 10 s. The second label is that of 1.26.
  - name: kube-apiserver
    match:
      - labels: {apiserver.kubernetes.io/identity: "*"}
      - labels: {k8s.io/component: kube-apiserver}
    type: Heartbeat
    duration: 40
    identity: HostLabel
    pods: [kube-apiserver]
  - name: konnectivity
    match: [{labels: {k8s-app: konnectivity-server}}]
    type: Heartbeat
  - name: k0s controller
    match: [{namespace: kube-node-lease, name: k0s-ctrl-*}]
    type: Heartbeat
  - name: Open Cluster Management
    match: [{name: managed-cluster-lease}]
    type: Heartbeat
    duration: 300
  - name: Gardener seed
    match: [{namespace: gardener-system-seed-lease}]
    type: Heartbeat
    duration: 40
  - name: Gardener extension
    match: [{name: gardener-extension-heartbeat}]
    type: Heartbeat
    duration: Twice
  - name: Gardener node agent
    match: [{name: gardener-node-agent-*}]
    type: Heartbeat
  - name: Karmada
    match: [{namespace: karmada-cluster}]
    type: Heartbeat
  - name: controller-sharding
    match: [{labels: {alpha.sharding.timebertt.dev/controllerring: "*"}}]
    type: Heartbeat
    identity: Host
  # Every replica overwrites the holder, which is no handover.
  - name: Vertical Pod Autoscaler
    match: [{name: vpa-admission-controller}]
    type: Heartbeat
    duration: 60
    identity: Host
  - name: Kyverno
    match: [{name: kyverno-health}, {name: kyvernopre}]
    type: Heartbeat
    duration: Endless

  - name: Terraform
    match: [{name: lock-tfstate-*}, {labels: {tfstate: "true"}}]
    type: Lock
    dropAnnotation: app.terraform.io/lock-info
    caution: if that run is still going, a second run can corrupt the state
  - name: Percona backup
    match: [{name: psmdb-*-backup-lock}]
    type: Lock
    deleteOnly: true
    caution: if that backup is still running, a second one can start beside it
  # With a null holder, all the waiting backups would start at once.
  - name: Percona XtraDB backup
    match: [{name: pxc-*-backup-lock}]
    type: Lock
    deleteOnly: true
    caution: if that backup is still running, a second one can start beside it
  # It is renewed only on a reconcile, so silence does not mean that the holder is dead.
  - name: medik8s
    match: [{namespace: medik8s-leases}]
    type: Lock
    protected: another remediator could then take the Node; end the remediation or maintenance that holds it

  - name: CloudNativePG
    match: [{owner: {group: postgresql.cnpg.io, kind: Cluster}}]
    protected: displacing the primary stops PostgreSQL; switch over with `kubectl cnpg promote`
  - name: Longhorn share manager
    match: [{owner: {group: longhorn.io, kind: ShareManager}}]
    identity: Node
    protected: any outside write starts a failover; follow Longhorn's documented steps for deleting it

  - name: kube-scheduler
    match: [{namespace: kube-system, name: kube-scheduler}]
    identity: ControlPlane
    pods: [kube-scheduler]
    exitsOnLoss: true
    timings: &kubernetes
      defaults: [15/10/2]
      leaseDuration: --leader-elect-lease-duration
      renewDeadline: --leader-elect-renew-deadline
      retryPeriod: --leader-elect-retry-period
  - name: kube-scheduler
    match: [{namespace: openshift-kube-scheduler, name: kube-scheduler}]
    identity: ControlPlane
    pods: [openshift-kube-scheduler]
    exitsOnLoss: true
    timings: &openshift
      defaults: [137/107/26, 270/240/60]
      setIn: its operator's configuration
  - name: kube-controller-manager
    match: [{namespace: kube-system, name: kube-controller-manager}]
    identity: ControlPlane
    pods: [kube-controller-manager]
    podNamespaces: [openshift-kube-controller-manager]
    exitsOnLoss: true
    timings: *kubernetes
  - name: cloud-controller-manager
    match: [{namespace: kube-system, name: cloud-controller-manager}]
    identity: ControlPlane
    pods: [cloud-controller-manager]
    exitsOnLoss: true
    timings: *kubernetes
  - name: Cilium operator
    match: [{name: cilium-operator-resource-lock}]
    identity: NodeAndLetters
    pods: [cilium-operator]
    exitsOnLoss: true
    timings: &common
      defaults: [15/10/2]
      leaseDuration: --leader-election-lease-duration
      renewDeadline: --leader-election-renew-deadline
      retryPeriod: --leader-election-retry-period
  # Only the agents on Nodes that match the announcement policy campaign.
  - name: Cilium L2
    match: [{name: cilium-l2announce-*}]
    identity: Node
    pods: [cilium]
    exitsOnLoss: false
    someCampaign: true
    caution: the Service's address is not announced until another Node leads, and two leaders would both announce it
    timings:
      defaults: [15/5/2]
      leaseDuration: l2-announcements-lease-duration
      renewDeadline: l2-announcements-renew-deadline
      retryPeriod: l2-announcements-retry-period
      configMap: cilium-config
  - name: kube-vip
    match: [{name: plndr-cp-lock}]
    identity: Node
    pods: [kube-vip, kube-vip-ds]
    exitsOnLoss: true
    leaderIs: ApiAddress
    caution: the API server's virtual address does not answer until another Node leads
    timings: &kube-vip
      defaults: [15/10/2, 5/3/1]
      leaseDuration: vip_leaseduration
      renewDeadline: vip_renewdeadline
      retryPeriod: vip_retryperiod
      bareSeconds: true
  - name: kube-vip
    match: [{name: plndr-svcs-lock}]
    identity: Node
    pods: [kube-vip, kube-vip-ds]
    someCampaign: true
    caution: the addresses of its Services do not answer until another Node leads
    timings: *kube-vip
  # Only the Nodes that have endpoints of the Service may campaign.
  - name: kube-vip
    match: [{name: kubevip-*}]
    identity: Node
    pods: [kube-vip, kube-vip-ds]
    someCampaign: true
    caution: the Service's address does not answer until another Node leads
    timings: *kube-vip
  - name: k3s
    match: [{namespace: kube-system, name: k3s}, {namespace: kube-system, name: k3s-etcd}]
    identity: Node
    exitsOnLoss: true
    leaderIs: Server
    timings: &rancher
      defaults: [45/30/2]
      leaseDuration: CATTLE_ELECTION_LEASE_DURATION
      renewDeadline: CATTLE_ELECTION_RENEW_DEADLINE
      retryPeriod: CATTLE_ELECTION_RETRY_PERIOD
  - name: k3s
    match: [{namespace: kube-system, name: k3s-cloud-controller-manager}]
    identity: ControlPlane
    exitsOnLoss: true
    leaderIs: Server
    timings: *kubernetes
  - name: RKE2
    match: [{namespace: kube-system, name: rke2}, {namespace: kube-system, name: rke2-etcd}]
    identity: Node
    exitsOnLoss: true
    leaderIs: Server
    timings: *rancher
  # Pekko gives its Lease up on any outside write, and its own writes erase annotations, so none can protect this one.
  - name: Pekko split brain resolver
    match: [{name: "*-pekko-sbr"}]
    type: Election
    duration: 120
    protected: it decides which side of a split cluster survives, so freeing it can leave both running; let it expire
    timings: {library: Pekko}
  # It writes no duration, and cannot parse a Lease that has no holder field.
  - name: Pekko
    match: [{name: "*-singleton-pekko*"}, {manager: pekko-http}]
    type: Election
    duration: 120
    freeHolder: Empty
    caution: its holder gives the Lease up on any outside write, even an annotation
    timings: {library: Pekko}
  - name: Camel
    match: [{labels: {provider: camel}}]
    takesFence: true
    exitsOnLoss: false
    timings: {library: Camel}
  # To this client an empty holder is one more holder, for whom it waits a whole duration.
  - name: Kubernetes Java client
    match: [{manager: Kubernetes Java Client}]
    freeHolder: Absent
    exitsOnLoss: false
  - name: cert-manager
    match: [{name: cert-manager-controller}, {name: cert-manager-cainjector-leader-election*}]
    exitsOnLoss: true
    timings:
      defaults: [60/40/15]
      leaseDuration: --leader-election-lease-duration
      renewDeadline: --leader-election-renew-deadline
      retryPeriod: --leader-election-retry-period
  - name: cluster-autoscaler
    match: [{name: cluster-autoscaler}]
    exitsOnLoss: true
    timings: *kubernetes
  - name: Flux
    match:
      - name: source-controller-leader-election
      - name: kustomize-controller-leader-election
      - name: helm-controller-leader-election
      - name: notification-controller-leader-election
      - name: image-*-controller-leader-election
    exitsOnLoss: true
    timings:
      defaults: [35/30/5]
      leaseDuration: --leader-election-lease-duration
      renewDeadline: --leader-election-renew-deadline
      retryPeriod: --leader-election-retry-period
  - name: Argo Rollouts
    match: [{name: argo-rollouts-controller-lock*}]
    timings: *common
  - name: Argo Workflows
    match: [{name: workflow-controller}]
    timings:
      defaults: [15/10/5]
      leaseDuration: LEADER_ELECTION_LEASE_DURATION
      renewDeadline: LEADER_ELECTION_RENEW_DEADLINE
      retryPeriod: LEADER_ELECTION_RETRY_PERIOD
  - name: Argo CD ApplicationSet
    match: [{name: 58ac56fa.applicationsets.argoproj.io}]
    exitsOnLoss: true
    timings: {defaults: [15/10/2]}
  - name: Karpenter
    match: [{name: karpenter-leader-election}]
    exitsOnLoss: true
    timings: {defaults: [15/10/2]}
  - name: Crossplane
    match: [{name: crossplane-leader-election-core}]
    exitsOnLoss: true
    timings: {defaults: [60/50/2]}
  - name: KEDA
    match: [{name: operator.keda.sh}]
    exitsOnLoss: true
    timings:
      defaults: [15/10/2]
      leaseDuration: KEDA_OPERATOR_LEADER_ELECTION_LEASE_DURATION
      renewDeadline: KEDA_OPERATOR_LEADER_ELECTION_RENEW_DEADLINE
      retryPeriod: KEDA_OPERATOR_LEADER_ELECTION_RETRY_PERIOD
  - name: Kyverno
    match: [{name: kyverno}, {name: kyverno-*-controller}]
    timings: {defaults: [12/10/2], retryPeriod: --leaderElectionRetryPeriod, inProportion: true}
  - name: ingress-nginx
    match: [{name: "*ingress-nginx-leader"}, {name: ingress-controller-leader}, {manager: nginx-ingress-controller}]
    exitsOnLoss: false
    timings: {defaults: [30/15/7.5], leaseDuration: --election-ttl, inProportion: true}
  - name: Rancher
    match: [{name: cattle-controllers}]
    timings: *rancher
  - name: Elastic Agent
    match: [{name: elastic-agent-cluster-leader}]
    identityPrefix: elastic-agent-leader-
  - name: Envoy Gateway
    match: [{name: 5b9825d2.gateway.envoyproxy.io}]
    exitsOnLoss: true
    timings:
      defaults: [15/10/2]
      setIn: its config file, under provider.kubernetes.leaderElection
  - name: Gloo
    match: [{name: gloo}, {name: gloo-ee}, {name: gloo-fed}]
  # The name with dots is that of its own controller, which has no flags for its timings. The other is a sidecar's.
  - name: ceph-csi
    match: [{name: "*.csi.ceph.com*"}]
    exitsOnLoss: true
    timings: {defaults: [15/10/2]}
  - name: ceph-csi
    match: [{name: "*-csi-ceph-com*"}]
    exitsOnLoss: true
    timings: &csi
      defaults: [15/10/5]
      leaseDuration: --leader-election-lease-duration
      renewDeadline: --leader-election-renew-deadline
      retryPeriod: --leader-election-retry-period
  - name: CSI sidecar
    match: [{name: external-attacher-*}, {name: external-resizer-*}, {name: external-snapshotter-*}, {manager: csi-provisioner}]
    exitsOnLoss: true
    timings: *csi
  - name: OpenShift operator
    match: [{namespace: openshift-*, name: "*-lock"}]
    exitsOnLoss: true
    timings: *openshift
  - name: Knative
    match: [{name: "*.??-of-??"}]
    exitsOnLoss: false
    timings:
      defaults: [60/40/10]
      leaseDuration: lease-duration
      renewDeadline: renew-deadline
      retryPeriod: retry-period
      configMap: config-leader-election
  - name: controller-runtime
    match: [{scaffoldedName: true}]
    exitsOnLoss: true
    timings:
      defaults: [15/10/2]
      setIn: its code (LeaseDuration, RenewDeadline and RetryPeriod in the manager's Options), unless it has flags for them
