# The scaled-out stack on one machine: see docs/deploying.md.
# The default secrets are public, so every port is on loopback. Put your own in .env before the first start.
name: underlay

x-store-keys: &store-keys
  AWS_ACCESS_KEY_ID: underlay
  AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD:-underlay}

x-underlay: &underlay
  image: ${UNDERLAY_IMAGE:-underlay:local}
  pull_policy: never
  read_only: true
  # The servers write to neither. /tmp is for commands run with `docker compose exec`, and /data covers the image's
  # volume, or every container would leave an empty one behind.
  tmpfs: [/tmp, /data]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  # Any other setting. The smoke test names another file.
  env_file: [{path: "${SETTINGS_FILE:-.env}", required: false}]
  environment:
    <<: *store-keys
    AWS_ENDPOINT_URL: http://seaweedfs:8333
    AWS_EC2_METADATA_DISABLED: "true"
    UNDERLAY_DATABASE_URL: postgres://underlay:${POSTGRES_PASSWORD:-underlay}@postgres/underlay
    UNDERLAY_STORE_URL: s3://underlay
    UNDERLAY_STORE_PUBLIC_URL: ${UNDERLAY_STORE_PUBLIC_URL:-http://127.0.0.1:${STORE_PORT:-8333}}
    UNDERLAY_SIGNING_KEY: ${UNDERLAY_SIGNING_KEY:-AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA}
    UNDERLAY_ADMIN_TOKEN: ${UNDERLAY_ADMIN_TOKEN:-ul_local}
    UNDERLAY_CREDENTIALS_KEY: ${UNDERLAY_CREDENTIALS_KEY:-}
    UNDERLAY_MIRROR_NETWORKS: ${UNDERLAY_MIRROR_NETWORKS:-}
    UNDERLAY_TRUSTED_PROXIES: ${UNDERLAY_TRUSTED_PROXIES:-1}
    UNDERLAY_METRICS_LISTEN: 0.0.0.0:9464
    OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}

x-server: &server
  <<: *underlay
  restart: unless-stopped
  # Longer than --shutdown-seconds.
  stop_grace_period: 30s
  depends_on:
    migrate: {condition: service_completed_successfully}
    seaweedfs: {condition: service_healthy}

services:
  postgres:
    image: postgres:17-alpine
    command: [postgres, -c, max_connections=400]
    restart: unless-stopped
    environment:
      POSTGRES_USER: underlay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-underlay}
    volumes: ["postgres:/var/lib/postgresql/data"]
    # Over TCP, which stays closed until the first start has made the database.
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, underlay], interval: 2s, start_period: 60s}

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [weed, server]
    # Only the S3 port checks credentials, so the others stay inside the container.
    command: [-dir=/data, -ip=127.0.0.1, -s3, -s3.ip.bind=0.0.0.0, -s3.port.iceberg=0, -volume.max=0,
              -master.volumeSizeLimitMB=1024, -volume.preStopSeconds=0]
    restart: unless-stopped
    environment: *store-keys
    ports: ["127.0.0.1:${STORE_PORT:-8333}:8333"]
    volumes: ["seaweedfs:/data"]
    healthcheck: {test: [CMD, wget, -qO/dev/null, "http://127.0.0.1:8333/healthz"], interval: 2s, start_period: 60s}

  migrate:
    <<: *underlay
    build: .
    command: [migrate]
    healthcheck: {disable: true}
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *server
    command: [api]
    deploy: {replicas: 2}

  worker:
    <<: *server
    command: [worker]
    deploy: {replicas: 2}

  proxy:
    image: haproxy:3.2-alpine
    restart: unless-stopped
    read_only: true
    ports: ["127.0.0.1:${UNDERLAY_PORT:-4200}:4200"]
    volumes: ["./deploy/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    healthcheck: {test: [CMD, wget, -qO/dev/null, "http://127.0.0.1:4200/readyz"], interval: 2s, start_period: 60s}
    depends_on:
      api: {condition: service_healthy}

  jaeger:
    profiles: [telemetry]
    image: cr.jaegertracing.io/jaegertracing/jaeger:2.15.0
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    profiles: [telemetry]
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro"]

  grafana:
    profiles: [telemetry]
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/underlay.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  postgres:
  seaweedfs:
