apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubectl-lease-exporter
  namespace: {namespace}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubectl-lease-exporter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kubectl-lease-exporter
subjects:
- kind: ServiceAccount
  name: kubectl-lease-exporter
  namespace: {namespace}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubectl-lease-exporter
  namespace: {namespace}
  labels:
    app.kubernetes.io/name: kubectl-lease-exporter
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: kubectl-lease-exporter
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kubectl-lease-exporter
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      serviceAccountName: kubectl-lease-exporter
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        # The image names its user. OpenShift assigns one, and refuses a Pod that chooses its own.
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: exporter
        image: {image}
        args: [metrics, --all-namespaces, "--listen=:9090"]
        ports:
        - name: metrics
          containerPort: 9090
        # Both probes pass while the API server is down, so that the outage can be scraped.
        readinessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: metrics}
          timeoutSeconds: 5
          failureThreshold: 6
        resources:
          requests: {cpu: 20m, memory: 48Mi}
          limits: {memory: 256Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
---
apiVersion: v1
kind: Service
metadata:
  name: kubectl-lease-exporter
  namespace: {namespace}
  labels:
    app.kubernetes.io/name: kubectl-lease-exporter
spec:
  selector:
    app.kubernetes.io/name: kubectl-lease-exporter
  ports:
  - name: metrics
    port: 9090
    targetPort: metrics
