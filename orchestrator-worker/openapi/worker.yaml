openapi: 3.1.0
info:
  title: The Berth Worker
  version: "1"
  description: Leases and runs. What is forwarded to berthd shares its definitions with berthd.yaml.
security: [{ token: [] }]
paths:
  /health:
    get:
      summary: Says that the Worker is up.
      security: []
      responses:
        "200": { $ref: "#/components/responses/Health" }
  /v1/readiness:
    get:
      summary: Checks the token and lists the instance types. Starts nothing.
      responses:
        "200": { $ref: "#/components/responses/Health" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /v1/sandboxes:
    post:
      summary: Creates a lease, and answers once its container is ready.
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/NewLease" } } } }
      responses:
        "200": { $ref: "#/components/responses/Lease" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /v1/sandboxes/{id}:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      summary: The lease.
      responses:
        "200": { $ref: "#/components/responses/Lease" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
    delete:
      summary: Stops the lease and destroys its container.
      responses:
        "200": { $ref: "#/components/responses/Lease" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /v1/sandboxes/{id}/snapshots:
    parameters: [{ $ref: "#/components/parameters/id" }]
    post:
      summary: Snapshots the container's files. It keeps running.
      requestBody:
        content: { application/json: { schema: { type: object, properties: { name: { type: string, maxLength: 128 } } } } }
      responses:
        "200":
          description: The snapshot. Its id is a new lease's snapshotId.
          content: { application/json: { schema: { $ref: "#/components/schemas/Snapshot" } } }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /v1/sandboxes/{id}/exec-stream:
    parameters: [{ $ref: "#/components/parameters/id" }]
    post:
      summary: Runs a script with bash -l.
      requestBody: { $ref: "berthd.yaml#/components/requestBodies/Exec" }
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/ExecLines" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /v1/sandboxes/{id}/files:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      summary: Downloads a file.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/path"
        - $ref: "berthd.yaml#/components/parameters/user"
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/File" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
    post:
      summary: Replaces a file once all of the body has arrived, and makes its folders.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/path"
        - $ref: "berthd.yaml#/components/parameters/user"
        - $ref: "berthd.yaml#/components/parameters/mode"
        - $ref: "berthd.yaml#/components/parameters/bytes"
      requestBody: { $ref: "berthd.yaml#/components/requestBodies/File" }
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/Written" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /v1/sandboxes/{id}/list:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      summary: One page of a directory.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/path"
        - $ref: "berthd.yaml#/components/parameters/user"
        - $ref: "berthd.yaml#/components/parameters/after"
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/Listing" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /v1/sandboxes/{id}/archive:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      summary: Packs a directory or a file.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/path"
        - $ref: "berthd.yaml#/components/parameters/user"
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/Archive" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
    post:
      summary: Replaces a directory with an archive's content, or merges into it.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/path"
        - $ref: "berthd.yaml#/components/parameters/user"
        - $ref: "berthd.yaml#/components/parameters/merge"
        - $ref: "berthd.yaml#/components/parameters/bytes"
      requestBody: { $ref: "berthd.yaml#/components/requestBodies/Archive" }
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/Written" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /v1/sandboxes/{id}/terminal:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      summary: A terminal. Binary frames are its input and output; text frames are resize and exit.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/command"
        - $ref: "berthd.yaml#/components/parameters/cwd"
        - $ref: "berthd.yaml#/components/parameters/user"
        - $ref: "berthd.yaml#/components/parameters/term"
        - $ref: "berthd.yaml#/components/parameters/cols"
        - $ref: "berthd.yaml#/components/parameters/rows"
      responses:
        "101": { $ref: "berthd.yaml#/components/responses/WebSocket" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /v1/sandboxes/{id}/tunnels:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      summary: Listens on the container's loopback. Text frames name the port, then each connection.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/port"
      responses:
        "101": { $ref: "berthd.yaml#/components/responses/WebSocket" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /v1/sandboxes/{id}/tunnels/{connection}:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      summary: Carries one connection of a tunnel.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/connection"
      responses:
        "101": { $ref: "berthd.yaml#/components/responses/WebSocket" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /v1/sandboxes/{id}/harnesses:
    parameters: [{ $ref: "#/components/parameters/id" }]
    get:
      summary: The installed harnesses, with versions and what each supports.
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/Harnesses" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /runs/{runId}:
    parameters: [{ $ref: "#/components/parameters/threadId" }]
    get:
      summary: The run record.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/runId"
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/Record" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /runs/{runId}/cancel:
    parameters: [{ $ref: "#/components/parameters/threadId" }]
    post:
      summary: Stops the run, and answers once it has ended. Idempotent.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/runId"
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/Record" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /runs/{runId}/messages:
    parameters: [{ $ref: "#/components/parameters/threadId" }]
    post:
      summary: Steers the turn in progress, or queues the message.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/runId"
      requestBody: { $ref: "berthd.yaml#/components/requestBodies/Steering" }
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/Delivery" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /runs/{runId}/approvals/{approvalId}:
    parameters: [{ $ref: "#/components/parameters/threadId" }]
    post:
      summary: Answers an approval-requested event.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/runId"
        - $ref: "berthd.yaml#/components/parameters/approvalId"
      requestBody: { $ref: "berthd.yaml#/components/requestBodies/Approval" }
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/Approval" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /runs/{runId}/content/{number}:
    parameters: [{ $ref: "#/components/parameters/threadId" }]
    get:
      summary: The whole of something that was cut from an event.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/runId"
        - $ref: "berthd.yaml#/components/parameters/number"
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/Text" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /runs/{runId}/patch:
    parameters: [{ $ref: "#/components/parameters/threadId" }]
    get:
      summary: The workspace's changes. With since, it needs the container that had the run.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/runId"
        - $ref: "berthd.yaml#/components/parameters/since"
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/Patch" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /runs:
    post:
      summary: Starts a run, and answers at once. A known runId starts nothing.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewRun"
              properties: { metadata: { type: object }, choices: { $ref: "#/components/schemas/Choices" } }
      responses:
        "202":
          description: The run is stored.
          content: { application/json: { schema: { type: object, properties: { runId: { type: string } } } } }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /agent:
    post:
      summary: Starts a run from AG-UI's RunAgentInput, and streams its events.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/NewRun"
              properties: { forwardedProps: { type: object }, context: { type: array }, tools: { type: array, maxItems: 0 } }
      responses:
        "200": { description: AG-UI events., content: { text/event-stream: {} } }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /runs/{runId}/stream:
    get:
      summary: Frames of seq and chunk from a cursor, and last a status frame with the record.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/runId"
        - $ref: "#/components/parameters/threadId"
        - $ref: "berthd.yaml#/components/parameters/lastSeq"
        - { name: Last-Event-ID, in: header, description: Overrides lastSeq., schema: { type: integer } }
      responses:
        "101": { $ref: "berthd.yaml#/components/responses/WebSocket" }
        "200": { description: The frames as server-sent events., content: { text/event-stream: {} } }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /tool-exec/{runId}:
    parameters:
      - $ref: "berthd.yaml#/components/parameters/runId"
      - $ref: "#/components/parameters/threadId"
      - { name: Idempotency-Key, in: header, schema: { type: string } }
    post:
      summary: Runs a host tool for berthd, once for each key.
      security: [{ toolExecToken: [] }]
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, required: [name], properties: { name: { type: string }, args: {} } }
      responses:
        "200":
          description: The tool's result.
          content: { application/json: { schema: { type: object, properties: { result: {} } } } }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
    delete:
      summary: Aborts the call with that key.
      security: [{ toolExecToken: [] }]
      responses:
        "204": { description: It is aborted or will not begin. }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /threads/{threadId}/previews:
    parameters: [{ name: threadId, in: path, required: true, schema: { type: string } }]
    get:
      summary: The thread's previews.
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/Previews" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
    post:
      summary: Gives a port of the thread's container a URL, or returns the one that it has.
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, required: [port], properties: { port: { type: integer, minimum: 1, maximum: 65535 } } }
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/Preview" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /threads/{threadId}/previews/{port}:
    parameters:
      - { name: threadId, in: path, required: true, schema: { type: string } }
      - $ref: "berthd.yaml#/components/parameters/previewPort"
    delete:
      summary: Revokes a port's URL, and closes what is open to it. Idempotent.
      responses:
        "200": { description: It is revoked., content: { application/json: {} } }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /threads/{threadId}:
    parameters: [{ $ref: "berthd.yaml#/components/parameters/thread" }]
    get:
      summary: The thread and its newest runs.
      parameters:
        - { name: runs, in: query, schema: { type: integer, minimum: 0, maximum: 1000, default: 1000 } }
      responses:
        "200": { $ref: "#/components/responses/Thread" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
    delete:
      summary: Ends the thread's lease and deletes all that is stored for it. Idempotent.
      responses:
        "200": { description: It is gone., content: { application/json: {} } }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /threads/{threadId}/sleep:
    parameters: [{ $ref: "berthd.yaml#/components/parameters/thread" }]
    post:
      summary: Saves the thread and destroys its container.
      responses:
        "200": { $ref: "#/components/responses/Thread" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /threads/{threadId}/wake:
    parameters: [{ $ref: "berthd.yaml#/components/parameters/thread" }]
    post:
      summary: Starts the thread's container from what was saved.
      responses:
        "200": { $ref: "#/components/responses/Thread" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /threads/{threadId}/fork:
    parameters: [{ $ref: "berthd.yaml#/components/parameters/thread" }]
    post:
      summary: Copies the thread, and answers with the copy once it is awake.
      requestBody:
        content: { application/json: { schema: { type: object, properties: { threadId: { type: string } } } } }
      responses:
        "200": { $ref: "#/components/responses/Thread" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /threads/{threadId}/tokens:
    parameters: [{ $ref: "berthd.yaml#/components/parameters/thread" }]
    post:
      summary: Makes a token for this thread alone. It needs the API token.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                ttlSeconds: { type: integer, default: 3600, maximum: 86400 }
                scopes: { $ref: "#/components/schemas/Scopes" }
                caller: { type: object }
      responses:
        "200":
          description: The token.
          content:
            application/json:
              schema: { type: object, properties: { token: { type: string }, expiresAt: { $ref: "#/components/schemas/Time" } } }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /threads/{threadId}/artifacts:
    parameters: [{ $ref: "berthd.yaml#/components/parameters/thread" }]
    get:
      summary: One page of the thread's artifacts, oldest first.
      parameters:
        - $ref: "berthd.yaml#/components/parameters/after"
      responses:
        "200":
          description: The page.
          content:
            application/json:
              schema:
                type: object
                properties: { artifacts: { type: array, items: { $ref: "#/components/schemas/Artifact" } }, next: { type: string } }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /threads/{threadId}/artifacts/{artifactId}:
    parameters: [{ $ref: "berthd.yaml#/components/parameters/thread" }]
    get:
      summary: Downloads an artifact as an attachment.
      parameters:
        - { name: artifactId, in: path, required: true, schema: { type: string } }
      responses:
        "200": { $ref: "berthd.yaml#/components/responses/File" }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
  /access:
    get:
      summary: What this token opens, and what its holder may choose for a run.
      responses:
        "200":
          description: A thread token has threadId and expiresAt.
          content:
            application/json:
              schema:
                type: object
                properties:
                  threadId: { type: string }
                  scopes: { $ref: "#/components/schemas/Scopes" }
                  expiresAt: { $ref: "#/components/schemas/Time" }
                  harnesses: { type: array, items: { type: object, properties: { name: { type: string }, model: { type: string } } } }
                  settings: { type: boolean }
        default: { $ref: "berthd.yaml#/components/responses/Error" }
components:
  securitySchemes:
    token: { type: http, scheme: bearer, description: "BERTH_API_TOKEN, a thread token, or a token that the app admits." }
    toolExecToken: { type: http, scheme: bearer, description: The run's own token. }
  parameters:
    id: { name: id, in: path, required: true, schema: { $ref: "#/components/schemas/LeaseId" } }
    threadId: { name: threadId, in: query, required: true, schema: { type: string } }
  responses:
    Health:
      description: The Worker is up.
      content:
        application/json:
          schema:
            type: object
            properties:
              ok: { const: true }
              runner: { const: cloudflare }
              instanceTypes: { type: array, items: { type: string } }
    Lease:
      description: The lease.
      content: { application/json: { schema: { $ref: "#/components/schemas/Lease" } } }
    Thread:
      description: The thread.
      content: { application/json: { schema: { $ref: "#/components/schemas/Thread" } } }
  schemas:
    Scopes: { type: array, items: { enum: [terminal, files, fork] } }
    Choices:
      type: object
      properties:
        harness: { type: string }
        model: { type: string }
        systemPrompts: { type: array, items: { type: string } }
        policy: { type: object }
        env: { $ref: "berthd.yaml#/components/schemas/Texts" }
        setup: { type: array, items: { type: string } }
        instructions: { type: string }
        timeoutMs: { type: integer }
    Artifact:
      type: object
      required: [id, runId, kind, name, createdAt]
      properties:
        id: { type: string }
        runId: { type: string }
        kind: { enum: [file, patch, content] }
        name: { type: string }
        bytes: { type: integer }
        error: { type: string }
        createdAt: { type: integer }
    LeaseId: { type: string, pattern: "^[A-Za-z0-9_.:-]{1,128}$" }
    Time: { type: string, format: date-time }
    LeaseSettings:
      type: object
      properties:
        id: { $ref: "#/components/schemas/LeaseId" }
        workdir: { type: string, default: /workspace/crabbox }
        instanceType: { enum: [basic, standard-1, standard-2, standard-3, standard-4], default: standard-4 }
        image: { type: string, default: default }
        snapshotId: { type: string }
        sleeps: { type: boolean, default: false }
        ttlSeconds: { type: integer }
        idleTimeoutSeconds: { type: integer }
        labels: { $ref: "berthd.yaml#/components/schemas/Texts" }
    NewLease:
      $ref: "#/components/schemas/LeaseSettings"
      anyOf: [{ required: [id] }, { required: [leaseId] }]
      properties: { leaseId: { $ref: "#/components/schemas/LeaseId" } }
    Lease:
      $ref: "#/components/schemas/LeaseSettings"
      required: [id, state, workdir, instanceType, image, labels, createdAt, lastTouchedAt]
      properties:
        state: { enum: [running, stopped, expired] }
        createdAt: { $ref: "#/components/schemas/Time" }
        lastTouchedAt: { $ref: "#/components/schemas/Time" }
        expiresAt: { $ref: "#/components/schemas/Time" }
        expiredAt: { $ref: "#/components/schemas/Time" }
        stoppedAt: { $ref: "#/components/schemas/Time" }
        stopReason: { type: string }
    Snapshot:
      type: object
      properties:
        id: { type: string }
        size: { type: integer }
        name: { type: string }
        leaseId: { type: string }
        image: { type: string }
        instanceType: { type: string }
        workdir: { type: string }
    NewRun:
      type: object
      required: [threadId, messages]
      properties:
        threadId: { $ref: "berthd.yaml#/components/schemas/Id" }
        runId: { $ref: "berthd.yaml#/components/schemas/Id" }
        messages: { $ref: "berthd.yaml#/components/schemas/Messages" }
    Thread:
      type: object
      properties:
        threadId: { type: string }
        state: { enum: [awake, asleep] }
        leaseId: { type: string }
        workdir: { type: string }
        savedAt: { type: integer }
        lease: { $ref: "#/components/schemas/Lease" }
        runs:
          type: array
          items:
            $ref: "berthd.yaml#/components/schemas/Record"
            properties: { prompt: { type: string }, harness: { type: string }, model: { type: string } }
