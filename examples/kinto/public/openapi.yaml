openapi: 3.1.0
info: {title: The records of one Kinto collection, version: '1'}
servers: [url: /v1/buckets/b/collections/c]
security: [basic: []]
paths:
  /records:
    get:
      operationId: list_records
      parameters: [{name: _limit, in: query, schema: {type: integer, minimum: 1}}]
      responses:
        200:
          description: One page. The header `Next-Page` leads to the next.
          content:
            application/json:
              schema:
                required: [data]
                properties: {data: {type: array, items: {$ref: '#/components/schemas/Record'}}}
        4XX: {$ref: '#/components/responses/Refusal'}
  /records/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      operationId: get_record
      responses: &one
        2XX:
          description: The record, with its `ETag`.
          content:
            application/json:
              schema: {required: [data], properties: {data: {$ref: '#/components/schemas/Record'}}}
        4XX: {$ref: '#/components/responses/Refusal'}
    put:
      operationId: put_record
      parameters:
        - &if-match {name: If-Match, in: header, schema: {type: string}}
        - {name: If-None-Match, in: header, schema: {const: '*'}}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                data: {type: object}
                permissions: {description: 'Left out, they stay as they are.', type: object}
      responses: *one
    delete:
      operationId: delete_record
      parameters: [*if-match]
      responses: *one
components:
  securitySchemes:
    basic: {type: http, scheme: basic}
  responses:
    Refusal:
      description: It was refused.
      content:
        application/json:
          schema: {required: [code], properties: {code: {type: integer}, details: {}}}
  schemas:
    Record:
      type: object
      required: [id, last_modified]
      properties:
        id: {type: string}
        last_modified: {type: integer}
        n: {type: integer}
        deleted: {type: boolean}
