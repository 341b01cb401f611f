format: 1

compose: [compose.yaml]

services:
  app: {port: 8080}

health: /health

# Nothing is ever reset. Each sequence plays in an organisation that was never used before.
reset:
  namespace: org

malformed: {status: 400, body: {error: bad_request}}
