# Put POSTGRES_PASSWORD, VEILSTAT_API_KEY and any other setting in a file named .env, and keep it.
x-veilstat: &veilstat
  build: .
  init: true
  restart: unless-stopped
  # Longer than VEILSTAT_DRAIN_SECONDS, so that running fits can finish.
  stop_grace_period: 40s
  depends_on:
    migrate:
      condition: service_completed_successfully

x-settings: &settings
  VEILSTAT_DATABASE_URL: postgresql://veilstat@postgres/veilstat
  PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a long random text}
  # An empty one has its default.
  VEILSTAT_LOG_LEVEL: ${VEILSTAT_LOG_LEVEL:-}
  VEILSTAT_SHORT_FITS: ${VEILSTAT_SHORT_FITS:-}
  VEILSTAT_LONG_FITS: ${VEILSTAT_LONG_FITS:-}
  VEILSTAT_FIT_MEMORY_MB: ${VEILSTAT_FIT_MEMORY_MB:-}
  VEILSTAT_JOB_TIMEOUT_SECONDS: ${VEILSTAT_JOB_TIMEOUT_SECONDS:-}
  VEILSTAT_DRAIN_SECONDS: ${VEILSTAT_DRAIN_SECONDS:-}
  VEILSTAT_WORKER_TIMEOUT_SECONDS: ${VEILSTAT_WORKER_TIMEOUT_SECONDS:-}
  VEILSTAT_REQUESTS_PER_SECOND: ${VEILSTAT_REQUESTS_PER_SECOND:-}
  VEILSTAT_REQUEST_TIMEOUT_SECONDS: ${VEILSTAT_REQUEST_TIMEOUT_SECONDS:-}
  VEILSTAT_BODY_MEMORY_MB: ${VEILSTAT_BODY_MEMORY_MB:-}
  VEILSTAT_MAX_UNFINISHED_JOBS: ${VEILSTAT_MAX_UNFINISHED_JOBS:-}
  VEILSTAT_MAX_STORED_MB: ${VEILSTAT_MAX_STORED_MB:-}
  VEILSTAT_RETENTION_DAYS: ${VEILSTAT_RETENTION_DAYS:-}
  VEILSTAT_CALLBACK_INTERNAL_HOSTS: ${VEILSTAT_CALLBACK_INTERNAL_HOSTS:-}
  VEILSTAT_CALLBACK_TIMEOUT_SECONDS: ${VEILSTAT_CALLBACK_TIMEOUT_SECONDS:-}
  VEILSTAT_CALLBACK_RETRY_SECONDS: ${VEILSTAT_CALLBACK_RETRY_SECONDS:-}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: veilstat
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD to a long random text}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "veilstat"]
      interval: 3s
      retries: 20

  migrate:
    <<: *veilstat
    command: ["migrate"]
    restart: "no"
    environment: *settings
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      disable: true

  api:
    <<: *veilstat
    command: ["serve", "--no-worker", "--host", "0.0.0.0", "--port", "8000"]
    environment:
      <<: *settings
      VEILSTAT_API_KEY: ${VEILSTAT_API_KEY:?Set VEILSTAT_API_KEY to a long random text}
    # Plain HTTP, so only on the host's loopback. Put a proxy with TLS in front.
    ports:
      - "127.0.0.1:8000:8000"

  worker:
    <<: *veilstat
    command: ["worker", "--metrics-host", "0.0.0.0", "--metrics-port", "9000"]
    environment: *settings
    deploy:
      replicas: 2
    healthcheck:
      test: ["CMD", "python3", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:9000')"]

volumes:
  database:
