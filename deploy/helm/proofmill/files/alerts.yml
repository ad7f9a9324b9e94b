# Each alert has its entry in docs/runbook.md. A namespace is taken to hold one deployment.
groups:
  - name: proofmill
    rules:
      - alert: ProofmillBacklogGrowing
        expr: |
          max by (namespace, system, device) (proofmill_queue_oldest_seconds) > 300
          and
          max by (namespace, system, device) (proofmill_queue_depth)
            > max by (namespace, system, device) (proofmill_queue_depth offset 10m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The queue of {{ $labels.system }} jobs is growing, and its oldest has waited over 5 minutes."
          runbook: "docs/runbook.md#proofmillbackloggrowing"
      - alert: ProofmillNoWorkers
        expr: |
          max by (namespace, system, device) (proofmill_queue_depth) > 0
          unless
          max by (namespace, system, device) (proofmill_jobs_running) > 0
          unless
          sum by (namespace, system, device) (rate(proofmill_prove_seconds_count[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Jobs of {{ $labels.system }} are queued, and no worker takes any."
          runbook: "docs/runbook.md#proofmillnoworkers"
      - alert: ProofmillWorkerVanished
        expr: |
          max by (namespace) (proofmill_workers_vanished) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "At least one worker fell silent while it held jobs."
          runbook: "docs/runbook.md#proofmillworkervanished"
      - alert: ProofmillJobsFailing
        expr: |
          sum by (namespace, system) (rate(proofmill_jobs_finished_total{state="failed"}[10m]))
            / sum by (namespace, system) (rate(proofmill_jobs_finished_total[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of {{ $labels.system }} jobs fail."
          runbook: "docs/runbook.md#proofmilljobsfailing"
      - alert: ProofmillCallsFailing
        expr: |
          sum by (namespace) (rate(grpc_server_handled_total{grpc_service=~"proofmill.+", grpc_code=~"Internal|Unavailable|DataLoss|Unknown"}[5m]))
            / sum by (namespace) (rate(grpc_server_handled_total{grpc_service=~"proofmill.+"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of calls fail by the service's fault."
          runbook: "docs/runbook.md#proofmillcallsfailing"
      - alert: ProofmillJobsRetried
        expr: |
          sum by (namespace, system) (increase(proofmill_jobs_retried_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Jobs of {{ $labels.system }} keep being started again."
          runbook: "docs/runbook.md#proofmilljobsretried"
      - alert: ProofmillSelfCheckFailed
        expr: |
          sum by (namespace, instance) (increase(proofmill_self_check_failures_total[1h])) > 0
          # A new worker can have failed before its first scrape.
          or
          sum by (namespace, instance) (proofmill_self_check_failures_total unless proofmill_self_check_failures_total offset 1h) > 0
        labels: {severity: critical}
        annotations:
          summary: "The worker {{ $labels.instance }} has computed a wrong proof."
          runbook: "docs/runbook.md#proofmillselfcheckfailed"
      - alert: ProofmillSlowJobs
        expr: |
          histogram_quantile(0.95, sum by (namespace, system, le) (rate(proofmill_job_seconds_bucket[10m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "One {{ $labels.system }} job in twenty takes over a minute from acceptance to its end."
          runbook: "docs/runbook.md#proofmillslowjobs"
      - alert: ProofmillDatabaseUnseen
        expr: |
          count by (namespace) (last_over_time(proofmill_stored_bytes[1d]))
          unless
          count by (namespace) (proofmill_stored_bytes)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No API replica is up and reaches the database."
          runbook: "docs/runbook.md#proofmilldatabaseunseen"
      - alert: ProofmillDatabaseAway
        expr: |
          min by (namespace) (proofmill_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The database takes no writes from at least one process."
          runbook: "docs/runbook.md#proofmilldatabaseaway"
      - alert: ProofmillRedisAway
        expr: |
          min by (namespace) (proofmill_redis_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "At least one process cannot use Redis, so jobs start late."
          runbook: "docs/runbook.md#proofmillredisaway"
      - alert: ProofmillObjectStoreAway
        expr: |
          min by (namespace) (proofmill_object_store_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "At least one process cannot use the object store, so jobs with large files wait."
          runbook: "docs/runbook.md#proofmillobjectstoreaway"
      - alert: ProofmillStorageFilling
        expr: |
          max by (namespace, limit) (proofmill_storage_fill_ratio) >= 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Storage is at {{ $value | humanizePercentage }} of the {{ $labels.limit }} limit. At 100%, new jobs are refused."
          runbook: "docs/runbook.md#proofmillstoragefilling"
