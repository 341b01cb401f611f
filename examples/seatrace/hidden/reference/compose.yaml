x-app: &app
  image: seatrace-app
  environment:
    MODE: ${MODE}
    LAB_TOKEN: ${LAB_TOKEN}
    BROKEN: ${BROKEN:-}
    VARIANT: ${VARIANT:-}
    DATABASE_URL: postgres://seatrace:seatrace@db:5432/seatrace
  # The app waits for the database by itself, and has nothing to save when it is stopped.
  depends_on: [db]
  stop_signal: SIGKILL

services:
  app1:
    <<: *app
    build: .

  app2:
    <<: *app
    # It runs the image that app1 builds.
    pull_policy: never

  db:
    image: postgres:15-bookworm
    environment:
      POSTGRES_PASSWORD: postgres
      POSTGRES_INITDB_ARGS: --no-sync
      VERIFIER_DB_PASSWORD: ${VERIFIER_DB_PASSWORD}
    volumes:
      - ./sql/roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
      - data:/var/lib/postgresql/data

volumes:
  data:
