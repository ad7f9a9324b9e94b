# For `promtool test rules`. In each test the alert fires in the namespace "bad", and in no other.
rule_files: [../helm/proofmill/files/alerts.yml]
evaluation_interval: 1m

tests:
  - name: "a deep queue that is draining is no alarm"
    interval: 1m
    input_series:
      - {series: 'proofmill_queue_depth{namespace="bad", system="zkboo", device="cpu"}', values: 0+100x60}
      - {series: 'proofmill_queue_depth{namespace="good", system="zkboo", device="cpu"}', values: 9000-100x60}
      - {series: 'proofmill_queue_oldest_seconds{namespace="bad", system="zkboo", device="cpu"}', values: 0+30x60}
      - {series: 'proofmill_queue_oldest_seconds{namespace="good", system="zkboo", device="cpu"}', values: 900x60}
    alert_rule_test:
      - {eval_time: 1m, alertname: ProofmillBacklogGrowing, exp_alerts: []}
      - eval_time: 38m
        alertname: ProofmillBacklogGrowing
        exp_alerts:
          - exp_labels: {namespace: bad, severity: warning, system: zkboo, device: cpu}
            exp_annotations:
              summary: "The queue of zkboo jobs is growing, and its oldest has waited over 5 minutes."
              runbook: "docs/runbook.md#proofmillbackloggrowing"
  - name: "one long job, short ones between scrapes, and a pool scaled to zero are no alarm"
    interval: 1m
    input_series:
      - {series: 'proofmill_queue_depth{namespace="bad", system="zkboo", device="cpu"}', values: 1x60}
      - {series: 'proofmill_queue_depth{namespace="good", system="zkboo", device="cpu"}', values: 1x60}
      - {series: 'proofmill_jobs_running{namespace="bad", system="zkboo", device="cpu"}', values: 0x60}
      - {series: 'proofmill_jobs_running{namespace="good", system="zkboo", device="cpu"}', values: 1x60}
      - {series: 'proofmill_queue_depth{namespace="brisk", system="zkboo", device="cpu"}', values: 1x60}
      - {series: 'proofmill_prove_seconds_count{namespace="brisk", system="zkboo", device="cpu"}', values: 0+5x60}
      - {series: 'proofmill_queue_depth{namespace="idle", system="zkboo", device="cpu"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 1m, alertname: ProofmillNoWorkers, exp_alerts: []}
      - eval_time: 38m
        alertname: ProofmillNoWorkers
        exp_alerts:
          - exp_labels: {namespace: bad, severity: critical, system: zkboo, device: cpu}
            exp_annotations:
              summary: "Jobs of zkboo are queued, and no worker takes any."
              runbook: "docs/runbook.md#proofmillnoworkers"
  - name: "a vanished worker is one alarm for all replicas, and a worker that is soon back is none"
    interval: 1m
    input_series:
      - {series: 'proofmill_workers_vanished{namespace="bad", instance="a"}', values: 0x29 1x14 0x15}
      - {series: 'proofmill_workers_vanished{namespace="bad", instance="b"}', values: 0x29 1x14 0x15}
      - {series: 'proofmill_workers_vanished{namespace="good", instance="a"}', values: 0x60}
      - {series: 'proofmill_workers_vanished{namespace="brief", instance="a"}', values: 0x30 1 0x28}
    alert_rule_test:
      - {eval_time: 30m, alertname: ProofmillWorkerVanished, exp_alerts: []}
      - eval_time: 31m
        alertname: ProofmillWorkerVanished
        exp_alerts:
          - exp_labels: {namespace: bad, severity: warning}
            exp_annotations:
              summary: "At least one worker fell silent while it held jobs."
              runbook: "docs/runbook.md#proofmillworkervanished"
      - {eval_time: 45m, alertname: ProofmillWorkerVanished, exp_alerts: []}
  - name: "one failure in a hundred is no alarm"
    interval: 1m
    input_series:
      - {series: 'proofmill_jobs_finished_total{namespace="bad", system="zkboo", state="failed"}', values: 0+10x60}
      - {series: 'proofmill_jobs_finished_total{namespace="good", system="zkboo", state="failed"}', values: 0+1x60}
      - {series: 'proofmill_jobs_finished_total{namespace="bad", system="zkboo", state="succeeded"}', values: 0+99x60}
      - {series: 'proofmill_jobs_finished_total{namespace="good", system="zkboo", state="succeeded"}', values: 0+99x60}
    alert_rule_test:
      - {eval_time: 1m, alertname: ProofmillJobsFailing, exp_alerts: []}
      - eval_time: 38m
        alertname: ProofmillJobsFailing
        exp_alerts:
          - exp_labels: {namespace: bad, severity: warning, system: zkboo}
            exp_annotations:
              summary: "Over 5% of zkboo jobs fail."
              runbook: "docs/runbook.md#proofmilljobsfailing"
  - name: "a caller's own mistakes are no alarm"
    interval: 1m
    input_series:
      - {series: 'grpc_server_handled_total{namespace="bad", grpc_service="proofmill.v1.ProofService", grpc_code="Unavailable"}', values: 0+5x60}
      - {series: 'grpc_server_handled_total{namespace="good", grpc_service="proofmill.v1.ProofService", grpc_code="Unavailable"}', values: 0x60}
      - {series: 'grpc_server_handled_total{namespace="bad", grpc_service="proofmill.v1.ProofService", grpc_code="InvalidArgument"}', values: 0+95x60}
      - {series: 'grpc_server_handled_total{namespace="good", grpc_service="proofmill.v1.ProofService", grpc_code="InvalidArgument"}', values: 0+95x60}
    alert_rule_test:
      - {eval_time: 1m, alertname: ProofmillCallsFailing, exp_alerts: []}
      - eval_time: 38m
        alertname: ProofmillCallsFailing
        exp_alerts:
          - exp_labels: {namespace: bad, severity: critical}
            exp_annotations:
              summary: "Over 1% of calls fail by the service's fault."
              runbook: "docs/runbook.md#proofmillcallsfailing"
  - name: "one lost worker is no alarm"
    interval: 1m
    input_series:
      - {series: 'proofmill_jobs_retried_total{namespace="bad", system="zkboo"}', values: 0+1x60}
      - {series: 'proofmill_jobs_retried_total{namespace="good", system="zkboo"}', values: 0x30 9x30}
    alert_rule_test:
      - {eval_time: 1m, alertname: ProofmillJobsRetried, exp_alerts: []}
      - eval_time: 38m
        alertname: ProofmillJobsRetried
        exp_alerts:
          - exp_labels: {namespace: bad, severity: warning, system: zkboo}
            exp_annotations:
              summary: "Jobs of zkboo keep being started again."
              runbook: "docs/runbook.md#proofmilljobsretried"
  - name: "one wrong proof is an alarm"
    interval: 1m
    input_series:
      - {series: 'proofmill_self_check_failures_total{namespace="bad", instance="w"}', values: 0x30 1x30}
      - {series: 'proofmill_self_check_failures_total{namespace="good", instance="w"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 1m, alertname: ProofmillSelfCheckFailed, exp_alerts: []}
      - eval_time: 38m
        alertname: ProofmillSelfCheckFailed
        exp_alerts:
          - exp_labels: {namespace: bad, severity: critical, instance: w}
            exp_annotations:
              summary: "The worker w has computed a wrong proof."
              runbook: "docs/runbook.md#proofmillselfcheckfailed"
  - name: "so is one before the first scrape"
    interval: 1m
    input_series:
      - {series: 'proofmill_self_check_failures_total{namespace="bad", instance="w"}', values: _x30 1x30}
      - {series: 'proofmill_self_check_failures_total{namespace="good", instance="w"}', values: 0x60}
    alert_rule_test:
      - {eval_time: 1m, alertname: ProofmillSelfCheckFailed, exp_alerts: []}
      - eval_time: 38m
        alertname: ProofmillSelfCheckFailed
        exp_alerts:
          - exp_labels: {namespace: bad, severity: critical, instance: w}
            exp_annotations:
              summary: "The worker w has computed a wrong proof."
              runbook: "docs/runbook.md#proofmillselfcheckfailed"
  - name: "one slow job in a hundred is no alarm"
    interval: 1m
    input_series:
      - {series: 'proofmill_job_seconds_bucket{namespace="bad", system="zkboo", le="50"}', values: 0+80x60}
      - {series: 'proofmill_job_seconds_bucket{namespace="good", system="zkboo", le="50"}', values: 0+99x60}
      - {series: 'proofmill_job_seconds_bucket{namespace="bad", system="zkboo", le="300"}', values: 0+100x60}
      - {series: 'proofmill_job_seconds_bucket{namespace="good", system="zkboo", le="300"}', values: 0+100x60}
      - {series: 'proofmill_job_seconds_bucket{namespace="bad", system="zkboo", le="+Inf"}', values: 0+100x60}
      - {series: 'proofmill_job_seconds_bucket{namespace="good", system="zkboo", le="+Inf"}', values: 0+100x60}
    alert_rule_test:
      - {eval_time: 1m, alertname: ProofmillSlowJobs, exp_alerts: []}
      - eval_time: 38m
        alertname: ProofmillSlowJobs
        exp_alerts:
          - exp_labels: {namespace: bad, severity: warning, system: zkboo}
            exp_annotations:
              summary: "One zkboo job in twenty takes over a minute from acceptance to its end."
              runbook: "docs/runbook.md#proofmillslowjobs"
  - name: "one replica that is left is no alarm"
    interval: 1m
    input_series:
      - {series: 'proofmill_stored_bytes{namespace="bad", instance="a"}', values: 5x30 stale}
      - {series: 'proofmill_stored_bytes{namespace="good", instance="a"}', values: 5x30 stale}
      - {series: 'proofmill_stored_bytes{namespace="good", instance="b"}', values: 5x60}
    alert_rule_test:
      - {eval_time: 1m, alertname: ProofmillDatabaseUnseen, exp_alerts: []}
      - eval_time: 38m
        alertname: ProofmillDatabaseUnseen
        exp_alerts:
          - exp_labels: {namespace: bad, severity: critical}
            exp_annotations:
              summary: "No API replica is up and reaches the database."
              runbook: "docs/runbook.md#proofmilldatabaseunseen"
  - name: "one process that cannot write is an alarm, and a quick failover is not"
    interval: 1m
    input_series:
      - {series: 'proofmill_database_up{namespace="bad", instance="a"}', values: 1x60}
      - {series: 'proofmill_database_up{namespace="bad", instance="b"}', values: 1x29 0x15 1x14}
      - {series: 'proofmill_database_up{namespace="good", instance="a"}', values: 1x60}
      - {series: 'proofmill_database_up{namespace="brief", instance="a"}', values: 1x36 0x1 1x21}
    alert_rule_test:
      - {eval_time: 31m, alertname: ProofmillDatabaseAway, exp_alerts: []}
      - eval_time: 38m
        alertname: ProofmillDatabaseAway
        exp_alerts:
          - exp_labels: {namespace: bad, severity: critical}
            exp_annotations:
              summary: "The database takes no writes from at least one process."
              runbook: "docs/runbook.md#proofmilldatabaseaway"
      - {eval_time: 46m, alertname: ProofmillDatabaseAway, exp_alerts: []}
  - name: "one process without Redis is an alarm, and a restart of Redis is not"
    interval: 1m
    input_series:
      - {series: 'proofmill_redis_up{namespace="bad", instance="a"}', values: 1x60}
      - {series: 'proofmill_redis_up{namespace="bad", instance="b"}', values: 1x29 0x15 1x14}
      - {series: 'proofmill_redis_up{namespace="good", instance="a"}', values: 1x60}
      - {series: 'proofmill_redis_up{namespace="brief", instance="a"}', values: 1x33 0x4 1x21}
    alert_rule_test:
      - {eval_time: 34m, alertname: ProofmillRedisAway, exp_alerts: []}
      - eval_time: 38m
        alertname: ProofmillRedisAway
        exp_alerts:
          - exp_labels: {namespace: bad, severity: warning}
            exp_annotations:
              summary: "At least one process cannot use Redis, so jobs start late."
              runbook: "docs/runbook.md#proofmillredisaway"
      - {eval_time: 46m, alertname: ProofmillRedisAway, exp_alerts: []}
  - name: "one process without the object store is an alarm, and one failed request is not"
    interval: 1m
    input_series:
      - {series: 'proofmill_object_store_up{namespace="bad", instance="a"}', values: 1x60}
      - {series: 'proofmill_object_store_up{namespace="bad", instance="b"}', values: 1x29 0x15 1x14}
      - {series: 'proofmill_object_store_up{namespace="good", instance="a"}', values: 1x60}
      - {series: 'proofmill_object_store_up{namespace="brief", instance="a"}', values: 1x36 0x1 1x21}
    alert_rule_test:
      - {eval_time: 31m, alertname: ProofmillObjectStoreAway, exp_alerts: []}
      - eval_time: 38m
        alertname: ProofmillObjectStoreAway
        exp_alerts:
          - exp_labels: {namespace: bad, severity: critical}
            exp_annotations:
              summary: "At least one process cannot use the object store, so jobs with large files wait."
              runbook: "docs/runbook.md#proofmillobjectstoreaway"
      - {eval_time: 46m, alertname: ProofmillObjectStoreAway, exp_alerts: []}
  - name: "each storage limit is an alarm from 80%, and a burst of reservations is not"
    interval: 1m
    input_series:
      - {series: 'proofmill_storage_fill_ratio{namespace="bad", limit="service", instance="a"}', values: 0.79x60}
      - {series: 'proofmill_storage_fill_ratio{namespace="bad", limit="service", instance="b"}', values: 0.8x60}
      - {series: 'proofmill_storage_fill_ratio{namespace="bad", limit="tenant", instance="a"}', values: 1x60}
      - {series: 'proofmill_storage_fill_ratio{namespace="good", limit="service", instance="a"}', values: 0.79x60}
      - {series: 'proofmill_storage_fill_ratio{namespace="good", limit="service", instance="b"}', values: 0.79x60}
      - {series: 'proofmill_storage_fill_ratio{namespace="good", limit="tenant", instance="a"}', values: 0.1x35 0.9x2 0.1x21}
    alert_rule_test:
      - {eval_time: 1m, alertname: ProofmillStorageFilling, exp_alerts: []}
      - eval_time: 38m
        alertname: ProofmillStorageFilling
        exp_alerts:
          - exp_labels: {namespace: bad, severity: warning, limit: service}
            exp_annotations:
              summary: "Storage is at 80% of the service limit. At 100%, new jobs are refused."
              runbook: "docs/runbook.md#proofmillstoragefilling"
          - exp_labels: {namespace: bad, severity: warning, limit: tenant}
            exp_annotations:
              summary: "Storage is at 100% of the tenant limit. At 100%, new jobs are refused."
              runbook: "docs/runbook.md#proofmillstoragefilling"
