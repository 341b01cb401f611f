openapi: 3.0.3
paths:
  /a/{id}:
    post:
      parameters: [{name: id, in: path, schema: {type: string, pattern: '^p[0-9]{3}$', minLength: 2}}]
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/A'}}}}
      responses:
        200:
          headers: {N: {required: true, schema: {type: integer, format: int32}}}
          content: {application/json: {schema: {oneOf: [{$ref: '#/components/schemas/A'}], discriminator: {propertyName: k}}}}
components:
  schemas:
    A: {required: [l], properties: {l: {type: array, minItems: 2, items: {type: string, format: date, nullable: true}}, w: {writeOnly: true}}}
