services:
  app:
    build: .
    environment:
      BROKEN: ${BROKEN:-}
    volumes:
      - data:/data
    # Every write is committed before it is answered, so there is nothing to wait for.
    stop_signal: SIGKILL

volumes:
  data:
