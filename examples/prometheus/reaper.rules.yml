---
# Alert rules for the metrics in reaper.prom. Point reaper_report_dir at node_exporter's textfile directory, and name
# this file in Prometheus' rule_files. The times suit a cleanup that runs every ten minutes.
groups:
  - name: reaper
    rules:
      - alert: ReaperNodeNeedsAPerson
        expr: max without (outcome) (reaper_node_needs_person{mode="cleanup"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} needs a person. See the last sweep's report."

      - alert: ReaperSweepFails
        expr: reaper_last_run_ok{mode="cleanup"} == 0 unless ignoring (node, outcome) reaper_node_needs_person
        for: 25m
        labels: {severity: critical}
        annotations:
          summary: The sweeps fail as a whole, for example because the scheduler does not answer.

      - alert: ReaperDoesNotRun
        expr: >-
          time() - reaper_last_run_timestamp_seconds{mode="cleanup"} > 3600
          or absent_over_time(reaper_last_run_timestamp_seconds{mode="cleanup"}[1h])
        labels: {severity: warning}
        annotations:
          summary: No cleanup has ended for an hour.

      - alert: ReaperNodeStaysDrained
        expr: reaper_node_drained{mode="cleanup"} == 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has been drained for six hours ({{ $labels.cause }})."

      - alert: ReaperGpusStillHeld
        expr: reaper_still_held_gpus{mode="cleanup"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Processes that could not be killed hold up to {{ $value }} GPUs."

      - alert: ReaperMuchRemains
        expr: >-
          sum without (rule) (reaper_node_remaining_gpus{mode="cleanup"}) > 0
          or sum without (rule) (reaper_node_remaining_cores{mode="cleanup"}) >= 1
          or sum without (rule) (reaper_node_remaining_memory_bytes{mode="cleanup"}) >= 4 * 2^30
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "What remains on {{ $labels.node }} has held a GPU, a core or 4 GiB for six hours. See the report."

      - alert: ReaperHooksMissingOrStale
        expr: reaper_nodes_hooks{mode="cleanup", state=~"missing|stale"} > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "The hooks are {{ $labels.state }} on {{ $value }} nodes. Run the playbook setup."

      - alert: ReaperEpilogKillsMany
        expr: increase(reaper_events_total{kind="kill", source="epilog"}[1h]) > 1000
        labels: {severity: info}
        annotations:
          summary: The epilog has killed over 1,000 processes in an hour. The playbook history says whose.

      - alert: ReaperCannotRecordOrNotify
        expr: reaper_history_ok == 0 or reaper_notices_unsent > 0
        for: 25m
        labels: {severity: warning}
        annotations:
          summary: The history cannot be written, or notices cannot be sent. See the last sweep's summary.
