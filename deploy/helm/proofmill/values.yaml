# Build it from deploy/docker/Dockerfile, and push it where your cluster can pull.
image:
  repository: proofmill
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret of yours, with the keys database-url, redis-url and seal-key. Every key of it is a file in
# /secrets, so it can hold certificates for PostgreSQL and Redis too.
secretName: ""

# Any flag of both `serve` and `worker`, as its variable: {PROOFMILL_LOG_LEVEL: debug}.
env: {}

# An OTLP collector's gRPC address, such as http://collector.tracing:4317.
otlpEndpoint: ""

api:
  replicas: 2
  # keys; auto, which demands keys once the first is made; or none.
  auth: keys
  # Serve without TLS, for when a mesh or an ingress adds it. Set this or tls.secretName.
  plaintext: false
  tls:
    # A Secret with tls.crt and tls.key.
    secretName: ""
    # Demand of each client a certificate that the Secret's ca.crt signed.
    mutual: false
  service:
    type: ClusterIP
    annotations: {}
  # Clients are asked to connect again this often, so that they find new replicas.
  maxConnectionAgeSeconds: 60
  # How long calls have to finish. The pod's grace period follows from it.
  drainSeconds: 20
  # Room for uploads: twice --max-circuit-bytes.
  uploadsSize: 9Gi
  env: {}
  resources:
    requests: {cpu: "1", memory: 4Gi}
    limits: {memory: 4Gi}
  nodeSelector: {}
  tolerations: []

# What each pool has, unless it says otherwise.
poolDefaults:
  enabled: true
  # Empty means all. Give each system to one pool, or both will scale on its jobs.
  systems: []
  # What proves the jobs that leave it open: cpu, gpu or auto. Only the last two take jobs that ask
  # for a GPU, and with gpu a pod that finds none does not start.
  device: cpu
  # A worker has a thread for each core that it requests, rounded up.
  resources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 4Gi}
  # A job that takes longer is handed back when its worker stops, and starts again elsewhere.
  drainSeconds: 60
  autoscaling:
    # none keeps `replicas`. keda scales on jobs, to zero and back. hpa scales on the processor.
    mode: none
    minReplicas: 0
    maxReplicas: 8
    # For keda: queued and running jobs for each worker.
    jobsPerWorker: 100
    # For hpa: percent of the requested processor.
    cpuUtilization: 70
  replicas: 1
  image: {}
  env: {}
  nodeSelector: {}
  tolerations: []
  runtimeClassName: ""

pools:
  cpu: {}
  # With it, take zkboo from the pool above. Its cores check what its GPU proves.
  gpu:
    enabled: false
    systems: [zkboo]
    device: gpu
    # It is added to image.repository.
    image: {suffix: -gpu}
    resources:
      limits: {nvidia.com/gpu: 1}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

keda:
  # The Prometheus that scrapes the API.
  prometheusAddress: ""
  # What picks this release's API series. Empty suits the ServiceMonitor's labels.
  selector: ""
  # How long a pool has no job before it goes to zero.
  cooldownSeconds: 300

# These need the Prometheus operator.
monitoring:
  serviceMonitor: false
  alerts: false
  # What your Prometheus selects them by.
  labels: {}

networkPolicy:
  enabled: true
  # Who may call the API, as peers of a NetworkPolicy. The default is this namespace, and [] is anyone.
  clients:
    - podSelector: {}
  # Who may scrape. [] is anyone.
  scrapers:
    - namespaceSelector: {}
  # What may be reached beside DNS: PostgreSQL, Redis and an OTLP collector. [] is any address.
  egress:
    ports: [5432, 6379, 4317]
    to: []

# A PostgreSQL, a Redis and their Secret within the release. See values-trial.yaml.
trial:
  enabled: false
  postgresImage: postgres:15
  redisImage: redis:7
  storage: 10Gi
