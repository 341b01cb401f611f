openapi: 3.1.0
info:
  title: SeatRace
  version: "1"
  description: |
    A ticket service: a customer holds a seat, buys it before the hold runs out, and may return it.
    `deployment.yaml` says how it is run, and `disagreements.md` settles eight points that could be
    read in two ways. Both are as binding as this file.

    ## The world

    There are 50 seats, `A1` to `A50`, and 21 accounts: the customers `c1` to `c20`, and `organizer`.
    Money is counted in whole cents. At first every customer has 10000 and the organizer 0. A ticket
    costs 2500.

    A hold made when the clock reads `t` is active while `now < t + 30000` (milliseconds), unless it
    is released or purchased first. A seat with a valid ticket is `sold`, one with an active hold is
    `held`, and any other is `free`.

    The app chooses ids and tokens. They are opaque, and case matters. From one reset to the next no
    two holds have the same id, nor do two tickets. A ticket may have a hold's id, and an id may come
    back after a reset. Only the tokens of the latest reset need to work.

    ## Modes

    The variable `MODE` is `lab` or `production`. In lab mode the clock is stored: it starts at 0 and
    only `advance_time` moves it. In production mode it is Unix time, and every path under `/__lab/`
    answers 404, whatever the method and the token.

    ## The order of checks

    1. The token: 401 `unauthorized`. A lab path takes `LAB_TOKEN` and no other; the other protected
       paths take an account's token and refuse `LAB_TOKEN`. An open path ignores the token.
    2. The role: 403 `forbidden`.
    3. The form of the request: 400 `bad_request`.
    4. The operation's own refusals, in the order that its description gives.

    A request that gets a 4xx changes nothing.

    ## Form

    Bodies are JSON, and an error is `{"error": CODE}`. A request is malformed if it does not fit its
    schema. Fields that the schema does not name are ignored, and so is a body where none is
    described. A malformed path parameter gets 400 or 404, with any body.

    A response may have more fields than its schema names. Bodies, errors and replays included, are
    compared on the named fields alone.

    These are left open, and may get any answer but a 5xx:

    - an integer spelled `1.0`, `1e3`, `007` or `+1`;
    - a query parameter that is empty or repeated, and a repeated header;
    - `Bearer` spelled in another way, and another content type;
    - an unknown route or method;
    - a body of more than 64 KiB.

    ## The audit log

    Every hold, release, purchase and refund that takes effect writes exactly one entry. Its `kind`
    is that word, its `account` the customer, and its `at_ms` the clock. `amount_cents` is 2500 for a
    purchase or a refund, and 0 otherwise.

    `seq` may have gaps, and need not start over at a reset. It rises with real time, and with the
    order of the writes to any one seat or account. After an entry has become visible, no entry with
    a lower `seq` appears.

    ## Availability

    A deployment is healthy within 60 s of a start, and answers each request within 10 s. Any request
    may get 503 `unavailable`, or no answer, before the deployment is healthy, while its database is
    down or cut off, and for 10 s afterwards. Such a request either takes effect in full within 10 s,
    or never takes effect at all.

    Whatever was acknowledged survives SIGKILL and a new start of any services, the database among
    them. That includes the clock, the tokens and the idempotency keys.

