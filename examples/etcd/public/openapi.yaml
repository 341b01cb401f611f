swagger: '2.0'
info: {title: A part of etcd's HTTP gateway, version: '3'}
basePath: /v3/kv
paths:
  /put:
    post:
      operationId: put
      parameters: [{name: body, in: body, required: true, schema: {$ref: '#/definitions/Put'}}]
      responses:
        200:
          description: Stored.
          schema: {allOf: [$ref: '#/definitions/Answer', properties: {prev_kv: {$ref: '#/definitions/Pair'}}]}
  /range:
    post:
      operationId: get_range
      parameters: [{name: body, in: body, required: true, schema: {$ref: '#/definitions/Range'}}]
      responses:
        200:
          description: The pairs of the range.
          schema:
            allOf:
              - $ref: '#/definitions/Answer'
              - properties:
                  kvs: {type: array, items: {$ref: '#/definitions/Pair'}}
                  count: {$ref: '#/definitions/Number'}
  /deleterange:
    post:
      operationId: delete_range
      parameters: [{name: body, in: body, required: true, schema: {$ref: '#/definitions/Range'}}]
      responses:
        200:
          description: Deleted.
          schema: {allOf: [$ref: '#/definitions/Answer', properties: {deleted: {$ref: '#/definitions/Number'}}]}
  /txn:
    post:
      operationId: txn
      parameters: [{name: body, in: body, required: true, schema: {$ref: '#/definitions/Transaction'}}]
      responses:
        200:
          description: Whether the comparisons held.
          schema: {allOf: [$ref: '#/definitions/Answer', properties: {succeeded: {type: boolean}}]}
definitions:
  Bytes: {type: string, format: byte}
  Number: {type: string, pattern: '^[0-9]+$'}
  Answer:
    type: object
    required: [header]
    properties:
      header:
        type: object
        properties: {revision: {$ref: '#/definitions/Number'}, raft_term: {$ref: '#/definitions/Number'}}
  Pair:
    type: object
    properties:
      key: {$ref: '#/definitions/Bytes'}
      value: {$ref: '#/definitions/Bytes'}
      version: {$ref: '#/definitions/Number'}
      create_revision: {$ref: '#/definitions/Number'}
      mod_revision: {$ref: '#/definitions/Number'}
  Put:
    type: object
    required: [key]
    properties:
      key: {$ref: '#/definitions/Bytes'}
      value: {$ref: '#/definitions/Bytes'}
      prev_kv: {type: boolean}
  Range:
    description: Without `range_end` it is one key. With a zero byte there, it has no end.
    type: object
    required: [key]
    properties:
      key: {$ref: '#/definitions/Bytes'}
      range_end: {$ref: '#/definitions/Bytes'}
  Transaction:
    type: object
    properties:
      compare:
        type: array
        items:
          type: object
          properties:
            key: {$ref: '#/definitions/Bytes'}
            target: {enum: [VALUE, VERSION]}
            result: {enum: [EQUAL]}
            value: {$ref: '#/definitions/Bytes'}
            version: {$ref: '#/definitions/Number'}
      success:
        type: array
        items: {type: object, properties: {request_put: {$ref: '#/definitions/Put'}}}
