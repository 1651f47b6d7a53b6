# A Prometheus rule file. With `serviceMonitor.alerts`, the chart narrows each `job` selector to its release.
groups:
  - name: agent-orchestrator
    rules:
      - alert: OrchestratorDependencyDown
        expr: min by (namespace, dependency) (orchestrator_dependency_up{job=~".*orchestrator.*"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A process cannot reach its {{ $labels.dependency }}."
          description: Run `orchestrator doctor` in the pod. It names the cause and the remedy.
      - alert: OrchestratorTurnsNotStarting
        expr: >-
          max by (namespace, engine)
          (orchestrator_oldest_queued_turn_age_seconds{job=~".*orchestrator.*", waiting_for="engine"}) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A turn has waited {{ $value | humanizeDuration }} for the {{ $labels.engine }} engine."
          description: Accepted turns are kept. Check that Temporal has workers, or that an API pod holds the lock.
      - alert: OrchestratorTurnsFailing
        expr: >-
          sum by (namespace, engine) (rate(orchestrator_turns_total{job=~".*orchestrator.*", outcome="failed"}[10m]))
          / sum by (namespace, engine) (rate(orchestrator_turns_total{job=~".*orchestrator.*"}[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the turns on {{ $labels.engine }} fail."
          description: The log's "A turn ended" lines name each error. If it began with a change of engine, change back.
      - alert: OrchestratorModelFailing
        expr: >-
          sum by (namespace)
          (rate(orchestrator_model_calls_total{job=~".*orchestrator.*", outcome=~"model_.*"}[5m]))
          / sum by (namespace) (rate(orchestrator_model_calls_total{job=~".*orchestrator.*"}[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the attempts at a model call fail."
          description: Retries may still hide this from users. The `outcome` label says how they fail.
      - alert: OrchestratorServerErrors
        expr: >-
          sum by (namespace) (rate(orchestrator_http_requests_total{job=~".*orchestrator.*", status=~"50[03]"}[5m]))
          / sum by (namespace) (rate(orchestrator_http_requests_total{job=~".*orchestrator.*"}[5m])) > 0.02
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests get a 500 or a 503."
          description: A 500 leaves its traceback in the API's log. A 503 names the dependency in its body.
      - alert: OrchestratorNotificationsFailing
        expr: >-
          sum by (namespace)
          (rate(orchestrator_notifications_total{job=~".*orchestrator.*", outcome!="delivered"}[1h])) > 0
          unless sum by (namespace)
          (rate(orchestrator_notifications_total{job=~".*orchestrator.*", outcome="delivered"}[1h])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No notification has been delivered for an hour, so approvers may not know that they are awaited.
          description: Check the receiver at AGENT_NOTIFY_URL. Each notification is tried for about three days.
      - alert: OrchestratorLoopFailing
        expr: min by (namespace, loop) (orchestrator_background_up{job=~".*orchestrator.*"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The background loop {{ $labels.loop }} keeps failing."
          description: The log gives the cause once, under the loop's name. Each MCP server and watch has a loop.
      - alert: OrchestratorCatalogMistakes
        expr: max by (namespace) (orchestrator_catalog_mistakes{job=~".*orchestrator.*"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A manifest, or an edit of the catalog's folder, is not in use.
          description: The log and `orchestrator doctor` name the manifest and its mistake.
      - alert: OrchestratorSchedulesFailing
        expr: >-
          sum by (namespace) (rate(orchestrator_schedule_firings_total{job=~".*orchestrator.*", outcome="failed"}[1h]))
          / sum by (namespace) (rate(orchestrator_schedule_firings_total{job=~".*orchestrator.*"}[1h])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the last hour's schedule firings failed."
          description: A firing is not tried again. `GET /schedules?all=true` shows each schedule's last error.
      - alert: OrchestratorPersonAwaited
        expr: max by (namespace) (orchestrator_oldest_wait_for_person_seconds{job=~".*orchestrator.*"}) > 1800
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A user has waited {{ $value | humanizeDuration }} for a person."
          description: An operator should take the conversation over and reply, or hand it back to the agent.
