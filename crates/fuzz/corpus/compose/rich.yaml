x-base: &base {restart: always, labels: {a: b}}
services:
  app:
    <<: *base
    build: {context: ., dockerfile: Dockerfile, args: {A: "1"}}
    env_file: [.env]
    extends: {service: db}
    ports: !reset []
    volumes: [{type: volume, source: data, target: /data}, {type: bind, source: ./a, target: /a}]
    tmpfs: [/tmp]
    mem_limit: 1g
    deploy: {resources: {limits: {cpus: 1, memory: "100"}}}
  db: {image: db, network_mode: "service:app"}
volumes: {data: {}}
