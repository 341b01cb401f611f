format: 1
services:
  kinto: {port: 8888}
health: /v1/__heartbeat__
secrets: [PASSWORD]
callers: {ann: PASSWORD, bob: PASSWORD}
login: {scheme: basic}
pages:
  list_records: {items: /data, next: Next-Page, with: {_limit: 2}}
reset:
  command:
    service: kinto
    run: >-
      curl -fsS --noproxy '*' -u admin:admin "127.0.0.1:$PORT/v1/batch" -H 'Content-Type: application/json' -d '{"requests": [
      {"method": "PUT", "path": "/buckets/b"},
      {"method": "PUT", "path": "/buckets/b/collections/c", "body": {"permissions": {"record:create": ["system.Authenticated"]}}},
      {"method": "DELETE", "path": "/buckets/b/collections/c/records"}]}'
