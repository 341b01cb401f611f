openapi: 3.0.3
info: {title: Billing, version: '1'}
paths:
  /health:
    get:
      operationId: health
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Error'}
  /reset:
    post:
      operationId: reset
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Error'}
  /invoices:
    post:
      operationId: create_invoice
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [amount_cents]
              properties:
                amount_cents: {type: integer, minimum: 1, maximum: 1000000}
      responses:
        '201': {$ref: '#/components/responses/Invoice'}
        default: {$ref: '#/components/responses/Error'}
  /invoices/{invoice_id}:
    parameters:
      - {name: invoice_id, in: path, required: true, schema: {type: string}}
    get:
      operationId: get_invoice
      responses:
        '200': {$ref: '#/components/responses/Invoice'}
        default: {$ref: '#/components/responses/Error'}
    delete:
      operationId: void_invoice
      description: 409 once the invoice has been authorized. Voiding it again changes nothing.
      responses:
        '200': {$ref: '#/components/responses/Invoice'}
        default: {$ref: '#/components/responses/Error'}
  /webhooks/authorized:
    post:
      operationId: payment_authorized
      description: The provider says that the customer has agreed to pay. It may say so more than once.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [invoice_id]
              properties:
                invoice_id: {type: string}
      responses:
        '200': {$ref: '#/components/responses/Done'}
        default: {$ref: '#/components/responses/Error'}
components:
  responses:
    Done:
      description: It is done, or will be.
      content:
        application/json:
          schema: {type: object}
    Invoice:
      description: The invoice.
      content:
        application/json:
          schema:
            type: object
            required: [invoice_id, amount_cents, status]
            properties:
              invoice_id: {type: string}
              amount_cents: {type: integer}
              status: {enum: [open, authorized, paid, void]}
    Error:
      description: 400, 401, 404 for an unknown invoice, 409, or 503 while the app is unavailable.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {type: string}}}
