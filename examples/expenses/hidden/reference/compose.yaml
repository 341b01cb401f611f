services:
  app:
    build: .
    environment:
      DB_HOST: db
      DB_PASSWORD: ${DB_PASSWORD}
      BROKEN: ${BROKEN:-}
    # The app waits for the database by itself, and has nothing to save when it is stopped.
    depends_on: [db]
    stop_signal: SIGKILL

  db:
    image: postgres:15-bookworm
    environment:
      POSTGRES_PASSWORD: postgres
      POSTGRES_INITDB_ARGS: --no-sync --encoding=UTF8
      DB_PASSWORD: ${DB_PASSWORD}
    volumes:
      - ./sql/roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
      - data:/var/lib/postgresql/data

volumes:
  data:
