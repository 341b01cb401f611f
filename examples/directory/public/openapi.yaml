openapi: 3.0.3
info:
  title: Directory
  version: "1"
  description: |
    Users in organisations, each with an e-mail address and a team. No two users of one organisation
    have the same address. `disagreements.md` is as binding as this file.

    There is no login. Every well-formed organisation exists, starts empty, and shares nothing with
    any other.

    Bodies are JSON, and an error is `{"error": CODE}`. The form of a request is checked first: one
    that does not fit its schema gets 400 `bad_request`. A malformed path parameter gets 400 or 404.
    Unknown fields are ignored; a known field that is `null` is malformed. A request that is refused
    changes nothing.

    Concurrent requests act as if they ran one at a time. Whatever was acknowledged survives SIGKILL
    and a new start.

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

  /orgs/{org}/users:
    post:
      operationId: create_user
      summary: Add a user
      parameters:
        - $ref: "#/components/parameters/Org"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [email, team]
              properties:
                email: {$ref: "#/components/schemas/Email"}
                team: {$ref: "#/components/schemas/Team"}
      responses:
        "201": {$ref: "#/components/responses/User"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "409": {$ref: "#/components/responses/EmailTaken"}
    get:
      operationId: list_users
      summary: The users of an organisation, or of one of its teams
      parameters:
        - $ref: "#/components/parameters/Org"
        - {name: team, in: query, schema: {$ref: "#/components/schemas/Team"}}
      responses:
        "200":
          description: The users, in any order.
          content:
            application/json:
              schema:
                type: object
                required: [users]
                properties:
                  users:
                    type: array
                    items: {$ref: "#/components/schemas/User"}
        "400": {$ref: "#/components/responses/BadRequest"}

  /orgs/{org}/users/{user_id}:
    get:
      operationId: get_user
      summary: One user
      parameters:
        - $ref: "#/components/parameters/Org"
        - $ref: "#/components/parameters/UserId"
      responses:
        "200": {$ref: "#/components/responses/User"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/UnknownUser"}
    patch:
      operationId: update_user
      summary: Change a user's address, team or both
      description: |
        A field that is left out keeps its value, and a user may be given the address that it already
        has. Refusals, in order: 404 `unknown_user`, 409 `email_taken`.
      parameters:
        - $ref: "#/components/parameters/Org"
        - $ref: "#/components/parameters/UserId"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                email: {$ref: "#/components/schemas/Email"}
                team: {$ref: "#/components/schemas/Team"}
      responses:
        "200": {$ref: "#/components/responses/User"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/UnknownUser"}
        "409": {$ref: "#/components/responses/EmailTaken"}
    delete:
      operationId: delete_user
      summary: Remove a user
      parameters:
        - $ref: "#/components/parameters/Org"
        - $ref: "#/components/parameters/UserId"
      responses:
        "204": {description: "The user is gone, and its address is free. There is no body."}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/UnknownUser"}

  /orgs/{org}/teams/{team}:
    patch:
      operationId: update_team
      summary: Change every user of a team
      description: |
        It changes all of the team's members or none. With `email`, it gets 409 `email_taken` if the
        team has several members, or if it has one and another user has that address.
      parameters:
        - $ref: "#/components/parameters/Org"
        - {name: team, in: path, required: true, schema: {$ref: "#/components/schemas/Team"}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                email: {$ref: "#/components/schemas/Email"}
                new_team: {$ref: "#/components/schemas/Team"}
      responses:
        "200":
          description: "`updated` is the number of members that the team had, which may be 0."
          content:
            application/json:
              schema:
                type: object
                required: [updated]
                properties:
                  updated: {type: integer, minimum: 0}
        "400": {$ref: "#/components/responses/BadRequest"}
        "409": {$ref: "#/components/responses/EmailTaken"}

components:
  parameters:
    Org:
      name: org
      in: path
      required: true
      schema: {type: string, minLength: 1, maxLength: 64, pattern: "^[a-z0-9-]+$"}
    UserId:
      name: user_id
      in: path
      required: true
      schema: {$ref: "#/components/schemas/Id"}

  schemas:
    Id:
      description: The app chooses it, and never uses it twice in one organisation.
      type: integer
      minimum: 1
      maximum: 9007199254740991
    Email:
      description: Stored and returned in lower case. Unique in its organisation, whatever its case.
      type: string
      minLength: 3
      maxLength: 64
      pattern: "^[A-Za-z0-9._-]+@[A-Za-z0-9.-]+$"
    Team:
      type: string
      minLength: 1
      maxLength: 32
      pattern: "^[a-z]+$"
    User:
      type: object
      required: [id, email, team]
      properties:
        id: {$ref: "#/components/schemas/Id"}
        email: {$ref: "#/components/schemas/Email"}
        team: {$ref: "#/components/schemas/Team"}

  responses:
    User:
      description: The user as it is now.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/User"}
    BadRequest:
      description: The request is malformed.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [bad_request]}}}
    UnknownUser:
      description: This organisation has no such user.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [unknown_user]}}}
    EmailTaken:
      description: Two users would have the same address.
      content:
        application/json:
          schema: {type: object, required: [error], properties: {error: {enum: [email_taken]}}}
