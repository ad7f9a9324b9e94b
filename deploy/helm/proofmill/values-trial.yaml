# To try the chart on any cluster. It has one PostgreSQL with no backups, no TLS, and needs no API keys until you make one.
trial:
  enabled: true

api:
  auth: auto
  plaintext: true
  env:
    PROOFMILL_MAX_STORED_BYTES: 5GiB
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}

poolDefaults:
  diskCacheGiB: 4
  resources:
    requests: {cpu: "1", memory: 512Mi}
    limits: {memory: 2Gi}