paths:
  /health:
    get:
      operationId: health
      summary: Whether the app can serve
      responses:
        "200":
          description: It can.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                properties:
                  status: {type: string, enum: [ok]}
        "503": {$ref: "#/components/responses/Unavailable"}

  /seats:
    get:
      operationId: list_seats
      summary: Every seat and its status
      responses:
        "200":
          description: "`A1` to `A50`, by number."
          content:
            application/json:
              schema:
                type: object
                required: [seats]
                properties:
                  seats:
                    type: array
                    minItems: 50
                    maxItems: 50
                    items: {$ref: "#/components/schemas/Seat"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /seats/{seat}:
    get:
      operationId: get_seat
      summary: One seat and its status
      parameters:
        - {name: seat, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
      responses:
        "200":
          description: The seat.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Seat"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/UnknownSeat"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /holds:
    post:
      operationId: hold
      summary: Hold a free seat for 30 seconds
      description: |
        For customers. Refusals, in order: 404 `unknown_seat`, 409 `seat_unavailable`.
      security: [{bearer: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [seat]
              properties:
                seat: {$ref: "#/components/schemas/Name"}
      responses:
        "201":
          description: The seat is held. `expires_at_ms` is the clock plus 30000.
          content:
            application/json:
              schema:
                type: object
                required: [hold_id, seat, expires_at_ms]
                properties:
                  hold_id: {$ref: "#/components/schemas/Name"}
                  seat: {$ref: "#/components/schemas/Name"}
                  expires_at_ms: {type: integer, minimum: 30000}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownSeat"}
        "409": {$ref: "#/components/responses/SeatUnavailable"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /holds/{hold_id}:
    delete:
      operationId: release
      summary: Give up an active hold
      description: |
        For customers. Refusals, in order: 404 `unknown_hold`, 403 `forbidden` (another customer's
        hold), 409 `hold_inactive`, 410 `hold_expired`.
      security: [{bearer: []}]
      parameters:
        - {name: hold_id, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
      responses:
        "204": {description: The seat is free again. There is no body.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownHold"}
        "409": {$ref: "#/components/responses/HoldInactive"}
        "410": {$ref: "#/components/responses/HoldExpired"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /purchases:
    post:
      operationId: purchase
      summary: Turn an active hold into a ticket
      description: |
        For customers. It sells the seat and moves 2500 from the customer to the organizer.

        The key is looked at first: if this customer has already bought with it, the same `hold_id`
        gets the first answer again and any other gets 422 `key_reused`. Then, in order: 404
        `unknown_hold`, 403 `forbidden` (another customer's hold), 409 `hold_inactive`, 410
        `hold_expired`, 402 `insufficient_funds`.
      security: [{bearer: []}]
      parameters:
        - name: Idempotency-Key
          in: header
          required: true
          schema: {$ref: "#/components/schemas/Name"}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [hold_id]
              properties:
                hold_id: {$ref: "#/components/schemas/Name"}
      responses:
        "201":
          description: The ticket.
          content:
            application/json:
              schema:
                type: object
                required: [ticket_id, seat, price_cents]
                properties:
                  ticket_id: {$ref: "#/components/schemas/Name"}
                  seat: {$ref: "#/components/schemas/Name"}
                  price_cents: {type: integer, description: Always 2500.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "402": {$ref: "#/components/responses/InsufficientFunds"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownHold"}
        "409": {$ref: "#/components/responses/HoldInactive"}
        "410": {$ref: "#/components/responses/HoldExpired"}
        "422": {$ref: "#/components/responses/KeyReused"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /tickets/{ticket_id}/refund:
    post:
      operationId: refund
      summary: Return a ticket
      description: |
        For customers. It voids the ticket, frees the seat and moves 2500 from the organizer back to
        the customer. A second refund gets the same answer and does nothing. Refusals, in order: 404
        `unknown_ticket`, 403 `forbidden` (another customer's ticket).
      security: [{bearer: []}]
      parameters:
        - {name: ticket_id, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
      responses:
        "200":
          description: The ticket is refunded.
          content:
            application/json:
              schema:
                type: object
                required: [ticket_id, refunded_cents]
                properties:
                  ticket_id: {$ref: "#/components/schemas/Name"}
                  refunded_cents: {type: integer, description: Always 2500.}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownTicket"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /tickets:
    get:
      operationId: list_tickets
      summary: The caller's own tickets
      description: For customers.
      security: [{bearer: []}]
      responses:
        "200":
          description: Valid and refunded tickets alike, in the order in which they were bought.
          content:
            application/json:
              schema:
                type: object
                required: [tickets]
                properties:
                  tickets:
                    type: array
                    items: {$ref: "#/components/schemas/Ticket"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /accounts/{account}:
    get:
      operationId: get_account
      summary: An account's balance
      description: |
        For every account. The organizer may read any balance, a customer only its own. Refusals, in
        order: 404 `unknown_account`, 403 `forbidden`.
      security: [{bearer: []}]
      parameters:
        - {name: account, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
      responses:
        "200":
          description: The balance.
          content:
            application/json:
              schema:
                type: object
                required: [account, balance_cents]
                properties:
                  account: {$ref: "#/components/schemas/Name"}
                  balance_cents: {type: integer}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/UnknownAccount"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /audit:
    get:
      operationId: get_audit
      summary: A page of the audit log
      description: For the organizer.
      security: [{bearer: []}]
      parameters:
        - name: after
          in: query
          schema: {type: integer, minimum: 0, maximum: 9007199254740991, default: 0}
        - name: limit
          in: query
          schema: {type: integer, minimum: 1, maximum: 100, default: 100}
      responses:
        "200":
          description: The first `limit` entries whose `seq` is above `after`, lowest first.
          content:
            application/json:
              schema:
                type: object
                required: [entries]
                properties:
                  entries:
                    type: array
                    maxItems: 100
                    items: {$ref: "#/components/schemas/AuditEntry"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /__lab/clock:
    get:
      operationId: get_clock
      summary: Read the lab's clock
      description: For `LAB_TOKEN`, in lab mode only.
      security: [{bearer: []}]
      responses:
        "200": {$ref: "#/components/responses/Clock"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}
    post:
      operationId: advance_time
      summary: Move the lab's clock forward
      description: For `LAB_TOKEN`, in lab mode only.
      security: [{bearer: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [ms]
              properties:
                ms: {type: integer, minimum: 0, maximum: 86400000}
      responses:
        "200": {$ref: "#/components/responses/Clock"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /__lab/reset:
    post:
      operationId: reset
      summary: Start the world over
      description: |
        For `LAB_TOKEN`, in lab mode only. Balances are as at first, the clock reads 0, and there are
        no holds, tickets, idempotency keys or audit entries. It is called only while no other
        request is in flight.
      security: [{bearer: []}]
      responses:
        "200":
          description: A token for each of the 21 accounts.
          content:
            application/json:
              schema:
                type: object
                required: [tokens]
                properties:
                  tokens:
                    type: object
                    required:
                      [c1, c2, c3, c4, c5, c6, c7, c8, c9, c10,
                       c11, c12, c13, c14, c15, c16, c17, c18, c19, c20, organizer]
                    patternProperties:
                      "^(c[1-9]|c1[0-9]|c20|organizer)$": {$ref: "#/components/schemas/Name"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "503": {$ref: "#/components/responses/Unavailable"}

components:
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
      description: A token that `reset` returned or, on a lab path, the value of `LAB_TOKEN`.

  schemas:
    Name:
      description: The form of every id, token and key, and of a seat's or an account's name.
      type: string
      minLength: 1
      maxLength: 128
      pattern: "^[A-Za-z0-9_-]+$"
    Seat:
      type: object
      required: [seat, status]
      properties:
        seat: {$ref: "#/components/schemas/Name"}
        status: {type: string, enum: [free, held, sold]}
    Ticket:
      type: object
      required: [ticket_id, seat, status]
      properties:
        ticket_id: {$ref: "#/components/schemas/Name"}
        seat: {$ref: "#/components/schemas/Name"}
        status: {type: string, enum: [valid, refunded]}
    AuditEntry:
      type: object
      required: [seq, at_ms, kind, account, seat, amount_cents]
      properties:
        seq: {type: integer, minimum: 1, maximum: 9007199254740991}
        at_ms: {type: integer, minimum: 0}
        kind: {type: string, enum: [hold, release, purchase, refund]}
        account: {$ref: "#/components/schemas/Name"}
        seat: {$ref: "#/components/schemas/Name"}
        amount_cents: {type: integer}

  responses:
    Clock:
      description: What the clock reads now.
      content:
        application/json:
          schema:
            type: object
            required: [now_ms]
            properties:
              now_ms: {type: integer, minimum: 0}
    BadRequest:
      description: The request is malformed.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [bad_request]}}}
    Unauthorized:
      description: The token is missing, or is not one that this path takes.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [unauthorized]}}}
    InsufficientFunds:
      description: The customer has less than 2500. The hold stays active.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [insufficient_funds]}}}
    Forbidden:
      description: The caller has the wrong role, or is not the owner.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [forbidden]}}}
    UnknownSeat:
      description: There is no such seat.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [unknown_seat]}}}
    UnknownHold:
      description: There is no such hold.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [unknown_hold]}}}
    UnknownTicket:
      description: There is no such ticket.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [unknown_ticket]}}}
    UnknownAccount:
      description: There is no such account.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [unknown_account]}}}
    SeatUnavailable:
      description: The seat is sold or held, even if by the caller.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [seat_unavailable]}}}
    HoldInactive:
      description: The hold was released or purchased.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [hold_inactive]}}}
    HoldExpired:
      description: The hold's time ran out.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [hold_expired]}}}
    KeyReused:
      description: This customer has bought another hold with this key.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [key_reused]}}}
    Unavailable:
      description: The app is starting, or has lost its database. See Availability.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [unavailable]}}}
