# Prometheus rules. docs/operating.md says what to do about each.
groups:
  - name: sidelock
    rules:
      - alert: SidelockLeaseLost
        # A revocation is somebody's decision, and max_hold has an alert of its own.
        expr: increase(sidelock_losses_total{reason=~"unconfirmed|gone"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: A holder on {{ $labels.instance }} lost its lock ({{ $labels.reason }}).
      - alert: SidelockRedisUnavailable
        expr: sum without (state) (sidelock_redis_state{state=~"unavailable|connecting"}) == 1 unless sidelock_redis_refusing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The sidecar on {{ $labels.instance }} has no usable Redis.
      - alert: SidelockRedisRefusesLocks
        # Unlike an outage, this seldom ends by itself, so one more scrape is proof enough.
        expr: sidelock_redis_refusing == 1
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: The Redis of {{ $labels.instance }} answers, but grants no locks.
      - alert: SidelockRedisServerOut
        # Under Redlock, locks go on while a minority is out.
        expr: sum without (state) (sidelock_redis_servers{state!="ready"}) > 0 and ignoring (state) sidelock_redis_state{state="ready"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A Redlock server of {{ $labels.instance }} cannot grant locks.
      - alert: SidelockKeepsSettling
        # A pause for a dead pod takes 30 s by default. This is a third of ten minutes.
        expr: sum_over_time(sidelock_redis_state{state="settling"}[10m]) / count_over_time(sidelock_redis_state{state="settling"}[10m]) > 1 / 3
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The Redis of {{ $labels.instance }} keeps restarting or failing over.
      - alert: SidelockRedisKeepsForgetting
        # Each pause is too short for the rule above to notice.
        expr: increase(sidelock_redis_epochs_total[30m]) > 10
        labels: {severity: warning}
        annotations:
          summary: The Redis of {{ $labels.instance }} keeps giving cause for a roll call.
      - alert: SidelockRenewalsFailing
        expr: rate(sidelock_renewal_failures_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Renewals on {{ $labels.instance }} keep failing.
      - alert: SidelockRedisSlow
        expr: histogram_quantile(0.99, rate(sidelock_redis_latency_seconds_bucket[5m])) > 0.3
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Redis is slow to answer {{ $labels.instance }}, where a try has only a second.
      - alert: SidelockHeldTooLong
        expr: increase(sidelock_losses_total{reason="max_hold"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A holder on {{ $labels.instance }} ran into its max_hold.
      - alert: SidelockDeadlock
        # One whose waits have a short limit ends by itself.
        expr: sidelock_deadlocked_holders > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A holder on {{ $labels.instance }} is in a deadlock; its sidecar's log has the cycle.
      - alert: SidelockWaitersStuck
        # A singleton's standby looks the same: silence it there.
        expr: sidelock_waiters > 0 unless ignoring (result) increase(sidelock_acquires_total{result="ok"}[5m]) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: Callers on {{ $labels.instance }} are waiting, and none is granted a lock.
      - alert: SidelockAtLimit
        expr: increase(sidelock_acquires_total{result="exhausted"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The sidecar on {{ $labels.instance }} has too many leases or waiters.
      - alert: SidelockSidecarDown
        expr: up == 0 and on (job, instance) last_over_time(sidelock_build_info[1h])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The sidecar on {{ $labels.instance }} has stopped answering.
      - alert: SidelockDownWithLeases
        # The next sidecar never hears of these leases, so it counts no loss.
        expr: up == 0 and on (job, namespace, instance) last_over_time(sidelock_leases_held[10m]) > 0
        for: 15s
        labels: {severity: critical}
        annotations:
          summary: The sidecar on {{ $labels.instance }} held locks, and is down for too long to keep them.
      - alert: SidelockKeepsRestarting
        # One new start can be a StatefulSet's rollout, as its pods keep their names.
        expr: changes(sidelock_start_time_seconds[10m]) > 1
        labels: {severity: warning}
        annotations:
          summary: The sidecar on {{ $labels.instance }} keeps restarting, and the kubelet's back-off will outlast its leases.
      - alert: SidelockNewPasswordRefused
        expr: sidelock_redis_password_refused == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Redis refuses the new password of {{ $labels.instance }}, whose next reconnect will fail.
