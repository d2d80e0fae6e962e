openapi: 3.1.0
info:
  title: settle
  version: "1"
  license: {name: Apache-2.0, identifier: Apache-2.0}
  description: >-
    Requests are signed with AWS Signature Version 4 for the service `execute-api`, and IAM judges their method and
    path. Unknown query parameters are refused. Objects may gain fields, and enumerations values. Every route is also
    served below `/v1/accounts/{account}` in place of `/v1`, where it reaches that account's deployments alone.
servers:
  - url: "{endpoint}"
    variables:
      endpoint: {default: "https://API.execute-api.REGION.amazonaws.com", description: The stack's output `Endpoint`.}
security:
  - sigv4: []

paths:
  /v1/info:
    get:
      operationId: getInfo
      summary: The installation's version, guardrails and limits
      responses:
        "200": {description: The installation., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/deployments:
    get:
      operationId: listDeployments
      summary: List the deployments, without their specs
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/NextToken"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Deployment"}}
                  nextToken: {type: [string, "null"]}
        default: {$ref: "#/components/responses/Error"}

  /v1/deployments/{name}:
    parameters:
      - $ref: "#/components/parameters/Name"
    get:
      operationId: getDeployment
      summary: A deployment's spec, outputs and latest run
      responses:
        "200":
          description: The deployment.
          content: {application/json: {schema: {$ref: "#/components/schemas/Deployment"}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: apply
      summary: Apply a spec
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Expect"
        - $ref: "#/components/parameters/Hold"
        - $ref: "#/components/parameters/SkipBake"
        - $ref: "#/components/parameters/Var"
      requestBody:
        required: true
        description: The spec, of 2 MiB at most. `settle schema` prints its schema. Its `name` must be the path's, or absent.
        content:
          application/yaml: {schema: {type: object}}
          application/json: {schema: {$ref: "#/components/schemas/SpecOrEnvelope"}}
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: destroy
      summary: Delete what the deployment made, and put back what it changed
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Expect"
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}

  /v1/deployments/{name}/plan:
    parameters:
      - $ref: "#/components/parameters/Name"
    post:
      operationId: plan
      summary: What a run would do; changes nothing
      parameters:
        - {name: action, in: query, schema: {enum: [apply, destroy, retire, rollback, repair], default: apply}}
        - $ref: "#/components/parameters/Hold"
        - $ref: "#/components/parameters/SkipBake"
        - $ref: "#/components/parameters/To"
        - $ref: "#/components/parameters/Var"
      requestBody:
        description: The spec, when the action is `apply`.
        content:
          application/yaml: {schema: {type: object}}
          application/json: {schema: {$ref: "#/components/schemas/SpecOrEnvelope"}}
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Error"}

  /v1/deployments/{name}/can:
    parameters:
      - $ref: "#/components/parameters/Name"
    post:
      operationId: can
      summary: Whether a role of the spec may do something once it is applied; changes nothing
      parameters:
        - {name: role, in: query, required: true, description: A key under `roles`., schema: {type: string}}
        - {name: action, in: query, required: true, description: An action or a pattern., schema: {type: string}}
        - {name: resource, in: query, description: "An ARN or a pattern. Default: any one.", schema: {type: string}}
        - name: context
          in: query
          description: KEY=VALUE for a condition key of the request, or KEY alone for one that is absent.
          schema: {type: array, items: {type: string}}
        - $ref: "#/components/parameters/Var"
      requestBody:
        required: true
        description: The spec.
        content:
          application/yaml: {schema: {type: object}}
          application/json: {schema: {$ref: "#/components/schemas/SpecOrEnvelope"}}
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/deployments/{name}/drift:
    parameters:
      - $ref: "#/components/parameters/Name"
    get:
      operationId: getDrift
      summary: The steps that would bring AWS back to the spec; changes nothing
      responses:
        "200": {$ref: "#/components/responses/Plan"}
        default: {$ref: "#/components/responses/Error"}

  /v1/deployments/{name}/repair:
    parameters:
      - $ref: "#/components/parameters/Name"
    post:
      operationId: repair
      summary: Apply the committed spec again, without its bake; also for a stack's deployment
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Expect"
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}

  /v1/deployments/{name}/rollback:
    parameters:
      - $ref: "#/components/parameters/Name"
    post:
      operationId: rollback
      summary: Apply an earlier spec
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Expect"
        - $ref: "#/components/parameters/SkipBake"
        - $ref: "#/components/parameters/To"
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}

  /v1/deployments/{name}/spec:
    parameters:
      - $ref: "#/components/parameters/Name"
    get:
      operationId: getSpec
      summary: The committed spec, or that of a run, without user data
      parameters:
        - name: run
          in: query
          description: A run's id, or `previous` for the run that a rollback without `to` goes back to.
          schema: {type: string}
      responses:
        "200":
          description: The spec.
          content:
            application/json:
              schema:
                type: object
                properties:
                  run: {type: [string, "null"], description: Null for the committed spec.}
                  spec: {type: object}
        default: {$ref: "#/components/responses/Error"}

  /v1/deployments/{name}/retire:
    parameters:
      - $ref: "#/components/parameters/Name"
    post:
      operationId: retire
      summary: Delete what was replaced and kept
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - $ref: "#/components/parameters/Expect"
        - name: through
          in: query
          description: Only what `hold` has kept of the generations up to this one. The deployment need not exist.
          schema: {type: integer, minimum: 0}
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}

  /v1/deployments/{name}/release:
    parameters:
      - $ref: "#/components/parameters/Name"
    post:
      operationId: release
      summary: Forget the deployment, or some of its resources, and delete nothing
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - name: force
          in: query
          description: Release it even though a CloudFormation stack owns it.
          schema: {type: boolean, default: false}
        - name: resource
          in: query
          description: Forget only these, such as `functions.api`, and take them out of the committed spec.
          schema: {type: array, items: {type: string}}
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}

  /v1/deployments/{name}/runs:
    parameters:
      - $ref: "#/components/parameters/Name"
    get:
      operationId: listRuns
      summary: List the deployment's runs, newest first, without their steps
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/NextToken"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Run"}}
                  nextToken: {type: [string, "null"]}
        default: {$ref: "#/components/responses/Error"}

  /v1/deployments/{name}/runs/{id}:
    parameters:
      - $ref: "#/components/parameters/Name"
      - $ref: "#/components/parameters/Id"
    get:
      operationId: getRun
      summary: One run, with its steps
      responses:
        "200": {description: The run., content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/deployments/{name}/runs/{id}/cancel:
    parameters:
      - $ref: "#/components/parameters/Name"
      - $ref: "#/components/parameters/Id"
    post:
      operationId: cancel
      summary: Stop the run and roll it back; refused once it has committed
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Error"}

  /v1/deployments/{name}/runs/{id}/logs:
    parameters:
      - $ref: "#/components/parameters/Name"
      - $ref: "#/components/parameters/Id"
    get:
      operationId: getLogs
      summary: What the functions logged for the run
      parameters:
        - $ref: "#/components/parameters/NextToken"
      responses:
        "200":
          description: One page. It may be empty although more follows.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/LogLine"}}
                  nextToken: {type: [string, "null"]}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    sigv4: {type: apiKey, in: header, name: Authorization, x-amazon-apigateway-authtype: awsSigv4}

  parameters:
    Name: {name: name, in: path, required: true, schema: {type: string, pattern: "^[A-Za-z0-9_-]{1,40}$"}}
    Id: {name: id, in: path, required: true, schema: {type: string}}
    Limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 50}}
    NextToken: {name: nextToken, in: query, description: From the previous page., schema: {type: string}}
    Expect: {name: expect, in: query, description: The digest of the only plan to accept., schema: {type: string}}
    Hold:
      name: hold
      in: query
      description: "Keep all that leaves the spec until its generation is retired. Default: as it was last set."
      schema: {type: boolean}
    SkipBake: {name: skipBake, in: query, description: Go without `options.bake`., schema: {type: boolean, default: false}}
    To:
      name: to
      in: query
      description: "The run whose spec a rollback applies. Default: the last with another spec than the committed one."
      schema: {type: string}
    Var:
      name: var
      in: query
      description: KEY=VALUE, in place of the spec's own value of that variable.
      schema: {type: array, items: {type: string}}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: For seven days, the same request gets the same run, and another request with this key a conflict.
      schema: {type: string}

  responses:
    Accepted:
      description: The run, which goes on after this answer.
      headers:
        Location: {description: The run's path., schema: {type: string}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}
    Plan:
      description: The plan.
      content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}
    Error:
      description: |
        | Status | Meaning |
        |---|---|
        | 400 | the spec, a name or a parameter is invalid |
        | 403 | a guardrail, or AWS, denies it |
        | 404, 405 | no such route, deployment or run; or not with this method |
        | 409 | a conflict or a quota |
        | 413 | the spec is too large |
        | 423 | the installation is paused |
        | 500 | a fault in settle or its installation |
        | 503 | the same request may work after `Retry-After` |

        API Gateway itself answers with `{"message": ...}`: 403 when IAM refuses the caller, and 429 above `ApiRateLimit`.
      content:
        application/json:
          schema: {type: object, properties: {error: {$ref: "#/components/schemas/Fault"}}}

  schemas:
    SpecOrEnvelope:
      anyOf:
        - {type: object, description: The spec.}
        - type: object
          description: The spec with its variables and files, of 4 MiB at most.
          required: [spec]
          properties:
            spec: {type: [object, string]}
            vars: {type: object, description: Each a text or a list of texts. The query's `var` outranks them.}
            files: {type: object, additionalProperties: {type: string}, description: By the paths that the spec has.}
    LogLine:
      type: object
      properties:
        time: {type: string, format: date-time}
        level: {type: string}
        function: {type: [string, "null"]}
        message: {type: string}
        fields: {type: object}
    Deployment:
      type: object
      properties:
        name: {type: string}
        account: {type: string}
        region: {type: string}
        spec: {type: [object, "null"], description: "As last committed, without user data."}
        outputs: {$ref: "#/components/schemas/Outputs"}
        retiring: {type: array, items: {type: string}, description: Replaced resources that are still in place.}
        kept:
          type: array
          description: Those of them that are kept on purpose.
          items:
            type: object
            properties:
              resource: {type: string}
              id: {type: string}
              generation: {type: [integer, "null"], description: "Its last generation, while `hold` keeps it."}
              until: {type: [string, "null"], format: date-time, description: When it is retired by itself.}
              lastUsed: {type: [string, "null"], format: date-time, description: The use that put that off.}
        hold: {type: boolean}
        generation: {type: integer, description: How many commits have kept something under `hold`.}
        stackId: {type: [string, "null"], description: The CloudFormation stack that owns it.}
        latestRun: {oneOf: [{$ref: "#/components/schemas/Run"}, {type: "null"}]}
        lastDriftCheck:
          description: The last automatic check. Lists leave it out.
          oneOf: [{$ref: "#/components/schemas/DriftCheck"}, {type: "null"}]
    DriftCheck:
      type: object
      properties:
        at: {type: string, format: date-time}
        result: {enum: [clean, drifted, failed]}
        error: {oneOf: [{$ref: "#/components/schemas/Fault"}, {type: "null"}]}
    Run:
      type: object
      properties:
        id: {type: string}
        deployment: {type: string}
        account: {type: string}
        region: {type: string}
        action: {enum: [apply, destroy, retire, release, sweep]}
        status: {enum: [queued, running, rolling_back, succeeded, failed, cancelled, stuck, superseded]}
        phase: {enum: [queued, plan, make, retire, rollBack, over]}
        door: {enum: [api, eventbridge, cloudformation, drift, reaper]}
        requestedBy: {type: string}
        idempotencyKey: {type: [string, "null"]}
        requestedAt: {type: string, format: date-time}
        startedAt: {type: [string, "null"], format: date-time}
        endedAt: {type: [string, "null"], format: date-time}
        error: {oneOf: [{$ref: "#/components/schemas/Fault"}, {type: "null"}]}
        warnings: {type: array, items: {$ref: "#/components/schemas/Warning"}}
        steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
        outputs: {$ref: "#/components/schemas/Outputs"}
    Step:
      type: object
      properties:
        resource: {type: string, examples: [roles.app]}
        action: {$ref: "#/components/schemas/Change"}
        summary: {type: string}
        status: {enum: [pending, running, waiting, done, failed, skipped, undoing, undone, stuck]}
        attempts: {type: integer}
        startedAt: {type: [string, "null"], format: date-time}
        endedAt: {type: [string, "null"], format: date-time}
        waitingFor: {type: [string, "null"]}
        waitingSince: {type: [string, "null"], format: date-time}
    Plan:
      type: object
      properties:
        digest: {type: string, description: For `expect`.}
        account: {type: string}
        region: {type: string}
        access: {type: array, items: {$ref: "#/components/schemas/AccessChange"}, description: Empty in a drift report.}
        warnings: {type: array, items: {$ref: "#/components/schemas/Warning"}}
        steps: {type: array, items: {$ref: "#/components/schemas/PlannedStep"}}
        keepsReplaced: {type: boolean, description: Whether it takes something out of service and keeps it.}
        outputs: {$ref: "#/components/schemas/Outputs", description: "After an apply, without the instances that it launches."}
    AccessChange:
      type: object
      properties:
        resource: {type: string, examples: [roles.app]}
        gains: {$ref: "#/components/schemas/Permissions"}
        loses: {$ref: "#/components/schemas/Permissions"}
        blocked: {$ref: "#/components/schemas/Permissions", description: Newly allowed, and stopped by the boundary.}
        newlyTrusted: {$ref: "#/components/schemas/Principals"}
        noLongerTrusted: {$ref: "#/components/schemas/Principals"}
        inapplicable: {type: integer, description: Actions that change only for resources of the wrong type.}
        omitted: {type: integer, description: Entries that had no room.}
        notCompared: {type: string, description: "Why the lists are not whole. An empty list then proves nothing."}
    Permissions:
      type: array
      items:
        type: object
        properties:
          action: {type: string}
          resource: {type: string}
          level: {enum: [list, read, tagging, unknown, write, permissions]}
          exceptActions: {type: array, items: {type: string}}
          exceptResources: {type: array, items: {type: string}}
          condition: {type: string, description: Present if it holds only for some requests.}
    Principals:
      type: array
      items: {type: object, properties: {principal: {type: string}, condition: {type: string}}}
    Answer:
      type: object
      properties:
        decision: {enum: [allowed, denied, depends]}
        because: {type: array, items: {type: string}}
    PlannedStep:
      type: object
      properties:
        resource: {type: string}
        action: {$ref: "#/components/schemas/Change"}
        summary: {type: string}
        before: {type: [object, "null"]}
        after: {type: [object, "null"]}
        reason: {type: string}
    Change:
      enum: [create, replace, adopt, update, attach, detach, delete, terminate, forget, check, wait]
    Outputs:
      type: object
      properties:
        roles: {type: object, additionalProperties: {$ref: "#/components/schemas/Named"}}
        policies: {type: object, additionalProperties: {$ref: "#/components/schemas/Named"}}
        instanceProfiles: {type: object, additionalProperties: {$ref: "#/components/schemas/Named"}}
        instances:
          type: object
          additionalProperties:
            type: object
            properties:
              ids: {type: array, items: {type: string}}
              privateIps: {type: array, items: {type: string}}
    Named:
      type: object
      properties: {name: {type: string}, arn: {type: string}}
    Warning:
      type: object
      description: One with a `code` is a finding.
      properties:
        resource: {type: string}
        message: {type: string}
        code: {type: string, examples: [unknown-action]}
        hint: {type: string}
        path: {type: string, examples: ["policies.read.document.Statement[0].Action[1]"]}
        place: {$ref: "#/components/schemas/Place"}
        file: {type: string, description: The included file that `place` is in.}
    Place:
      type: object
      description: In the spec's text. A spec that came as an object has none.
      properties: {line: {type: integer}, column: {type: integer}, offset: {type: integer}, length: {type: integer}}
    Fault:
      type: object
      properties:
        kind: {enum: [invalid, denied, credentials, quota, capacity, conflict, deadline, cancelled, internal, alarm]}
        message: {type: string}
        resource: {type: [string, "null"]}
        hint: {type: [string, "null"]}
        awsCode: {type: [string, "null"]}
        awsRequestId: {type: [string, "null"]}
        remaining: {type: array, items: {type: string}, description: What a stuck run left.}
        refused: {type: boolean, description: "Present if the run's plan was refused, so that it changed nothing."}
        progress:
          type: object
          description: With a 503 for a plan or for drift that has more to read. The same request goes on from here.
          properties: {reads: {type: integer}, remaining: {type: integer, description: At least so many.}}
        problems:
          type: array
          description: Everything that is wrong with a refused spec.
          items:
            type: object
            properties:
              path: {type: string, examples: ["roles.app.policies[2]"]}
              message: {type: string}
              hint: {type: string}
              place: {$ref: "#/components/schemas/Place"}
              file: {type: string, description: The included file that `place` is in.}
