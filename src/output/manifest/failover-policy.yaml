# Lets `kubectl lease failover` choose the next leader. It needs Kubernetes 1.30 or later.
#
# For a few seconds, failover gives a Lease the label kubectl-lease/reserved and an annotation of the
# same name, such as "cp-3 until 2026-01-31T12:00:15Z". Until then, this policy denies the Lease to
# every other candidate. It never sees a Lease without the label, and any error in it allows the write.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubectl-lease-failover
spec:
  failurePolicy: Ignore
  matchConstraints:
    objectSelector:
      matchExpressions:
        - key: kubectl-lease/reserved
          operator: Exists
    resourceRules:
      - apiGroups: [coordination.k8s.io]
        apiVersions: [v1]
        resources: [leases]
        operations: [UPDATE]
  variables:
    - name: holder
      expression: object.spec.?holderIdentity.orValue('')
    - name: previous
      expression: oldObject.spec.?holderIdentity.orValue('')
    # Some clients drop the annotations that they do not know, so the stored Lease counts too.
    - name: reservation
      expression: >-
        object.metadata.?annotations[?'kubectl-lease/reserved']
        .or(oldObject.metadata.?annotations[?'kubectl-lease/reserved']).orValue('')
    - name: target
      expression: variables.reservation.split(' until ')[0]
    - name: deadline
      expression: timestamp(variables.reservation.split(' until ')[1])
    - name: isTakeover
      expression: >-
        variables.holder != '' && variables.holder != variables.previous &&
        ![variables.holder, variables.previous].exists(name, name.startsWith('kubectl-lease-fence_'))
    # Between \Q and \E the name is text, so that a dot in it matches only a dot.
    - name: isTarget
      expression: >-
        variables.holder.contains('_')
        ? variables.holder.matches(r'(^|[/@])\Q' + variables.target + r'\E_')
        : variables.holder.matches(r'(^|[^a-z0-9])\Q' + variables.target + r'\E([^a-z0-9]|$)')
    # The API server writes its own time into managedFields before it asks this policy.
    # A deadline that is over 10 minutes away is a mistake, and is ignored.
    - name: isInForce
      expression: >-
        object.metadata.managedFields.all(entry, timestamp(entry.time) <= variables.deadline) &&
        object.metadata.managedFields.exists(entry, timestamp(entry.time) >= variables.deadline - duration('10m'))
  validations:
    - expression: "!variables.isTakeover || variables.isTarget || !variables.isInForce"
      message: this Lease is reserved by kubectl lease failover
      messageExpression: "'this Lease is reserved by kubectl lease failover for ' + variables.reservation"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubectl-lease-failover
spec:
  policyName: kubectl-lease-failover
  validationActions: [Deny]
