# Locks for development, with a Redis of their own. See docs/laptops.md.
name: sidelock
services:
  sidelock:
    image: localhost/sidelock-dev:local
    pull_policy: build
    build:
      context: ..
      dockerfile: k8s/Dockerfile
      target: dev
    # The port has no authentication, so other machines must not reach it.
    ports: ["127.0.0.1:7479:7479"]
    cap_drop: [ALL]
    healthcheck:
      test: [CMD, sidelock, health, --redis]
      interval: 2s
