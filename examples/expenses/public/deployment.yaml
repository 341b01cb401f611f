format: 1

compose: [compose.yaml]

services:
  app: {port: 8080}

health: /health

# The password of the role `expenses`, which owns the database and is no superuser.
secrets: [DB_PASSWORD]

# The app connects only at db:5432 (DB_PORT under a Procfile).
database: {service: db, port: 5432, relay: true, login: {role: expenses, password: DB_PASSWORD}}

reset: {snapshot: true}

seconds: {settle: 1, recover: 5}
unavailable: 503

malformed: {status: 422, body: {error: invalid_request}}
