# The whole service on one machine, with its monitoring. From the repository's root:
#
#   docker compose -f deploy/compose/compose.yaml up -d --build --scale worker=4
#
# To keep large files in Garage, put these two lines in deploy/compose/.env:
#
#   COMPOSE_PROFILES=garage
#   PROOFMILL_BLOB_URL=s3://proofmill
name: proofmill

x-hardened: &hardened
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-proofmill: &proofmill
  <<: *hardened
  image: ${PROOFMILL_IMAGE:-proofmill}
  pull_policy: never
  # --drain is 20 seconds, and stopping may take 7 more.
  stop_grace_period: 30s
  environment: &servers
    PROOFMILL_DATABASE_URL_FILE: /secrets/database-url
    PROOFMILL_REDIS_URL_FILE: /secrets/redis-url
    PROOFMILL_SEAL_KEY_FILE: /secrets/seal-key
    PROOFMILL_OTLP_ENDPOINT: ${PROOFMILL_OTLP_ENDPOINT:-}
    PROOFMILL_BLOB_URL: ${PROOFMILL_BLOB_URL:-}
    AWS_ENDPOINT: http://garage:3900
    AWS_ALLOW_HTTP: "true"
    AWS_REGION: garage
    AWS_ACCESS_KEY_ID: &garage-key-id GK70726f6f666d696c6c000001
    AWS_SECRET_ACCESS_KEY_FILE: /secrets/garage-s3-secret
  volumes:
    - proofmill-secrets:/secrets:ro
  # This checks readiness, to order the start. Compose does not restart an unhealthy container.
  healthcheck:
    test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/9464; printf 'GET /readyz HTTP/1.0\\r\\n\\r\\n' >&3; grep -q ' 200 ' <&3"]
    interval: 5s
    start_period: 1m

services:
  # Makes the passwords and the seal key, once. Each service mounts only its own.
  secrets:
    <<: *hardened
    image: ${PROOFMILL_IMAGE:-proofmill}
    pull_policy: never
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
      target: cpu
    restart: "no"
    user: "0:0"
    network_mode: none
    entrypoint: [sh, /secrets.sh]
    volumes:
      - ./secrets.sh:/secrets.sh:ro
      - proofmill-secrets:/secrets/proofmill
      - postgres-secrets:/secrets/postgres
      - redis-secrets:/secrets/redis
      - grafana-secrets:/secrets/grafana
      - garage-secrets:/secrets/garage
      # Garage's image has no tar, so the runbook's backup reads and writes Garage's files here.
      - garage:/var/lib/garage

  api:
    <<: *proofmill
    command: [serve, --workers, "0"]
    environment:
      <<: *servers
      PROOFMILL_AUTH: ${PROOFMILL_AUTH:-auto}
      # The port is published on this machine's loopback alone.
      PROOFMILL_PLAINTEXT: "true"
      # The API proves nothing, so it caches no keys.
      PROOFMILL_DISK_CACHE_BYTES: "0"
    ports:
      - 127.0.0.1:${PROOFMILL_PORT:-50051}:50051
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
      garage-setup: {condition: service_completed_successfully, required: false}

  worker:
    <<: *proofmill
    command: [worker]
    environment:
      <<: *servers
      # Each worker has its own cache, in the image's volume /cache.
      PROOFMILL_DISK_CACHE_BYTES: ${PROOFMILL_DISK_CACHE_BYTES:-32GiB}
    deploy:
      replicas: ${PROOFMILL_WORKER_REPLICAS:-1}
    depends_on:
      # The API migrates the database, so it must start first.
      api: {condition: service_healthy}

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:15}
    restart: unless-stopped
    # Each process opens up to 23 connections, and every proof goes through the write-ahead log.
    command: [postgres, -c, max_connections=300, -c, max_wal_size=4GB]
    environment:
      POSTGRES_USER: proofmill
      POSTGRES_PASSWORD_FILE: /secrets/password
    volumes:
      - postgres-secrets:/secrets:ro
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -q, -h, 127.0.0.1, -U, proofmill]
      interval: 2s
      start_period: 2m
    depends_on: &after-secrets
      secrets: {condition: service_completed_successfully}

  redis:
    <<: *hardened
    image: ${REDIS_IMAGE:-redis:7}
    user: redis
    command: [redis-server, /secrets/redis.conf]
    volumes:
      - redis-secrets:/secrets:ro
    depends_on: *after-secrets

  garage:
    <<: *hardened
    profiles: [garage]
    image: ${GARAGE_IMAGE:-dxflrs/garage:v2.2.0}
    command: [/garage, server]
    volumes:
      - ../helm/proofmill/files/garage.toml:/etc/garage.toml:ro
      - garage-secrets:/secrets:ro
      - garage:/var/lib/garage
    depends_on: *after-secrets

  # Makes Garage's bucket and key, once.
  garage-setup:
    <<: *hardened
    profiles: [garage]
    image: ${PROOFMILL_IMAGE:-proofmill}
    pull_policy: never
    restart: "no"
    network_mode: service:garage
    entrypoint: [bash, /garage-setup.sh]
    environment:
      AWS_ACCESS_KEY_ID: *garage-key-id
    volumes:
      - ../helm/proofmill/files/garage-setup.sh:/garage-setup.sh:ro
      - garage-secrets:/secrets:ro

  prometheus:
    <<: *hardened
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v2.53.5}
    command: [--config.file=/deploy/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090
    volumes:
      - ../prometheus:/deploy/prometheus:ro
      - ../helm/proofmill/files:/deploy/helm/proofmill/files:ro
      - prometheus:/prometheus

  grafana:
    image: ${GRAFANA_IMAGE:-grafana/grafana:11.6.14}
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/service.json
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/password
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - grafana-secrets:/secrets:ro
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/dashboards:ro
    depends_on: *after-secrets

volumes:
  garage:
  garage-secrets:
  grafana-secrets:
  postgres:
  postgres-secrets:
  prometheus:
  proofmill-secrets:
  redis-secrets:
