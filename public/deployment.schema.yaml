$schema: https://json-schema.org/draft/2020-12/schema
title: blindgate deployment.yaml, format 1
description: write a mapping with at least `format` and `services`
type: object
additionalProperties: false
required: [format, services]
properties:
  format: {const: 1}
  openapi:
    description: write the path of a file in this folder, without `..`
    type: string
    pattern: ^[^/]
    not: {pattern: '(^|/)\.\.(/|$)'}
  base_path: {$ref: '#/$defs/path'}
  compose:
    description: write a list of Compose files, relative to the app's folder
    type: array
    items: {type: string, minLength: 1}
  services:
    description: 'write at least one service that speaks HTTP, as in `app: {port: 8080}`'
    type: object
    minProperties: 1
    propertyNames: {$ref: '#/$defs/service'}
    additionalProperties:
      description: 'write `{port: 8080}`'
      type: object
      additionalProperties: false
      required: [port]
      properties:
        port: {$ref: '#/$defs/port'}
  workers:
    description: write a list of the services that have no port
    type: array
    items: {$ref: '#/$defs/service'}
  setup:
    description: write a list of the services that run once, such as a migration
    type: array
    items: {$ref: '#/$defs/service'}
  stand_ins:
    description: write each outside service by the host name that the app calls
    type: object
    propertyNames: {$ref: '#/$defs/service'}
    additionalProperties:
      description: write its `port` and its `routes`
      type: object
      additionalProperties: false
      required: [port, routes]
      properties:
        port: {description: write a port from 1 to 59999, type: integer, minimum: 1, maximum: 59999}
        routes:
          description: write each route under a name
          type: object
          minProperties: 1
          propertyNames: {$ref: '#/$defs/service'}
          additionalProperties:
            description: write its `method` and `path`, and the `status` and `body` of its answer
            type: object
            additionalProperties: false
            required: [method, path, status]
            properties:
              method: {enum: [GET, POST, PUT, PATCH, DELETE]}
              path: {$ref: '#/$defs/path'}
              once_per: {$ref: '#/$defs/header'}
              status: {description: write a status from 200 to 599, type: integer, minimum: 200, maximum: 599}
              body: {description: write any JSON}
  signatures:
    description: write each of `callers` that signs its requests
    type: object
    additionalProperties:
      description: write the `header`, and perhaps the `message` that is signed and the header's `value`
      type: object
      additionalProperties: false
      required: [header]
      properties:
        header: {$ref: '#/$defs/header'}
        message: {description: 'write a text with `{body}` in it, in quotes', type: string, pattern: '\{body\}'}
        value:
          description: 'write plain ASCII with `{hex}` or `{base64}` in it, in quotes'
          type: string
          pattern: '^[ -~]*\{(hex|base64)\}[ -~]*$'
  health: {$ref: '#/$defs/path'}
  variables: {$ref: '#/$defs/variables'}
  secrets:
    description: write a list of variable names
    type: array
    items: {$ref: '#/$defs/variable'}
  database:
    if: {type: array}
    then: {items: {$ref: '#/$defs/database'}}
    else: {$ref: '#/$defs/database'}
  callers:
    description: 'write each caller with the variable that holds its token, as in `lab: LAB_TOKEN`'
    type: object
    additionalProperties: {$ref: '#/$defs/variable'}
  login:
    description: write a `scheme`; `header`, `query` and `cookie` also need a `name`
    type: object
    additionalProperties: false
    if: {required: [scheme], properties: {scheme: {enum: [header, query, cookie]}}}
    then: {required: [name]}
    properties:
      scheme: {enum: [bearer, basic, header, query, cookie]}
      name: {$ref: '#/$defs/header'}
      prefix: {$ref: '#/$defs/prefix'}
      operation: {$ref: '#/$defs/login_request'}
      sign_up: {$ref: '#/$defs/login_request'}
      before: {$ref: '#/$defs/path'}
      seconds: {description: write how many seconds a token lasts, type: number, minimum: 1, maximum: 1000000000}
      also:
        description: write a list of the credentials that go with the token
        type: array
        items:
          description: write its `scheme` and `name`, and one of `variable`, `cookie` and `answer`
          type: object
          additionalProperties: false
          required: [scheme]
          if: {properties: {scheme: {enum: [header, query, cookie]}}}
          then: {required: [name]}
          oneOf: [{required: [variable]}, {required: [cookie]}, {required: [answer]}]
          properties:
            scheme: {enum: [bearer, header, query, cookie]}
            name: {$ref: '#/$defs/header'}
            prefix: {$ref: '#/$defs/prefix'}
            variable: {$ref: '#/$defs/variable'}
            cookie: {$ref: '#/$defs/header'}
            answer: {$ref: '#/$defs/place'}
  reads: {$ref: '#/$defs/operations'}
  pages:
    description: write each paged read with its `items`, and one of `next`, `offset` and `number`
    type: object
    additionalProperties:
      description: write `items`, and one of `next`, `offset` and `number`; `cursor` goes with `next`
      type: object
      additionalProperties: false
      required: [items]
      oneOf: [{required: [next]}, {required: [offset]}, {required: [number]}]
      dependentRequired: {cursor: [next], first: [number]}
      properties:
        items: {description: "write a JSON pointer to the list, or '' for the whole body", type: string, pattern: '^(/.*)?$'}
        next: {$ref: '#/$defs/place'}
        cursor: {description: write the parameter that takes the value of `next`, type: string}
        offset: {description: write the parameter that takes the number of items to skip, type: string}
        number: {description: write the parameter that takes the page's number, type: string}
        total: {$ref: '#/$defs/place'}
        first: {description: write the number of the first page, enum: [0, 1]}
        with: {description: 'write arguments for every page, as in `{limit: 2}`', type: object}
  delayed:
    description: write each write whose result shows late, with the most seconds that this takes
    type: object
    additionalProperties: {$ref: '#/$defs/seconds'}
  samples:
    description: write a mapping, which may be empty
    type: object
    additionalProperties: false
    properties:
      caller: {description: write one of `callers`, type: string}
      skip: {$ref: '#/$defs/operations'}
  infer:
    description: write a mapping, which may be empty
    type: object
    additionalProperties: false
    properties:
      skip: {$ref: '#/$defs/operations'}
      links:
        description: 'write `OPERATION.FIELD: KIND`, or `none` for the kind'
        type: object
        additionalProperties: {description: write a kind of id or `none`, type: string}
      except:
        description: 'write `OPERATION: [LAW, ...]`'
        type: object
        additionalProperties:
          description: write a list of laws
          type: array
          items:
            enum: [no-server-error, reads-back, refusal-changes-nothing, read-changes-nothing, repeatable,
              patch-keeps-the-rest, read-only, deleted-is-gone, list-agrees, pages, pages-across-a-write, stable-pages, filters,
              sorted, idempotency-key, stale-etag, accepts-valid, isolation, serial-order, all-or-nothing, survives-restart]
      also: {description: write a list of laws, type: array, items: {enum: [accepts-valid, stable-pages]}}
  compare: {enum: [reference]}
  intended:
    description: write a list of `OPERATION`, `OPERATION.FIELD` or `"*.FIELD"`
    type: array
    items: {type: string}
  tenants:
    description: 'write `NAME: [CALLER, ...]`'
    type: object
    additionalProperties: {description: write a list of `callers`, type: array, minItems: 1, items: {type: string}}
  reset:
    description: write exactly one of `snapshot`, `operation`, `command`, `namespace` and `relaunch`
    type: object
    additionalProperties: false
    minProperties: 1
    maxProperties: 1
    properties:
      operation:
        description: 'write `{id: OPERATION}`, with `caller` and `tokens` if it needs or returns any'
        type: object
        additionalProperties: false
        required: [id]
        properties:
          id: {type: string}
          caller: {type: string}
          tokens:
            description: write a JSON pointer to the callers' tokens in the answer, as in /tokens
            type: string
            pattern: ^(/.*)?$
      command:
        description: 'write `{service: NAME, run: COMMAND}`'
        type: object
        additionalProperties: false
        required: [service, run]
        properties:
          service: {$ref: '#/$defs/service'}
          run: {type: string, minLength: 1}
      namespace:
        description: write the name of the parameter that gets a new value for each sequence
        type: string
      snapshot:
        description: 'write `snapshot: true`, or `snapshot: restart` for an app that keeps state in memory'
        anyOf: [{const: true}, {const: restart}]
      relaunch: {description: 'write `relaunch: true`', const: true}
  seconds:
    type: object
    additionalProperties: false
    properties:
      start: {$ref: '#/$defs/seconds'}
      answer: {$ref: '#/$defs/seconds'}
      recover: {$ref: '#/$defs/seconds'}
      settle: {$ref: '#/$defs/seconds'}
      hold_back: {$ref: '#/$defs/seconds'}
  unavailable: {description: write a status from 400 to 599, type: integer, minimum: 400, maximum: 599}
  malformed:
    type: object
    additionalProperties: false
    properties:
      status: {description: write a status from 400 to 499, type: integer, minimum: 400, maximum: 499}
      body: {description: write the fields that the answer must have, type: object}
      after_authorization: {description: write true or false, type: boolean}
      tolerant: {description: write true or false, type: boolean}
  coverage:
    description: write the `service`, and the command to `run` in it that prints LCOV or Cobertura XML
    type: object
    additionalProperties: false
    required: [service, run]
    properties:
      service: {$ref: '#/$defs/service'}
      run: {description: write a shell command, type: string, pattern: '\S'}
  production:
    type: object
    additionalProperties: false
    required: [variables, absent]
    properties:
      variables: {$ref: '#/$defs/variables'}
      absent:
        description: write a list of at least one path prefix
        type: array
        minItems: 1
        items: {$ref: '#/$defs/path'}
$defs:
  service:
    description: write a service's name in letters, digits, `_`, `.` and `-`
    type: string
    pattern: ^[A-Za-z0-9_.-]+$
  database:
    description: write `service` with `port` or `file`; `views` need a `reader`, and that needs a `name`
    type: object
    additionalProperties: false
    required: [service]
    if: {not: {required: [file]}}
    then: {required: [port]}
    dependentRequired: {views: [reader], reader: [name]}
    properties:
      kind: {description: 'write postgresql, mysql, mariadb, redis, sqlite or the name of another', type: string, pattern: '^[A-Za-z0-9_.-]+$'}
      service: {$ref: '#/$defs/service'}
      port: {$ref: '#/$defs/port'}
      file: {description: "write the SQLite file's path, as its service sees it", type: string, minLength: 1}
      name: {type: string, minLength: 1}
      relay: {description: write true or false, type: boolean}
      login: {$ref: '#/$defs/role'}
      reader: {$ref: '#/$defs/role'}
      views:
        type: object
        propertyNames:
          description: write `schema.view` in lower case
          pattern: ^([a-z_][a-z0-9_]*\.)?[a-z_][a-z0-9_]*$
        additionalProperties:
          description: 'write the columns and their types, as in `{account: text}`'
          type: object
          minProperties: 1
          propertyNames:
            description: write a column's name in lower case
            pattern: ^[a-z_][a-z0-9_]*$
          additionalProperties: {enum: [text, integer, boolean]}
  role:
    description: 'write `{role: ROLE, password: VARIABLE}`'
    type: object
    additionalProperties: false
    required: [role]
    properties:
      role: {type: string, minLength: 1}
      password: {$ref: '#/$defs/variable'}
  login_request:
    description: write the `id` of a described operation or else a `path`, and its `arguments`
    type: object
    additionalProperties: false
    oneOf: [{required: [id]}, {required: [path]}]
    properties:
      id: {type: string}
      path: {$ref: '#/$defs/path'}
      arguments: {description: 'write names and values, as in `{user: $CALLER, password: $SECRET}`', type: object}
      basic: {description: 'write NAME:PASSWORD, as in `$CALLER:$SECRET`', type: string, pattern: ':'}
      token: {$ref: '#/$defs/place'}
      user_id: {$ref: '#/$defs/place'}
  prefix: {description: write the word before the token, type: string, pattern: '^[!-~]+$'}
  port: {description: write a port from 1 to 65535, type: integer, minimum: 1, maximum: 65535}
  path: {description: write a path that starts with `/`, type: string, pattern: '^/[!-~]*$'}
  seconds: {description: write a number of seconds from 0.1 to 3600, type: number, minimum: 0.1, maximum: 3600}
  variable:
    description: write a variable's name in letters, digits and `_`
    type: string
    pattern: ^[A-Za-z_][A-Za-z0-9_]*$
  variables:
    description: 'write names and values, as in `{MODE: lab}`'
    type: object
    propertyNames: {$ref: '#/$defs/variable'}
    additionalProperties: {description: put the value in quotes, type: string}
  operations: {description: write a list of operations, type: array, items: {type: string}}
  header: {description: write a name without spaces or odd signs, type: string, pattern: '^[A-Za-z0-9_.-]+$'}
  place:
    description: write a JSON pointer into the answer, as in /token, or the name of a header
    type: string
    pattern: ^(/.*|[A-Za-z0-9_.-]+)$
