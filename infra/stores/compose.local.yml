# Laid over docker-compose.yml by `pawl dev`, which starts one store at a time with its own folder and port.
services:
  mongo:
    restart: "no"
    ports: ["127.0.0.1:${STORE_PORT}:27017"]
    volumes:
      - { type: bind, source: "${STORE_DIR}", target: /data/db }
  redis:
    restart: "no"
    ports: ["127.0.0.1:${STORE_PORT}:6379"]
    volumes:
      - { type: bind, source: "${STORE_DIR}", target: /data }
