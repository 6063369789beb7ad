# Prometheus alert rules. They expect the nodes to be scraped as the job "ledgerd".
# docs/runbook.md says what to do about each.
groups:
  - name: ledgerd
    rules:
      - alert: LedgerNodeDown
        expr: up{job="ledgerd"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} does not answer"}
      - alert: LedgerNoLeader
        expr: max(ledgerd_is_leader) == 0 or absent(ledgerd_is_leader)
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "No node leads, so nothing is authorized"}
      - alert: LedgerVoterUnreachable
        expr: ledgerd_voters_reachable < ledgerd_voters
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot reach every voter"}
      - alert: LedgerElections
        expr: max(delta(ledgerd_raft_term[15m])) > 4
        labels: {severity: warning}
        annotations: {summary: "The leader keeps changing"}
      - alert: LedgerClocksDisagree
        expr: ledgerd_is_leader == 1 and ledgerd_time_agreed == 0
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "No majority of the clocks agree, so nothing is authorized"}
      - alert: LedgerClockDrift
        expr: max(ledgerd_clock_spread_seconds) > 5
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The nodes' clocks are {{ $value | humanizeDuration }} apart"}
      - alert: LedgerReceiverNearlyFull
        expr: max by (recipient) (ledgerd_live_keys / ledgerd_capacity_keys) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.recipient }} is at {{ $value | humanizePercentage }} of its capacity"}
      - alert: LedgerDiskFilling
        expr: predict_linear(ledgerd_disk_free_bytes[6h], 3 * 86400) < 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} will fill its disk within three days"}
      - alert: LedgerDiskFull
        expr: ledgerd_disk_refusing == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} refuses calls for lack of disk"}
      - alert: LedgerNodeBehind
        expr: ledgerd_lag_entries > 20000
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is {{ $value }} entries behind"}
      - alert: LedgerSuspended
        expr: max(ledgerd_suspended) == 1
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "The ledger was restored and has not been resumed"}
      - alert: LedgerUnavailable
        expr: sum(rate(ledgerd_errors_total{code="unavailable"}[5m])) > 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Calls are being turned away"}
      - alert: LedgerSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(ledgerd_request_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One request in a hundred takes over {{ $value | humanizeDuration }}"}
      - alert: LedgerReplaysOrForgeries
        expr: sum by (recipient, reason) (rate(ledgerd_outcomes_total{reason=~"replayed|bad_signature|payload_mismatch"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.recipient }} keeps being sent envelopes that are {{ $labels.reason }}"}
