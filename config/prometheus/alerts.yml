# Alerting rules to start from. `spamguard status` on the machine says what to do. See docs/monitoring.md.
groups:
  - name: spamguard
    rules:
      - alert: SpamguardDown
        expr: up{job="spamguard"} == 0 or (spamguard_workers_responsive == 0 and spamguard_workers > 0)
        for: 1m
        annotations: {summary: No worker is known to be serving.}
      - alert: SpamguardDefersMail
        expr: >
          sum by (instance) (rate(spamguard_messages_total{outcome="deferred"}[10m]))
          > 0.1 * sum by (instance) (rate(spamguard_messages_total[10m]))
        for: 10m
        annotations: {summary: Over a tenth of the mail is deferred.}
      - alert: SpamguardPassesMailUnscanned
        expr: increase(spamguard_unscanned_messages_total[15m]) > 0
        annotations: {summary: "There is no model, or scans fail."}
      - alert: SpamguardHoldsMail
        expr: spamguard_held_copies > 0
        for: 30m
        annotations: {summary: The next hop has not taken mail that we accepted.}
      - alert: SpamguardStoppedALogin
        expr: spamguard_stopped_logins > 0
        annotations: {summary: An account has sent spam or too much mail. Its password may be stolen.}
      - alert: SpamguardLacksItsDatabase
        expr: spamguard_database_lag_seconds > 60
        annotations: {summary: Workers filter with what they hold in memory.}
      - alert: SpamguardRefusedAFile
        expr: spamguard_reload_problems > 0
        for: 5m
        annotations: {summary: The settings or the model on disk are not in force.}
      - alert: SpamguardIsBusy
        expr: >
          sum by (instance) (rate(spamguard_cpu_seconds_total{role="worker"}[5m]))
          > 0.7 * sum by (instance) (spamguard_workers)
        for: 15m
        annotations: {summary: The workers are over 70% busy.}
