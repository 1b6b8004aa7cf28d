{{- define "lease-hook.metadata" }}
  name: {{ .Release.Name }}-free-leases
  namespace: {{ .Release.Namespace }}
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- template "lease-hook.metadata" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- template "lease-hook.metadata" . }}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- template "lease-hook.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-free-leases}
subjects:
- {kind: ServiceAccount, name: {{ .Release.Name }}-free-leases, namespace: {{ .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{- template "lease-hook.metadata" . }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 1
  activeDeadlineSeconds: 600
  template:
    spec:
      serviceAccountName: {{ .Release.Name }}-free-leases
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: release
        image: {{ required "set leaseImage to the kubectl-lease image" .Values.leaseImage }}
        args: [release, --holder-status=NotFound, --yes, --timeout=0, --reason=helm uninstall]
        resources:
          requests: {cpu: 10m, memory: 32Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
