# Prometheus rules for the metrics of kubectl lease. Scrape with honor_labels: true,
# so that the namespace label is the Lease's and not the exporter's.
#
# They use doctor's findings, so a wrong clock, a heartbeat and a leftover Lease raise no alert.
groups:
- name: kubectl-lease
  rules:
  - alert: LeaseHolderDead
    expr: kubectl_lease_finding{check=~"dead-holder|not-campaigning", severity=~"error|warning"} == 1
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: The holder of {{ $labels.namespace }}/{{ $labels.lease }} has stopped renewing it, and nobody has taken over.
      description: kubectl lease describe {{ $labels.namespace }}/{{ $labels.lease }}{{ with $labels.context }} --context={{ . }}{{ end }}

  - alert: LeaseNoLeader
    expr: kubectl_lease_finding{check=~"no-leader|candidate-forbidden", severity=~"error|warning"} == 1
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: The controller that uses {{ $labels.namespace }}/{{ $labels.lease }} has no leader.
      description: kubectl lease describe {{ $labels.namespace }}/{{ $labels.lease }}{{ with $labels.context }} --context={{ . }}{{ end }}

  - alert: LeaseWrongLeader
    expr: kubectl_lease_finding{check=~"shared-identity|zombie-holder|foreign-holder", severity=~"error|warning", namespace!="kube-node-lease"} == 1
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.namespace }}/{{ $labels.lease }} is renewed by something that should not lead ({{ $labels.check }}).'
      description: kubectl lease describe {{ $labels.namespace }}/{{ $labels.lease }}{{ with $labels.context }} --context={{ . }}{{ end }}

  - alert: LeaseFlapping
    expr: kubectl_lease_finding{check="flapping", severity=~"error|warning"} == 1
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The leader of {{ $labels.namespace }}/{{ $labels.lease }} keeps changing.
      description: kubectl lease history {{ $labels.namespace }}/{{ $labels.lease }}{{ with $labels.context }} --context={{ . }}{{ end }}

  - alert: LeaseLockStuck
    expr: kubectl_lease_finding{check=~"stuck-lock|legacy-lock", severity=~"error|warning"} == 1
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The lock {{ $labels.namespace }}/{{ $labels.lease }} is probably stuck.
      description: kubectl lease doctor -n {{ $labels.namespace }}{{ with $labels.context }} --context={{ . }}{{ end }}

  # One cause affects many Leases, so it raises one alert.
  - alert: LeaseRenewalsBlocked
    expr: count without (namespace, lease, severity) (kubectl_lease_finding{check=~"webhook|mass-stall|api-slow", severity="error"}) > 0
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: '{{ $value }} Leases cannot be renewed, for one reason ({{ $labels.check }}).'
      description: kubectl lease doctor{{ with $labels.context }} --context={{ . }}{{ end }}

  # Leaders give up after 10 seconds, so several short stalls do as much harm as a long one.
  - alert: LeaseAPIUnavailable
    expr: avg_over_time(kubectl_lease_up[2m]) < 0.7
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: Leases cannot be read. The API server or etcd is down or stalled, or the exporter has lost its rights.
      description: kubectl lease doctor{{ with $labels.context }} --context={{ . }}{{ end }}

  - alert: LeaseChecksSkipped
    expr: count without (check) (kubectl_lease_check_skipped) > 0
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: The exporter cannot make {{ $value }} of its checks, so some alerts cannot fire.
      description: The exporter's log says what it could not read.

  - alert: LeaseMetricsAbsent
    expr: absent(kubectl_lease_up)
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: No Lease exporter is being scraped, so no other Lease alert can fire.
      description: Check the Deployment kubectl-lease-exporter, and Prometheus's targets.
