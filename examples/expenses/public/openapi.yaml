openapi: 3.1.0
info:
  title: Expenses
  summary: Groups that share costs.
  version: 1.0.0
paths:
  /users:
    post:
      tags:
      - users
      summary: Sign Up
      operationId: sign_up
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UserCreate'
        required: true
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Account'
        '409':
          description: The request conflicts with the present state.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request does not fit this description.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
  /sessions:
    post:
      tags:
      - users
      summary: Log In
      operationId: log_in
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Credentials'
        required: true
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Account'
        '401':
          description: The credentials are missing or wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request does not fit this description.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
  /groups:
    get:
      tags:
      - groups
      summary: List Groups
      operationId: list_groups
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GroupList'
        '401':
          description: The credentials are missing or wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - bearer: []
    post:
      tags:
      - groups
      summary: Create Group
      operationId: create_group
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GroupCreate'
        required: true
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GroupOut'
        '401':
          description: The credentials are missing or wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request does not fit this description.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
      security:
      - bearer: []
  /groups/{group_id}/members:
    post:
      tags:
      - groups
      summary: Add Member
      operationId: add_member
      security:
      - bearer: []
      parameters:
      - name: group_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Group Id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/MemberCreate'
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MemberOut'
        '400':
          description: The request is well formed, but a value in it cannot be used.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '401':
          description: The credentials are missing or wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: The caller's role does not allow this.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: It does not exist, or the caller is not in its group.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: The request conflicts with the present state.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request does not fit this description.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
    get:
      tags:
      - groups
      summary: List Members
      operationId: list_members
      security:
      - bearer: []
      parameters:
      - name: group_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Group Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MemberList'
        '401':
          description: The credentials are missing or wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: It does not exist, or the caller is not in its group.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request does not fit this description.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
  /groups/{group_id}/members/{member_id}:
    patch:
      tags:
      - groups
      summary: Change Role
      operationId: change_role
      security:
      - bearer: []
      parameters:
      - name: group_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Group Id
      - name: member_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Member Id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RoleChange'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MemberOut'
        '401':
          description: The credentials are missing or wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: The caller's role does not allow this.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: It does not exist, or the caller is not in its group.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: The request conflicts with the present state.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request does not fit this description.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
    delete:
      tags:
      - groups
      summary: Remove Member
      operationId: remove_member
      security:
      - bearer: []
      parameters:
      - name: group_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Group Id
      - name: member_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Member Id
      responses:
        '204':
          description: Successful Response
        '401':
          description: The credentials are missing or wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: The caller's role does not allow this.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: It does not exist, or the caller is not in its group.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: The request conflicts with the present state.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request does not fit this description.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
  /groups/{group_id}/expenses:
    post:
      tags:
      - expenses
      summary: Create Expense
      operationId: create_expense
      security:
      - bearer: []
      parameters:
      - name: group_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Group Id
      - name: Idempotency-Key
        in: header
        required: false
        schema:
          anyOf:
          - type: string
            minLength: 1
            maxLength: 64
            pattern: ^[A-Za-z0-9_-]+$
          - type: 'null'
          title: Idempotency-Key
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ExpenseCreate'
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ExpenseOut'
        '400':
          description: The request is well formed, but a value in it cannot be used.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '401':
          description: The credentials are missing or wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: It does not exist, or the caller is not in its group.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '409':
          description: The request conflicts with the present state.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request does not fit this description.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
    get:
      tags:
      - expenses
      summary: List Expenses
      operationId: list_expenses
      security:
      - bearer: []
      parameters:
      - name: group_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Group Id
      - name: q
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            minLength: 1
            maxLength: 200
            pattern: ^[^\x00]*$
          - type: 'null'
          title: Q
      - name: category
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - food
            - lodging
            - transport
            - other
            type: string
          - type: 'null'
          title: Category
      - name: payer_id
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 2147483647
            minimum: 1
          - type: 'null'
          title: Payer Id
      - name: participant_id
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 2147483647
            minimum: 1
          - type: 'null'
          title: Participant Id
      - name: since
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Since
      - name: until
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            format: date
          - type: 'null'
          title: Until
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 20
          title: Limit
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
            minLength: 1
            maxLength: 100
          - type: 'null'
          title: Cursor
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ExpensePage'
        '400':
          description: The request is well formed, but a value in it cannot be used.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '401':
          description: The credentials are missing or wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: It does not exist, or the caller is not in its group.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request does not fit this description.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
  /groups/{group_id}/expenses/{expense_id}:
    get:
      tags:
      - expenses
      summary: Get Expense
      operationId: get_expense
      security:
      - bearer: []
      parameters:
      - name: group_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Group Id
      - name: expense_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Expense Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ExpenseOut'
        '401':
          description: The credentials are missing or wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: It does not exist, or the caller is not in its group.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request does not fit this description.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
    patch:
      tags:
      - expenses
      summary: Update Expense
      operationId: update_expense
      security:
      - bearer: []
      parameters:
      - name: group_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Group Id
      - name: expense_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Expense Id
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ExpenseUpdate'
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ExpenseOut'
        '400':
          description: The request is well formed, but a value in it cannot be used.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '401':
          description: The credentials are missing or wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: The caller's role does not allow this.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: It does not exist, or the caller is not in its group.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request does not fit this description.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
    delete:
      tags:
      - expenses
      summary: Delete Expense
      operationId: delete_expense
      security:
      - bearer: []
      parameters:
      - name: group_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Group Id
      - name: expense_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Expense Id
      responses:
        '204':
          description: Successful Response
        '401':
          description: The credentials are missing or wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '403':
          description: The caller's role does not allow this.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: It does not exist, or the caller is not in its group.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request does not fit this description.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
  /groups/{group_id}/balances:
    get:
      tags:
      - balances
      summary: Get Balances
      operationId: get_balances
      security:
      - bearer: []
      parameters:
      - name: group_id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Group Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BalanceReport'
        '401':
          description: The credentials are missing or wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '404':
          description: It does not exist, or the caller is not in its group.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '422':
          description: The request does not fit this description.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
        '503':
          description: The database cannot be reached.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problem'
