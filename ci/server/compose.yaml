# Fill in a copy of env.example outside the checkout, since the wheel carries this folder. Then:
#   docker compose --env-file FILE up --detach --build
name: golden

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: golden
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in the env file}
    volumes: [database:/var/lib/postgresql/data]
    networks: [storage]
    healthcheck:
      # Over TCP, since the server that initializes the database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, golden]
      interval: 5s
      retries: 12

  server:
    build:
      context: ../..
      dockerfile: ci/server/Dockerfile
    restart: unless-stopped
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment:
      GOLDEN_URL: https://${GOLDEN_HOST:?Set it in the env file}
      GOLDEN_DATABASE: postgresql://golden@database/golden
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set it in the env file}
      GOLDEN_GITHUB_TOKEN: ${GOLDEN_GITHUB_TOKEN:-}
      GOLDEN_GITHUB_API: ${GOLDEN_GITHUB_API:-}
      GOLDEN_GITHUB_URL: ${GOLDEN_GITHUB_URL:-}
      GOLDEN_CLIENT_ID: ${GOLDEN_CLIENT_ID:-}
      GOLDEN_CLIENT_SECRET: ${GOLDEN_CLIENT_SECRET:-}
      GOLDEN_OIDC_ISSUER: ${GOLDEN_OIDC_ISSUER:-}
    networks: [default, storage]
    depends_on:
      database: {condition: service_healthy}

  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment:
      GOLDEN_HOST: ${GOLDEN_HOST:?Set it in the env file}
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    depends_on: [server]

networks:
  storage: {internal: true}

volumes:
  database:
  certificates:
