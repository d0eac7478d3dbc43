# For `promtool test rules`. Instance a has the trouble, and b its harmless look-alike.
rule_files: [../../k8s/monitoring/alerts.yaml]
evaluation_interval: 15s
tests:
  - name: one loss alerts and clears, and a revocation does not
    interval: 1m
    input_series:
      - series: sidelock_losses_total{instance="a", reason="gone"}
        values: 0x4 1x30
      - series: sidelock_losses_total{instance="b", reason="revoked"}
        values: 0x4 1x30
    alert_rule_test:
      - {eval_time: 4m, alertname: SidelockLeaseLost}
      - eval_time: 6m
        alertname: SidelockLeaseLost
        exp_alerts:
          - exp_labels: {instance: a, reason: gone, severity: critical}
            exp_annotations:
              summary: A holder on a lost its lock (gone).
      - {eval_time: 20m, alertname: SidelockLeaseLost}
      - {eval_time: 6m, alertname: SidelockHeldTooLong}

  - name: max_hold is only a warning
    interval: 1m
    input_series:
      - series: sidelock_losses_total{instance="a", reason="max_hold"}
        values: 0x4 1x30
    alert_rule_test:
      - {eval_time: 6m, alertname: SidelockLeaseLost}
      - eval_time: 6m
        alertname: SidelockHeldTooLong
        exp_alerts:
          - exp_labels: {instance: a, reason: max_hold, severity: warning}
            exp_annotations:
              summary: A holder on a ran into its max_hold.

  - name: an outage alerts through reconnection attempts, and a blip does not
    interval: 1m
    input_series:
      - series: sidelock_redis_state{instance="a", state="unavailable"}
        values: 0 1 0 1
      - series: sidelock_redis_state{instance="a", state="connecting"}
        values: 0 0 1 0
      - series: sidelock_redis_state{instance="b", state="unavailable"}
        values: 0 0 1 0
    alert_rule_test:
      - eval_time: 2m
        alertname: SidelockRedisUnavailable
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: The sidecar on a has no usable Redis.

  - name: a refusal has an alert of its own, and a blip has none
    interval: 15s
    input_series:
      - series: sidelock_redis_state{instance="a", state="unavailable"}
        values: 1x12
      - series: sidelock_redis_refusing{instance="a"}
        values: 1x12
      - series: sidelock_redis_refusing{instance="b"}
        values: 1 0x11
    alert_rule_test:
      - eval_time: 1m
        alertname: SidelockRedisRefusesLocks
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: The Redis of a answers, but grants no locks.
      - eval_time: 3m
        alertname: SidelockRedisUnavailable

  - name: a server that is outvoted alerts, and one that stops all locks has another alert
    interval: 1m
    input_series:
      - series: sidelock_redis_servers{instance="a", state="unavailable"}
        values: 1x3
      - series: sidelock_redis_state{instance="a", state="ready"}
        values: 1x3
      - series: sidelock_redis_servers{instance="b", state="unavailable"}
        values: 1x3
      - series: sidelock_redis_state{instance="b", state="ready"}
        values: 0x3
    alert_rule_test:
      - eval_time: 2m
        alertname: SidelockRedisServerOut
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: A Redlock server of a cannot grant locks.

  - name: settling again and again alerts, and once does not
    interval: 1m
    input_series:
      - series: sidelock_redis_state{instance="a", state="settling"}
        values: 1 0 1 0 1 0 1 0 1 0 1
      - series: sidelock_redis_state{instance="b", state="settling"}
        values: 1 0x10
    alert_rule_test:
      - eval_time: 5m
        alertname: SidelockKeepsSettling
        exp_alerts:
          - exp_labels: {instance: a, state: settling, severity: critical}
            exp_annotations:
              summary: The Redis of a keeps restarting or failing over.

  - name: one epoch after another alerts, and a failover does not
    interval: 1m
    input_series:
      - series: sidelock_redis_epochs_total{instance="a"}
        values: 0+1x20
      - series: sidelock_redis_epochs_total{instance="b"}
        values: 0x10 3x10
    alert_rule_test:
      - eval_time: 20m
        alertname: SidelockRedisKeepsForgetting
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: The Redis of a keeps giving cause for a roll call.

  - name: failing renewals alert, and one failure does not
    interval: 1m
    input_series:
      - series: sidelock_renewal_failures_total{instance="a"}
        values: 0+3x10
      - series: sidelock_renewal_failures_total{instance="b"}
        values: 0x5 1x5
    alert_rule_test:
      - eval_time: 7m
        alertname: SidelockRenewalsFailing
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: Renewals on a keep failing.

  - name: a slow tail alerts, and a rare slow answer does not
    interval: 1m
    input_series:
      - series: sidelock_redis_latency_seconds_bucket{instance="a", le="0.3"}
        values: 0+900x20
      - series: sidelock_redis_latency_seconds_bucket{instance="a", le="1"}
        values: 0+1000x20
      - series: sidelock_redis_latency_seconds_bucket{instance="a", le="+Inf"}
        values: 0+1000x20
      - series: sidelock_redis_latency_seconds_bucket{instance="b", le="0.3"}
        values: 0+999x20
      - series: sidelock_redis_latency_seconds_bucket{instance="b", le="1"}
        values: 0+1000x20
      - series: sidelock_redis_latency_seconds_bucket{instance="b", le="+Inf"}
        values: 0+1000x20
    alert_rule_test:
      - eval_time: 15m
        alertname: SidelockRedisSlow
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: Redis is slow to answer a, where a try has only a second.

  - name: a queue that stands still alerts, and one that moves does not
    interval: 1m
    input_series:
      - series: sidelock_waiters{instance="a"}
        values: 4x20
      - series: sidelock_acquires_total{instance="a", result="ok"}
        values: 7x20
      - series: sidelock_waiters{instance="b"}
        values: 4x20
      - series: sidelock_acquires_total{instance="b", result="ok"}
        values: 7+1x20
    alert_rule_test:
      - {eval_time: 14m, alertname: SidelockWaitersStuck}
      - eval_time: 16m
        alertname: SidelockWaitersStuck
        exp_alerts:
          - exp_labels: {instance: a, severity: info}
            exp_annotations:
              summary: Callers on a are waiting, and none is granted a lock.

  - name: a refusal at a limit alerts, and a busy lock does not
    interval: 1m
    input_series:
      - series: sidelock_acquires_total{instance="a", result="exhausted"}
        values: 0 0 5 5
      - series: sidelock_acquires_total{instance="b", result="busy"}
        values: 0 0 5 5
    alert_rule_test:
      - eval_time: 3m
        alertname: SidelockAtLimit
        exp_alerts:
          - exp_labels: {instance: a, result: exhausted, severity: warning}
            exp_annotations:
              summary: The sidecar on a has too many leases or waiters.

  - name: a silent sidecar alerts, and somebody else's target does not
    interval: 1m
    input_series:
      - series: up{instance="a", job="pods"}
        values: 1 1 0x10
      - series: sidelock_build_info{instance="a", job="pods"}
        values: 1 1 stale
      - series: up{instance="b", job="pods"}
        values: 1 1 0x10
    alert_rule_test:
      - eval_time: 10m
        alertname: SidelockSidecarDown
        exp_alerts:
          - exp_labels: {instance: a, job: pods, severity: critical}
            exp_annotations:
              summary: The sidecar on a has stopped answering.

  - name: a deadlock that lasts alerts and clears, and one that times out does not
    interval: 1m
    input_series:
      - series: sidelock_deadlocked_holders{instance="a"}
        values: 0 1 1 1 0
      - series: sidelock_deadlocked_holders{instance="b"}
        values: 0 0 2 0 0
    alert_rule_test:
      - eval_time: 2m
        alertname: SidelockDeadlock
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: A holder on a is in a deadlock; its sidecar's log has the cycle.
      - {eval_time: 4m, alertname: SidelockDeadlock}

  - name: a back-off alerts where leases were held, and a quick restart does not
    interval: 15s
    input_series:
      - {series: 'up{instance="holder", job="pods"}', values: 1 1 1 0 0 0 1 1}
      - {series: 'sidelock_leases_held{instance="holder", job="pods"}', values: 0 1 1 stale _ _ 0 0}
      - {series: 'up{instance="idle", job="pods"}', values: 1 1 1 0 0 0 1 1}
      - {series: 'sidelock_leases_held{instance="idle", job="pods"}', values: 1 1 0 stale _ _ 0 0}
      - {series: 'up{instance="quick", job="pods"}', values: 1 1 1 1 0 1 1 1}
      - {series: 'sidelock_leases_held{instance="quick", job="pods"}', values: 1 1 1 1 stale 1 1 1}
    alert_rule_test:
      - eval_time: 60s
        alertname: SidelockDownWithLeases
        exp_alerts:
          - exp_labels: {instance: holder, job: pods, severity: critical}
            exp_annotations:
              summary: The sidecar on holder held locks, and is down for too long to keep them.
      - {eval_time: 90s, alertname: SidelockDownWithLeases}

  - name: a second restart alerts, and a first does not
    interval: 1m
    input_series:
      - {series: 'sidelock_start_time_seconds{instance="a"}', values: 5 5 100 170x20}
      - {series: 'sidelock_start_time_seconds{instance="b"}', values: 5 5 100x21}
    alert_rule_test:
      - eval_time: 4m
        alertname: SidelockKeepsRestarting
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: The sidecar on a keeps restarting, and the kubelet's back-off will outlast its leases.
      - {eval_time: 15m, alertname: SidelockKeepsRestarting}

  - name: a new password that stays refused
    interval: 1m
    input_series:
      - {series: 'sidelock_redis_password_refused{instance="a"}', values: 0 1 1 1}
      - {series: 'sidelock_redis_password_refused{instance="b"}', values: 0 1 0 0}
    alert_rule_test:
      - eval_time: 2m
        alertname: SidelockNewPasswordRefused
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: Redis refuses the new password of a, whose next reconnect will fail.
