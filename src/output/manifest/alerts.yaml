# Prometheus rules for the metrics of kubectl lease. Scrape with honor_labels: true,
# so that the namespace label is the Lease's and not the exporter's.
#
# They use doctor's findings, so a wrong clock, a heartbeat and a leftover Lease raise no alert.
# No alert has the label "check": a diagnosis that changed its name would start a new timer.
groups:
- name: kubectl-lease
  rules:
  # The first three alerts share one timer for each Lease, as a diagnosis can move between them.
  - record: kubectl_lease:leaderless
    expr: >-
      max without (check, severity) (kubectl_lease_finding{severity=~"error|warning", namespace!="kube-node-lease",
      check=~"dead-holder|not-campaigning|node-lost|no-leader|candidate-forbidden|candidate-failing|webhook|mass-stall"})
      unless ignoring (type, state) kubectl_lease_state{state="Held"}
  - record: kubectl_lease:leaderless_since:seconds
    expr: (kubectl_lease:leaderless_since:seconds and kubectl_lease:leaderless) or kubectl_lease:leaderless * time()

  - alert: LeaseHolderDead
    expr: time() - kubectl_lease:leaderless_since:seconds >= 120 and ignoring (check, severity) kubectl_lease_finding{check=~"dead-holder|not-campaigning|node-lost", severity=~"error|warning"}
    labels:
      severity: critical
    annotations:
      summary: The holder of {{ $labels.namespace }}/{{ $labels.lease }} has stopped renewing it, and nobody has taken over.
      description: kubectl lease describe {lease}{context}

  - alert: LeaseNoLeader
    expr: time() - kubectl_lease:leaderless_since:seconds >= 120 and ignoring (check, severity) kubectl_lease_finding{check=~"no-leader|candidate-forbidden|candidate-failing", severity=~"error|warning"}
    labels:
      severity: critical
    annotations:
      # A Lease that could never be created may have no known name.
      summary: A controller has no leader{{ with $labels.lease }} for {{ $labels.namespace }}/{{ . }}{{ end }}.
      description: kubectl lease {{ if $labels.lease }}describe {lease}{{ else }}doctor{{ end }}{context}

  # One cause affects many Leases, so it raises one alert.
  - alert: LeaseRenewalsBlocked
    expr: count without (namespace, lease) (time() - kubectl_lease:leaderless_since:seconds >= 120 and ignoring (check, severity) kubectl_lease_finding{check=~"webhook|mass-stall", severity="error"})
    labels:
      severity: critical
    annotations:
      summary: '{{ $value }} Leases cannot be renewed, for one reason.'
      description: kubectl lease doctor{context}

  - alert: LeaseWrongLeader
    expr: max without (check, severity) (kubectl_lease_finding{check=~"shared-identity|zombie-holder|foreign-holder|second-leader|shared-lease", severity=~"error|warning", namespace!="kube-node-lease"})
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.namespace }}/{{ $labels.lease }} has a holder that should not lead, or not alone.'
      description: kubectl lease describe {lease}{context}

  - alert: LeaseRolloutBlocked
    expr: max without (check, severity) (kubectl_lease_finding{check="rollout-blocked", severity=~"error|warning"})
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: A rollout waits for its new Pod to take {{ $labels.namespace }}/{{ $labels.lease }}, which an old Pod holds.
      description: kubectl lease describe {lease}{context}

  - alert: LeaseFlapping
    expr: max without (check, severity) (kubectl_lease_finding{check="flapping", severity=~"error|warning"})
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The leader of {{ $labels.namespace }}/{{ $labels.lease }} keeps changing.
      description: kubectl lease history {lease}{context}

  - alert: LeaseLockStuck
    expr: max without (check, severity) (kubectl_lease_finding{check=~"stuck-lock|legacy-lock", severity=~"error|warning"})
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The lock {{ $labels.namespace }}/{{ $labels.lease }} is probably stuck.
      description: kubectl lease doctor -n {namespace}{context}

  # Leaders give up after 10 seconds, so several short stalls do as much harm as a long one.
  - alert: LeaseAPIUnavailable
    expr: avg_over_time(kubectl_lease_up[2m]) < 0.7
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: Leases cannot be read. The API server or etcd is down or stalled, or the exporter has lost its rights.
      description: kubectl lease doctor{context}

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
