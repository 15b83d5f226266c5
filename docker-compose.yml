# echo "PAWL_SECRET=$(openssl rand -hex 32)" >> .env
# docker compose up --detach --scale worker=3
# docker compose exec ingress pawl keys create --org acme
name: pawl

x-settings: &settings
  HOST: 0.0.0.0
  PAWL_SECRET: ${PAWL_SECRET:?set it to 32 or more random characters, such as the output of openssl rand -hex 32}
  MONGODB_URI: ${MONGODB_URI:-mongodb://mongo:27017/pawl}
  REDIS_URL: ${REDIS_URL:-redis://redis:6379}
  PAWL_PUBLIC_URL: ${PAWL_PUBLIC_URL:-http://127.0.0.1:${PORT:-3009}}
  # These come from the shell or from .env. Empty counts as unset.
  PAWL_SECRET_PREVIOUS:
  OPENAI_BASE_URL:
  OPENAI_API_KEY:
  OPENAI_REQUESTS_PER_MINUTE:
  OPENAI_TOKENS_PER_MINUTE:
  PAWL_SHARED_KEY_ORGS:
  PAWL_ALLOW_HOSTS:
  PAWL_CONCURRENCY:
  PAWL_REQUESTS_PER_SECOND:
  PAWL_DEFAULT_MODEL:
  PAWL_RETENTION_DAYS:
  SMTP_URL:
  SMTP_FROM:
  SLACK_API_URL:
  LOG_LEVEL:
  PAWL_METRICS_PORT:
  OTEL_EXPORTER_OTLP_ENDPOINT:
  OTEL_EXPORTER_OTLP_HEADERS:
  OTEL_EXPORTER_OTLP_PROTOCOL:

x-pawl: &pawl
  build:
    context: .
    dockerfile: infra/Dockerfile
  init: true
  restart: unless-stopped
  # Pawl drains for up to 30 seconds.
  stop_grace_period: 40s
  # Holds the agents' files, in workspaces/ORG, which every worker must share.
  volumes: ["pawl:/var/lib/pawl"]
  depends_on:
    mongo: { condition: service_healthy }
    redis: { condition: service_healthy }

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 5
  start_period: 60s

services:
  ingress:
    <<: *pawl
    command: [pawl, ingress]
    environment: *settings
    ports: ["${PAWL_PUBLISH_HOST:-127.0.0.1}:${PORT:-3009}:3009"]
    healthcheck:
      <<: *health
      test:
        [CMD, node, -e, "fetch('http://127.0.0.1:3009/health/ready').then((reply) => process.exit(reply.ok ? 0 : 1))"]

  worker:
    <<: *pawl
    command: [pawl, worker]
    environment: *settings

  # The stores have no password, so they publish no port.
  mongo:
    image: mongo:8.0
    command: [mongod, --quiet]
    restart: unless-stopped
    volumes: ["mongo:/data/db"]
    healthcheck:
      <<: *health
      test: [CMD, mongosh, --quiet, --eval, "db.adminCommand('ping')"]

  redis:
    image: redis:8
    command: [redis-server, --maxmemory-policy, noeviction]
    restart: unless-stopped
    volumes: ["redis:/data"]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  # For trying email: SMTP_URL=smtp://mailpit:1025 docker compose --profile mail up
  mailpit:
    image: axllent/mailpit:v1.30
    command: [--disable-version-check, --smtp-disable-rdns]
    profiles: [mail]
    ports: ["127.0.0.1:8025:8025"]

volumes:
  pawl:
  mongo:
  redis:
