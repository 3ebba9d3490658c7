# Blocklab for a class: `docker compose up`. Settings go in .env; see docs/manual/operators.md.
name: blocklab

x-lasting: &lasting
  restart: unless-stopped
  logging: {driver: json-file, options: {max-size: 20m, max-file: "5"}}

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  pull_policy: never # built here: an image of the same name in a registry would be someone else's

x-build: &build
  context: .
  dockerfile: deploy/Dockerfile
  network: ${BLOCKLAB_BUILD_NETWORK:-default}
  args:
    BASE: ${BLOCKLAB_BASE_IMAGE:-python:3.11-bookworm}
    NODE: ${BLOCKLAB_NODE_IMAGE:-node:22-bookworm-slim}
    COURSE: ${BLOCKLAB_COURSE_FOLDER:-.}
    PIP_INDEX_URL:
    PIP_EXTRA_INDEX_URL:
    PIP_TRUSTED_HOST:
    PIP_NO_INDEX:
    NPM_CONFIG_REGISTRY:

x-health: &health
  interval: 3s
  timeout: 10s
  retries: 5
  start_period: 5m

x-server: &server
  <<: [*lasting, *confined]
  image: ${COMPOSE_PROJECT_NAME}-server
  init: true
  tmpfs: [/tmp]
  env_file: [{path: .env, required: false}]

x-settings: &settings
  BLOCKLAB_COURSE: /course
  BLOCKLAB_CACHE: /opt/site
  BLOCKLAB_LOG_FORMAT: ${BLOCKLAB_LOG_FORMAT:-json}

x-worker: &worker
  <<: *server
  # Whoever has the socket is root on the machine, so another user would protect nothing, and need the socket's group.
  user: root
  cap_add: [DAC_OVERRIDE]
  environment:
    <<: *settings
    BLOCKLAB_SANDBOX: docker
    BLOCKLAB_LIBRARIES_IMAGE: ${COMPOSE_PROJECT_NAME}-libraries
    BLOCKLAB_READY_FILE: /tmp/ready
  volumes:
    - blocklab-secrets:/run/secrets:ro
    - ${BLOCKLAB_DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
  depends_on:
    api: {condition: service_healthy}
    libraries: {condition: service_completed_successfully}
  healthcheck:
    <<: *health
    test: find /tmp/ready -newermt '15 seconds ago' | grep -q .
  stop_grace_period: 30s

services:
  api:
    <<: *server
    build: {<<: *build, target: server}
    environment:
      <<: *settings
      BLOCKLAB_HOST: 0.0.0.0
      BLOCKLAB_PORT: ${BLOCKLAB_PORT:-8000} # the same inside as outside, so that the links it prints are right
    ports: ["${BLOCKLAB_HOST:-127.0.0.1}:${BLOCKLAB_PORT:-8000}:${BLOCKLAB_PORT:-8000}"]
    volumes: ["blocklab-secrets:/run/secrets:ro"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
      libraries: {condition: service_completed_successfully} # so that the two builds do not both install torch
    healthcheck:
      <<: *health
      test: [CMD, python, -IS, /opt/deploy/api_ready.py]

  worker:
    <<: *worker
    command: blocklab worker --queue cpu

  # It has no GPU itself: it asks Docker for the device BLOCKLAB_GPU for each sandbox.
  gpu-worker:
    <<: *worker
    command: blocklab worker --queue gpu
    profiles: [gpu]

  postgres:
    <<: *lasting
    image: ${BLOCKLAB_POSTGRES_IMAGE:-postgres:17-bookworm}
    environment:
      POSTGRES_USER: blocklab
      POSTGRES_PASSWORD_FILE: /run/secrets/password
    shm_size: 256m
    stop_signal: SIGINT # SIGTERM would wait for workers on other machines to disconnect
    volumes: ["database:/var/lib/postgresql/data", "postgres-secrets:/run/secrets:ro"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      # Over TCP, because the server that sets up a new database answers on the Unix socket and then stops.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, blocklab]

  # It carries only hints and live events, so it saves nothing.
  redis:
    <<: *lasting
    image: ${BLOCKLAB_REDIS_IMAGE:-redis:7.2-bookworm}
    command: [redis-server, /run/secrets/redis.conf, --save, ""]
    tmpfs: [/data]
    volumes: ["redis-secrets:/run/secrets:ro"]
    depends_on:
      secrets: {condition: service_completed_successfully}
    healthcheck:
      <<: *health
      test: REDISCLI_AUTH=$$(cat /run/secrets/password) redis-cli ping | grep -q PONG

  secrets:
    <<: *confined
    image: ${COMPOSE_PROJECT_NAME}-server
    command: python /opt/deploy/make_secrets.py /secrets
    user: root
    network_mode: none
    volumes:
      - blocklab-secrets:/secrets/blocklab
      - postgres-secrets:/secrets/postgres
      - redis-secrets:/secrets/redis

  # Here to be built. A worker adds the engine to this image, and no lab, to make the sandbox image.
  libraries:
    <<: *confined
    image: ${COMPOSE_PROJECT_NAME}-libraries
    build: {<<: *build, target: libraries}
    command: "true"
    network_mode: none

volumes:
  database:
  blocklab-secrets:
  postgres-secrets:
  redis-secrets:
