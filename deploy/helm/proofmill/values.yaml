# Build the image from deploy/docker/Dockerfile, and push it to a registry that your cluster can
# reach.
image:
  repository: proofmill
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# The start of every object's name, in at most 34 characters. Empty means a name that is made from
# the release's name.
fullnameOverride: ""

# The name of your Secret with the keys database-url, redis-url and seal-key. Every key becomes a
# file in /secrets, so the Secret can also hold certificates for PostgreSQL and Redis.
secretName: ""

# Keeps large keys, proofs and witnesses in S3 instead of PostgreSQL. See docs/object-storage.md.
objectStore:
  # s3://BUCKET/PREFIX. Empty means that everything stays in PostgreSQL.
  url: ""
  # Such as https://s3.example.com:3900. Empty means Amazon's S3.
  endpoint: ""
  region: ""
  # Allow an endpoint without TLS. Proofs and circuits then travel in the clear.
  allowHttp: false
  # The name of your Secret with the keys access-key-id and secret-access-key.
  secretName: ""
  # Without a Secret, take the key from the cloud identity of the ServiceAccount.
  cloudIdentity: false

# Environment variables for both `serve` and `worker`, such as {PROOFMILL_LOG_LEVEL: debug}.
env: {}

# An OTLP collector's gRPC address, such as http://collector.tracing:4317.
otlpEndpoint: ""

# Annotations for the pods of the API, the workers and the migration. Each of the three has its own
# podAnnotations, which add to these or override them.
podAnnotations: {}

# The ServiceAccount of the API, the workers and the migration. proofmill does not call Kubernetes,
# so the account's token is not mounted.
serviceAccount:
  # With true, the chart creates the account. The migration runs before that account exists, so it
  # gets a temporary one, which has the Job's name and the same annotations.
  create: false
  # Empty means the namespace's default account or, with create, the start of every object's name.
  name: ""
  # For the accounts that the chart creates.
  annotations: {}

migration:
  # A mesh's sidecar can keep the Job from ending. With Istio, {sidecar.istio.io/inject: "false"}
  # leaves the sidecar out.
  podAnnotations: {}

api:
  replicas: 2
  # One of keys, auto and none. With auto, API keys are required once the first key is made.
  auth: keys
  # Serve without TLS, for when a mesh or an ingress adds it. Set this or tls.secretName.
  plaintext: false
  tls:
    # A Secret with tls.crt and tls.key.
    secretName: ""
    # Require each client to present a certificate signed by the Secret's ca.crt.
    mutual: false
  service:
    type: ClusterIP
    annotations: {}
  # Clients are asked to connect again this often, so that they find new replicas.
  maxConnectionAgeSeconds: 60
  # How long calls have to finish when a pod stops. The pod's grace period is computed from this.
  drainSeconds: 20
  # Room for uploads: twice --max-circuit-bytes.
  uploadsSize: 35Gi
  env: {}
  podAnnotations: {}
  resources:
    requests: {cpu: "1", memory: 4Gi}
    limits: {memory: 4Gi}
  nodeSelector: {}
  tolerations: []

# The default settings of every worker pool.
poolDefaults:
  enabled: true
  # The proof systems that the pool serves. Empty means all. Give each system to only one pool, or
  # every pool that has the system will scale on its jobs.
  systems: []
  # The device for jobs that do not choose one: cpu, gpu or auto. Only gpu and auto take jobs that
  # ask for a GPU. With gpu, a pod that finds no GPU does not start.
  device: cpu
  # A worker has a thread for each core that it requests, rounded up. To change the memory, set both
  # the request and the limit. The chart refuses a request above its limit.
  resources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 4Gi}
  # Each worker's disk cache of keys, on its node's disk. 0 turns the cache off. The volume may grow
  # to twice this size before Kubernetes evicts the pod.
  diskCacheGiB: 32
  # How long a stopping worker waits for its jobs. A job that takes longer is handed back, and
  # starts again on another worker.
  drainSeconds: 60
  autoscaling:
    # With none, the pool keeps `replicas`. With keda, it scales on the number of jobs, down to
    # zero. With hpa, it scales on CPU use.
    mode: none
    minReplicas: 0
    maxReplicas: 8
    # For keda: queued and running jobs for each worker.
    jobsPerWorker: 100
    # For hpa: the target CPU use, as a percentage of the requested CPU.
    cpuUtilization: 70
  replicas: 1
  image: {}
  env: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  runtimeClassName: ""

pools:
  cpu: {}
  # If you enable this pool, remove zkboo and groth16 from the systems of the cpu pool. A GPU worker
  # uses its CPU cores for witnesses, for self-checks, and for any job that its GPU cannot prove.
  # Where NVIDIA's runtime is not the nodes' default, set runtimeClassName, usually to nvidia.
  gpu:
    enabled: false
    systems: [zkboo, groth16]
    device: gpu
    # The suffix is appended to image.repository.
    image: {suffix: -gpu}
    env:
      # Without graphics, the pod gets no Vulkan driver.
      NVIDIA_DRIVER_CAPABILITIES: compute,graphics,utility
      # GKE mounts the driver in this folder.
      LD_LIBRARY_PATH: /usr/local/nvidia/lib64
    resources:
      limits: {nvidia.com/gpu: 1}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

keda:
  # The Prometheus that scrapes the API.
  prometheusAddress: ""
  # The label selector for this release's API metrics. Leave it empty if you use the ServiceMonitor.
  selector: ""
  # How long a pool must have no jobs before it scales to zero.
  cooldownSeconds: 300
  # Your KEDA object with the credentials for Prometheus. The kind may also be
  # ClusterTriggerAuthentication.
  authenticationRef:
    name: ""
    kind: TriggerAuthentication
  # How KEDA presents the credentials: any of bearer, basic, tls and custom. Leave it empty for a
  # cloud's pod identity.
  authModes: []
  # More settings of KEDA's Prometheus scaler, such as {customHeaders: X-Scope-OrgID=proofs}.
  triggerMetadata: {}

# The ServiceMonitor and the alerts need the Prometheus operator.
monitoring:
  serviceMonitor: false
  alerts: false
  # The labels by which your Prometheus selects the ServiceMonitor and the alerts.
  labels: {}

networkPolicy:
  enabled: true
  # Who may call the API, as peers of a NetworkPolicy. The default is this namespace, and [] is anyone.
  clients:
    - podSelector: {}
  # Who may scrape. [] is anyone.
  scrapers:
    - namespaceSelector: {}
  # What the pods may connect to besides DNS: PostgreSQL, Redis and an OTLP collector. The port
  # of the object store is added to these. [] is any address.
  egress:
    ports: [5432, 6379, 4317]
    to: []

# A PostgreSQL, a Redis and their Secret within the release. See values-trial.yaml.
trial:
  enabled: false
  postgresImage: postgres:15
  redisImage: redis:7
  storage: 10Gi
  # Also a Garage of one node, as the object store.
  garage:
    enabled: false
    image: dxflrs/garage:v2.2.0
    storage: 10Gi
