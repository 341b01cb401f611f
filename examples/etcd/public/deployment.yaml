format: 1
services:
  etcd: {port: 2379}
health: /health
reads: [get_range]
reset:
  command:
    service: etcd
    run: curl -fsS --noproxy '*' "127.0.0.1:$PORT/v3/kv/deleterange" -d '{"key":"AA==","range_end":"AA=="}'
