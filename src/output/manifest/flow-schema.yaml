# Sends the Lease requests of one namespace's ServiceAccounts to the priority level leader-election.
# That level is small, so it gets no other request, and no list or watch.
# Before Kubernetes 1.29 the version is v1beta3, and before 1.26 v1beta2.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {name}
spec:
  priorityLevelConfiguration:
    name: leader-election
  matchingPrecedence: 250
  distinguisherMethod:
    type: ByUser
  rules:
  - subjects:
    - kind: ServiceAccount
      serviceAccount:
        namespace: {namespace}
        name: "*"
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      resources: [leases]
      verbs: [get, create, update, patch]
      # A Lease need not be in the namespace of its Pods.
      namespaces: ["*"]