components:
  schemas:
    Account:
      properties:
        id:
          type: string
          format: uuid
          title: Id
        email:
          type: string
          title: Email
        name:
          type: string
          title: Name
        token:
          type: string
          title: Token
      type: object
      required:
      - id
      - email
      - name
      - token
      title: Account
    Balance:
      properties:
        member_id:
          type: integer
          title: Member Id
        paid_cents:
          type: integer
          title: Paid Cents
        owed_cents:
          type: integer
          title: Owed Cents
        balance_cents:
          type: integer
          title: Balance Cents
      type: object
      required:
      - member_id
      - paid_cents
      - owed_cents
      - balance_cents
      title: Balance
    BalanceReport:
      properties:
        currency:
          type: string
          enum:
          - EUR
          - GBP
          - USD
          title: Currency
        total_cents:
          type: integer
          title: Total Cents
        balances:
          items:
            $ref: '#/components/schemas/Balance'
          type: array
          title: Balances
      type: object
      required:
      - currency
      - total_cents
      - balances
      title: BalanceReport
    Credentials:
      properties:
        email:
          type: string
          maxLength: 254
          pattern: ^[A-Za-z0-9._+-]+@[A-Za-z0-9.-]+$
          title: Email
        password:
          type: string
          maxLength: 128
          minLength: 8
          pattern: ^[^\x00]*$
          title: Password
      type: object
      required:
      - email
      - password
      title: Credentials
    ExpenseCreate:
      properties:
        description:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^[^\x00]*$
          title: Description
        amount_cents:
          type: integer
          maximum: 10000000000.0
          minimum: 1.0
          title: Amount Cents
        spent_on:
          type: string
          format: date
          title: Spent On
        payer_id:
          type: integer
          maximum: 2147483647.0
          minimum: 1.0
          title: Payer Id
        shares:
          items:
            $ref: '#/components/schemas/ShareIn'
          type: array
          maxItems: 20
          minItems: 1
          title: Shares
        category:
          anyOf:
          - type: string
            enum:
            - food
            - lodging
            - transport
            - other
          - type: 'null'
          title: Category
        note:
          anyOf:
          - type: string
            maxLength: 500
            pattern: ^[^\x00]*$
          - type: 'null'
          title: Note
      type: object
      required:
      - description
      - amount_cents
      - spent_on
      - payer_id
      - shares
      title: ExpenseCreate
    ExpenseOut:
      properties:
        id:
          type: integer
          title: Id
        group_id:
          type: integer
          title: Group Id
        description:
          type: string
          title: Description
        amount_cents:
          type: integer
          title: Amount Cents
        spent_on:
          type: string
          format: date
          title: Spent On
        payer_id:
          type: integer
          title: Payer Id
        shares:
          items:
            $ref: '#/components/schemas/ShareOut'
          type: array
          title: Shares
        category:
          anyOf:
          - type: string
            enum:
            - food
            - lodging
            - transport
            - other
          - type: 'null'
          title: Category
        note:
          anyOf:
          - type: string
          - type: 'null'
          title: Note
        created_by:
          type: integer
          title: Created By
          description: The id of the member who recorded it.
        created_at:
          type: string
          format: date-time
          title: Created At
      type: object
      required:
      - id
      - group_id
      - description
      - amount_cents
      - spent_on
      - payer_id
      - shares
      - category
      - note
      - created_by
      - created_at
      title: ExpenseOut
    ExpensePage:
      properties:
        items:
          items:
            $ref: '#/components/schemas/ExpenseOut'
          type: array
          title: Items
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
      type: object
      required:
      - items
      - next_cursor
      title: ExpensePage
    ExpenseUpdate:
      properties:
        description:
          type: string
          maxLength: 200
          minLength: 1
          pattern: ^[^\x00]*$
          title: Description
        amount_cents:
          type: integer
          maximum: 10000000000.0
          minimum: 1.0
          title: Amount Cents
        spent_on:
          type: string
          format: date
          title: Spent On
        payer_id:
          type: integer
          maximum: 2147483647.0
          minimum: 1.0
          title: Payer Id
        shares:
          items:
            $ref: '#/components/schemas/ShareIn'
          type: array
          maxItems: 20
          minItems: 1
          title: Shares
        category:
          anyOf:
          - type: string
            enum:
            - food
            - lodging
            - transport
            - other
          - type: 'null'
          title: Category
        note:
          anyOf:
          - type: string
            maxLength: 500
            pattern: ^[^\x00]*$
          - type: 'null'
          title: Note
      type: object
      title: ExpenseUpdate
      description: A field that is left out stays as it is. Null clears `category` or `note`.
    GroupCreate:
      properties:
        name:
          type: string
          maxLength: 80
          minLength: 1
          pattern: ^[^\x00]*$
          title: Name
        currency:
          type: string
          enum:
          - EUR
          - GBP
          - USD
          title: Currency
          default: EUR
      type: object
      required:
      - name
      title: GroupCreate
    GroupList:
      properties:
        items:
          items:
            $ref: '#/components/schemas/GroupOut'
          type: array
          title: Items
      type: object
      required:
      - items
      title: GroupList
    GroupOut:
      properties:
        id:
          type: integer
          title: Id
        name:
          type: string
          title: Name
        currency:
          type: string
          enum:
          - EUR
          - GBP
          - USD
          title: Currency
        member_id:
          type: integer
          title: Member Id
          description: The caller's member id in this group.
        role:
          type: string
          enum:
          - owner
          - admin
          - member
          title: Role
          description: The caller's role in this group.
      type: object
      required:
      - id
      - name
      - currency
      - member_id
      - role
      title: GroupOut
    MemberCreate:
      properties:
        user_id:
          type: string
          format: uuid
          title: User Id
        role:
          type: string
          enum:
          - owner
          - admin
          - member
          title: Role
          default: member
      type: object
      required:
      - user_id
      title: MemberCreate
    MemberList:
      properties:
        items:
          items:
            $ref: '#/components/schemas/MemberOut'
          type: array
          title: Items
      type: object
      required:
      - items
      title: MemberList
    MemberOut:
      properties:
        id:
          type: integer
          title: Id
        user_id:
          type: string
          format: uuid
          title: User Id
        name:
          type: string
          title: Name
        role:
          type: string
          enum:
          - owner
          - admin
          - member
          title: Role
      type: object
      required:
      - id
      - user_id
      - name
      - role
      title: MemberOut
    Problem:
      properties:
        error:
          type: string
          title: Error
        message:
          type: string
          title: Message
      type: object
      required:
      - error
      - message
      title: Problem
    RoleChange:
      properties:
        role:
          type: string
          enum:
          - owner
          - admin
          - member
          title: Role
      type: object
      required:
      - role
      title: RoleChange
    ShareIn:
      properties:
        member_id:
          type: integer
          maximum: 2147483647.0
          minimum: 1.0
          title: Member Id
        weight:
          type: integer
          maximum: 1000.0
          minimum: 1.0
          title: Weight
      type: object
      required:
      - member_id
      - weight
      title: ShareIn
    ShareOut:
      properties:
        member_id:
          type: integer
          title: Member Id
        weight:
          type: integer
          title: Weight
        amount_cents:
          type: integer
          title: Amount Cents
      type: object
      required:
      - member_id
      - weight
      - amount_cents
      title: ShareOut
    UserCreate:
      properties:
        email:
          type: string
          maxLength: 254
          pattern: ^[A-Za-z0-9._+-]+@[A-Za-z0-9.-]+$
          title: Email
        password:
          type: string
          maxLength: 128
          minLength: 8
          pattern: ^[^\x00]*$
          title: Password
        name:
          type: string
          maxLength: 80
          minLength: 1
          pattern: ^[^\x00]*$
          title: Name
      type: object
      required:
      - email
      - password
      - name
      title: UserCreate
  securitySchemes:
    bearer:
      type: http
      scheme: bearer
