x-billing: &billing
  build: ../services/billing
  init: true
  depends_on: [redis]
  environment:
    REDIS_HOST: redis
    PAYMENTS_HOST: payments
    SHOP_TOKEN: ${SHOP_TOKEN}
    WEBHOOK_SECRET: ${WEBHOOK_SECRET}
    BROKEN: ${BROKEN:-}

services:
  api:
    <<: *billing
    command: [python3, api.py]
  worker:
    <<: *billing
    command: [python3, worker.py]
  redis:
    image: redis:7-bookworm
    # Each write reaches the system before its answer, which is enough to survive SIGKILL.
    command: [redis-server, --save, '', --appendonly, 'yes', --appendfsync, 'no', --protected-mode, 'no']
