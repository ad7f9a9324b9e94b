# To try the chart on any cluster. It has one PostgreSQL with no backups, and needs no API keys.
trial:
  enabled: true

api:
  auth: none
  env:
    PROOFMILL_MAX_STORED_BYTES: 5GiB
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}

poolDefaults:
  resources:
    requests: {cpu: "1", memory: 512Mi}
    limits: {memory: 2Gi}
