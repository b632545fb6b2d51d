# Postgres, a server and two workers. docs/guides/run-a-fleet.md says how to start it.
name: awf

x-awf: &awf
  build: .
  init: true
  restart: unless-stopped
  # Longer than a worker gives its requests to finish.
  stop_grace_period: 30s
  depends_on:
    postgres: { condition: service_healthy }
  volumes:
    - ./fleet:/data
  environment:
    AWF_DATABASE_URL: postgres://awf:${POSTGRES_PASSWORD:?Set it to letters and digits}@postgres/awf
    AWF_SERVER_TOKEN: ${AWF_SERVER_TOKEN:?Set it to 16 or more random characters}
    AWF_USE_WORKERS: "true"
    AWF_BASE_URL: ${AWF_BASE_URL:-}
    AWF_API_KEY: ${AWF_API_KEY:-}
    AWF_MODEL: ${AWF_MODEL:-}
    AWF_MAX_USD: ${AWF_MAX_USD:-}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: awf
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - store:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, awf]
      interval: 5s

  server:
    <<: *awf
    command: [serve, --http, --host, 0.0.0.0, --allow-host, server, --publish, "supervisor,hive"]
    ports:
      - 127.0.0.1:7467:7467

  worker:
    <<: *awf
    command: [worker, --port, "7467", --grace-seconds, "20"]
    deploy: { replicas: 2 }

volumes:
  store:
