# Made by make generate, from the routes and their Go types.
openapi: 3.1.0
info:
  title: failoverd
  version: "1"
  description: |
    The routes that people and their programs call on any server. docs/api.md has the limits and the event stream.
    A later release may add keys to a reply, and values to those that a string's examples list.
    A key that a request's schema lacks is refused.
servers:
  - url: https://{address}
    variables:
      address: {default: "127.0.0.1:7400", description: The address of any server.}
paths:
  /livez:
    get:
      operationId: checkLiveness
      summary: Whether the process answers
      description: Also on the health address, in plain HTTP and with no certificate.
      security: []
      responses:
        "200":
          description: It passes.
          content:
            text/plain:
              schema:
                type: string
        "503":
          description: It does not, and the text says why.
          content:
            text/plain:
              schema:
                type: string
  /metrics:
    get:
      operationId: getMetrics
      summary: The metrics
      description: "Roles: viewer, operator, admin. Also on the health address, in plain HTTP, to callers with a private address."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      responses:
        "200":
          description: Prometheus's text format.
          content:
            text/plain:
              schema:
                type: string
        "403":
          $ref: "#/components/responses/forbidden"
        "503":
          $ref: "#/components/responses/unavailable"
  /readyz:
    get:
      operationId: checkReadiness
      summary: Whether it has a leader's current state
      description: Also on the health address, in plain HTTP and with no certificate.
      security: []
      responses:
        "200":
          description: It passes.
          content:
            text/plain:
              schema:
                type: string
        "503":
          description: It does not, and the text says why.
          content:
            text/plain:
              schema:
                type: string
  /route/{service}/{place}:
    get:
      operationId: checkRoute
      summary: Whether a region or node is the active one
      description: Also on the health address, in plain HTTP and with no certificate.
      security: []
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
        - name: place
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: It passes.
          content:
            text/plain:
              schema:
                type: string
        "503":
          description: It does not, and the text says why.
          content:
            text/plain:
              schema:
                type: string
  /startupz:
    get:
      operationId: checkStartup
      summary: Whether it has read its state
      description: Also on the health address, in plain HTTP and with no certificate.
      security: []
      responses:
        "200":
          description: It passes.
          content:
            text/plain:
              schema:
                type: string
        "503":
          description: It does not, and the text says why.
          content:
            text/plain:
              schema:
                type: string
  /v1/credentials:
    get:
      operationId: listCredentials
      summary: The operators and viewers
      description: "Roles: admin."
      security: [{certificate: [admin]}]
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: [array, "null"]
                items:
                  $ref: "#/components/schemas/Credential"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
    post:
      operationId: recordCredential
      summary: Record a certificate that the admin has signed
      description: "Roles: admin."
      security: [{certificate: [admin]}]
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CredentialRequest"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Credential"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/credentials/{name}/revoke:
    post:
      operationId: revokeCredential
      summary: Revoke a person's credentials
      description: "Roles: admin."
      security: [{certificate: [admin]}]
      parameters:
        - name: name
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Credential"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/drills:
    get:
      operationId: listDrills
      summary: Every drill and its last result
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: [array, "null"]
                items:
                  $ref: "#/components/schemas/DrillStatus"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/drills/{drill}/runs:
    post:
      operationId: startDrill
      summary: Start a drill
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: drill
          in: path
          required: true
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/DrillRequest"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Run"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/events:
    get:
      operationId: listEvents
      summary: The history, oldest first
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: query
          description: Only this service.
          schema: {type: string}
        - name: after
          in: query
          description: Only events whose seq is higher.
          schema: {type: integer, minimum: 0}
        - name: search
          in: query
          description: Only events that have all of these words. With `run 3`, only those of that run.
          schema: {type: string}
        - name: limit
          in: query
          description: Only the newest so many. 0 is all.
          schema: {type: integer, minimum: 0}
        - name: wait
          in: query
          description: With no event to return, hold the request until there is one, for at most 2s.
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: [array, "null"]
                items:
                  $ref: "#/components/schemas/Event"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/jobs:
    get:
      operationId: listJobs
      summary: The latest backups and restore tests, newest first
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: query
          description: Only this service.
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: [array, "null"]
                items:
                  $ref: "#/components/schemas/Job"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/jobs/{id}:
    get:
      operationId: getJob
      summary: A backup or a restore test
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: id
          in: path
          required: true
          schema: {type: integer}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Job"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/jobs/{id}/cancel:
    post:
      operationId: cancelJob
      summary: Stop a backup or a restore test
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: id
          in: path
          required: true
          schema: {type: integer}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Job"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/logs/{member}:
    get:
      operationId: getLogs
      summary: The end of this server's or an agent's logs, with no secret or row
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: member
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Logs"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/notifications/{channel}/test:
    post:
      operationId: testChannel
      summary: Send a notification now
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: channel
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Empty"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/overview:
    get:
      operationId: getOverview
      summary: The status, what each server sees, and what the loss of each region would do
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Overview"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/pause:
    post:
      operationId: pause
      summary: Pause or resume automation
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/PauseRequest"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Empty"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/ping:
    get:
      operationId: ping
      summary: Whether this server is in a cluster and current
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Ping"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/readiness:
    get:
      operationId: assessReadiness
      summary: Check now whether a failover would work
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: query
          description: Only this service.
          schema: {type: string}
        - name: record
          in: query
          description: With false, a changed outcome makes no event and no notification.
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: [array, "null"]
                items:
                  $ref: "#/components/schemas/Readiness"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/regions/{region}/evacuate:
    post:
      operationId: evacuate
      summary: Move every service out of a region
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: region
          in: path
          required: true
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/EvacuateRequest"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Run"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/report:
    get:
      operationId: getReport
      summary: Availability, moves, drills and restore tests of a period
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: query
          description: Only this service.
          schema: {type: string}
        - name: from
          in: query
          description: By default 30 days before the end.
          schema: {type: string, format: date-time}
        - name: to
          in: query
          description: By default now.
          schema: {type: string, format: date-time}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Evidence"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/runbooks:
    get:
      operationId: listRunbooks
      summary: Every runbook and its versions
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: [array, "null"]
                items:
                  $ref: "#/components/schemas/RunbookInfo"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/runs:
    get:
      operationId: listRuns
      summary: The latest runs, newest first
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: query
          description: Only this service.
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: [array, "null"]
                items:
                  $ref: "#/components/schemas/Run"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/runs/{id}:
    get:
      operationId: getRun
      summary: A run and its steps
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: id
          in: path
          required: true
          schema: {type: integer}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Run"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/runs/{id}/abort:
    post:
      operationId: abortRun
      summary: Give a run up
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: id
          in: path
          required: true
          schema: {type: integer}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Decision"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Run"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/runs/{id}/approve:
    post:
      operationId: approveRun
      summary: Let a run go past its approvals
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: id
          in: path
          required: true
          schema: {type: integer}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Decision"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Run"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/runs/{id}/retry:
    post:
      operationId: retryRun
      summary: Continue a run that failed
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: id
          in: path
          required: true
          schema: {type: integer}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Run"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/adopt:
    post:
      operationId: adopt
      summary: Take over an existing database
      description: "Roles: admin."
      security: [{certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CustodyRequest"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/CustodyPlan"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/backup-plan:
    get:
      operationId: getBackupPlan
      summary: Where a service's backups are
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/BackupPlan"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/backups:
    get:
      operationId: listBackups
      summary: What each repository holds, and can be restored to
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: [array, "null"]
                items:
                  $ref: "#/components/schemas/Listing"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/failover:
    post:
      operationId: failOver
      summary: Start a failover
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/FailoverRequest"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Run"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/flush:
    post:
      operationId: flushWAL
      summary: Wait until all that is committed is archived
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Empty"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/initdb:
    post:
      operationId: initDB
      summary: Make an empty database, whatever the repositories hold
      description: "Roles: admin."
      security: [{certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Placement"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/jobs:
    post:
      operationId: startJob
      summary: Queue a backup or a restore test
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/JobRequest"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Job"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/lost:
    get:
      operationId: getLost
      summary: What failovers have left behind
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Lost"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/lost/checked-rows:
    post:
      operationId: readCheckedLostRows
      summary: Some of a loss's rows, with the keys marked that the primary has used again
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/LostPart"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/LostRows"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/lost/rows:
    post:
      operationId: readLostRows
      summary: A part of a loss's rows as JSON lines, empty at the end
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/LostPart"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: [string, "null"]
                contentEncoding: base64
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/lost/transactions:
    post:
      operationId: readLostTransactions
      summary: A part of a loss's transactions as JSON lines, empty at the end
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/LostPart"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: [string, "null"]
                contentEncoding: base64
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/release:
    post:
      operationId: release
      summary: Hand a database back
      description: "Roles: admin."
      security: [{certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CustodyRequest"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/CustodyPlan"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/remove-kept:
    post:
      operationId: removeKept
      summary: Delete data directories that nodes have set aside
      description: "Roles: admin."
      security: [{certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/RemoveKeptRequest"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/KeptRemoval"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/replace:
    post:
      operationId: replace
      summary: Take production back to a moment
      description: "Roles: admin."
      security: [{certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/ReplaceRequest"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Run"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/restart:
    post:
      operationId: restart
      summary: Restart a service's nodes in a safe order
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/RunRequest"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Run"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/sessions:
    get:
      operationId: listSessions
      summary: The sessions in a service's proxies, with each one's client and backend
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
        - name: examine
          in: query
          description: With true, each session says why a planned move would end it.
          schema: {type: boolean}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Sessions"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/services/{service}/switchover:
    delete:
      operationId: cancelSwitchover
      summary: Drop a scheduled switchover
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Empty"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
    post:
      operationId: switchOver
      summary: Start or schedule a switchover
      description: "Roles: operator, admin."
      security: [{certificate: [operator]}, {certificate: [admin]}]
      parameters:
        - name: service
          in: path
          required: true
          schema: {type: string}
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/SwitchoverRequest"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Run"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/state:
    get:
      operationId: getState
      summary: All that the servers agree on, as a stored format
      description: "Roles: admin."
      security: [{certificate: [admin]}]
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                type: [object, "null"]
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/status:
    get:
      operationId: getStatus
      summary: Every server and service, and the reason for its state
      description: "Roles: viewer, operator, admin."
      security: [{certificate: [viewer]}, {certificate: [operator]}, {certificate: [admin]}]
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Status"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
  /v1/topology:
    get:
      operationId: getTopology
      summary: The topology file that was last applied
      description: "Roles: admin."
      security: [{certificate: [admin]}]
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/TopologyFile"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
    post:
      operationId: applyTopology
      summary: Compare a topology file with the cluster's, and commit it
      description: "Roles: admin."
      security: [{certificate: [admin]}]
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/ApplyRequest"
      responses:
        "200":
          description: Done.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/ApplyResult"
        "400":
          $ref: "#/components/responses/invalid"
        "403":
          $ref: "#/components/responses/forbidden"
        "404":
          $ref: "#/components/responses/not-found"
        "409":
          $ref: "#/components/responses/conflict"
        "413":
          $ref: "#/components/responses/too-large"
        "422":
          $ref: "#/components/responses/refused"
        "500":
          $ref: "#/components/responses/internal"
        "503":
          $ref: "#/components/responses/unavailable"
components:
  securitySchemes:
    certificate:
      description: The node.crt and node.key of a person's directory. The certificate gives the role.
      type: mutualTLS
  responses:
    conflict:
      description: It cannot be done in the present state, or the state is no longer the one that the request names.
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
    forbidden:
      description: The role may not do this, or the credentials are revoked or have expired.
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
    internal:
      description: Something else failed.
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
    invalid:
      description: The path, query or body is wrong.
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
    not-found:
      description: There is no such service, run, job, drill, region, channel or person.
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
    refused:
      description: A safety rule refuses. `refusal` says which, and how to go ahead.
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
    too-large:
      description: The body, or a text in it, is past its limit.
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
    unavailable:
      description: This server has no leader, or sheds load and sets Retry-After. Try another, or later.
      content:
        application/json:
          schema:
            $ref: "#/components/schemas/Error"
  schemas:
    Answer:
      description: Answer is what one safety rule says of a run.
      type: object
      required: [rule, answer]
      properties:
        answer:
          type: string
          examples: [allows, refuses, overridden, not-asked]
        reason:
          type: string
        rule:
          type: string
    ApplyRequest:
      description: ApplyRequest changes the topology.
      type: object
      properties:
        accept:
          description: "`accept` must have the consent of each risk that a dry run lists."
          type: [array, "null"]
          items:
            type: string
            examples: [corruption-risk, backup-loss]
        dry_run:
          type: boolean
        file:
          type: [string, "null"]
          contentEncoding: base64
        file_name:
          description: "`file_name` only labels errors."
          type: string
        if_version:
          description: "`if_version`, when set, refuses the change if the topology is no longer the one that a dry run compared against."
          type: [integer, "null"]
          minimum: 0
    ApplyResult:
      description: ApplyResult is the difference that a request made or would make.
      type: object
      required: [version, applied, changes]
      properties:
        applied:
          type: boolean
        changes:
          type: [array, "null"]
          items:
            type: string
        risks:
          description: "`risks` are the changes that need consent."
          type: array
          items:
            $ref: "#/components/schemas/ConfigRisk"
        version:
          description: "`version` is the topology's version after the request."
          type: integer
          minimum: 0
        warnings:
          type: array
          items:
            type: string
    ArchiveGap:
      description: ArchiveGap is a spell in which something was wrong with a service's archive or backups.
      type: object
      required: [started, what, detail]
      properties:
        detail:
          type: string
        ended:
          type: string
          format: date-time
        started:
          type: string
          format: date-time
        what:
          type: string
    BackupBackup:
      description: Backup describes a complete base backup.
      type: object
      required: [id, node, start, stop, started, finished, bytes, stored_bytes, postgres_version, verified]
      properties:
        bytes:
          type: integer
        damaged:
          description: "`damaged` says that a part of it, or the WAL that makes it consistent, cannot be used."
          type: boolean
        finished:
          description: "`finished` is the earliest target time that the backup can serve."
          type: string
          format: date-time
        id:
          type: string
        node:
          type: string
        postgres_version:
          description: "`postgres_version` is the major version."
          type: integer
        start:
          $ref: "#/components/schemas/WalPosition"
        started:
          type: string
          format: date-time
        stop:
          $ref: "#/components/schemas/WalPosition"
        stored_bytes:
          type: integer
        verified:
          description: "`verified` says that the backup has passed a restore test, and is not damaged."
          type: boolean
    BackupDamage:
      description: Damage is an object that no restore can use.
      type: object
      required: [object, problem]
      properties:
        backup:
          description: "`backup` is set if it is a backup's manifest or part."
          type: string
        object:
          description: "`object` is its name in the archive."
          type: string
        problem:
          type: string
    BackupGap:
      description: Gap is a run of missing segments.
      type: object
      required: [after, first, last]
      properties:
        after:
          description: "`after` is the last moment known to lie before the gap."
          type: string
          format: date-time
        first:
          type: string
        last:
          type: string
    BackupPlan:
      description: BackupPlan is all that is needed to find a service's backups, but the key.
      type: object
      required: [spec, system_id, lineage]
      properties:
        backed_up:
          description: "`backed_up` is when the newest backup in each repository began."
          type: object
          additionalProperties:
            type: string
            format: date-time
        lineage:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/WalPosition"
        spec:
          $ref: "#/components/schemas/ConfigBackupSpec"
        system_id:
          type: string
    BackupStatus:
      description: BackupStatus sums up a service's backups.
      type: object
      properties:
        failed_repositories:
          description: "`failed_repositories` are the repositories whose last backup failed, and `stalled_repositories` those that WAL does not reach."
          type: array
          items:
            type: string
        last_backup:
          description: "`last_backup` is when the newest backup that succeeded began."
          type: string
          format: date-time
        last_test:
          $ref: "#/components/schemas/Job"
          description: "`last_test` is the latest restore test that has ended."
        managed:
          description: "`managed` is set if AWS takes the backups."
          type: boolean
        next_backup:
          type: string
          format: date-time
        next_test:
          type: string
          format: date-time
        stalled_repositories:
          type: array
          items:
            type: string
        troubles:
          description: "`troubles` are those of the service's warnings that tell of a failed backup, or of an archive that is stalled, broken or overdue."
          type: array
          items:
            type: string
    BackupTaken:
      description: BackupTaken is a backup that is complete in one repository.
      type: object
      required: [repository, id, bytes, stored_bytes]
      properties:
        bytes:
          type: integer
        damaged:
          type: integer
        expired:
          description: "`expired` counts the older backups that retention then removed."
          type: integer
        id:
          type: string
        mended:
          description: "`mended` and `damaged` count the objects that the check after the backup mended, and could not."
          type: integer
        repository:
          type: string
        stored_bytes:
          type: integer
        untested:
          description: "`untested` is set if no backup of this database in the repository has passed a restore test, or the last to pass is lost."
          type: boolean
    BackupWindow:
      description: Window is a span in which every moment, both ends included, can be restored.
      type: object
      required: [from, to, backup]
      properties:
        backup:
          description: "`backup` is the oldest backup that serves the window."
          type: string
        from:
          type: string
          format: date-time
        to:
          type: string
          format: date-time
    Change:
      description: Change is one thing that an adoption or a release does.
      type: object
      required: [kind, what]
      properties:
        kind:
          type: string
          examples: [restart, clone, setting, file, role, table, slot, notice]
        node:
          description: "`node` is empty for a change to the database as a whole."
          type: string
        what:
          type: string
    CheckResult:
      description: CheckResult is one check of a restored database.
      type: object
      required: [name, passed]
      properties:
        detail:
          type: string
        name:
          type: string
        passed:
          type: boolean
    ConfigBackup:
      description: ConfigBackup says how a service's database is backed up, and how that is tested.
      type: object
      required: [engine, archive_timeout_seconds, objectives, verify]
      properties:
        archive_timeout_seconds:
          type: number
        config_file:
          type: string
        engine:
          type: string
          examples: [builtin, pgbackrest]
        objectives:
          $ref: "#/components/schemas/ConfigObjectives"
          description: "`objectives` are what restore tests are judged by."
        repositories:
          description: "`repositories` and `retain_seconds` are for the built-in engine."
          type: array
          items:
            type: string
        retain_seconds:
          type: number
        schedule:
          $ref: "#/components/schemas/ConfigSchedule"
        stanza:
          description: "`stanza` and `config_file` are for pgBackRest."
          type: string
        verify:
          $ref: "#/components/schemas/ConfigVerify"
    ConfigBackupSpec:
      description: ConfigBackupSpec is all that it takes to reach one service's backups.
      type: object
      required: [service, backup]
      properties:
        backup:
          $ref: "#/components/schemas/ConfigBackup"
        repositories:
          type: object
          additionalProperties:
            $ref: "#/components/schemas/ConfigRepository"
        service:
          type: string
    ConfigCheck:
      description: ConfigCheck is a query that gives true on a good restore.
      type: object
      required: [name, database, sql]
      properties:
        database:
          type: string
        name:
          type: string
        sql:
          type: string
    ConfigHypothesis:
      description: ConfigHypothesis is the worst that a client should see.
      type: object
      required: [rto_seconds, rpo_seconds, error_rate_percent]
      properties:
        error_rate_percent:
          description: "`error_rate_percent` is a percentage of the drill's time."
          type: number
        rpo_seconds:
          type: number
        rto_seconds:
          type: number
    ConfigObjectLock:
      description: ConfigObjectLock keeps each object from being removed for a time after it is written.
      type: object
      required: [mode, retain_seconds]
      properties:
        mode:
          type: string
          examples: [governance, compliance]
        retain_seconds:
          type: number
    ConfigObjectives:
      description: ConfigObjectives are the longest outage and the greatest loss that a service accepts.
      type: object
      required: [rto_seconds, rpo_seconds]
      properties:
        rpo_seconds:
          type: number
        rto_seconds:
          type: number
    ConfigRepository:
      description: ConfigRepository is a place for backups. Exactly one of Path and S3 is set.
      type: object
      properties:
        path:
          type: string
        region:
          description: "`region` may be empty if no service with a residency uses the repository."
          type: string
        s3:
          $ref: "#/components/schemas/ConfigS3"
    ConfigRisk:
      description: ConfigRisk is a change that needs consent.
      type: object
      required: [consent, service, what]
      properties:
        consent:
          type: string
          examples: [corruption-risk, backup-loss]
        service:
          type: string
        what:
          type: string
    ConfigS3:
      description: ConfigS3 is a bucket, and how to get at it.
      type: object
      required: [bucket]
      properties:
        bucket:
          type: string
        credentials_file:
          description: "`credentials_file` is absolute, or relative to the directory of whoever reads it."
          type: string
        endpoint:
          type: string
        external_id:
          type: string
        object_lock:
          $ref: "#/components/schemas/ConfigObjectLock"
        path_style:
          type: boolean
        prefix:
          description: "`prefix` has no slash at either end."
          type: string
        profile:
          type: string
        region:
          description: "`region` is the bucket's region at its provider, such as us-east-1."
          type: string
        role_arn:
          type: string
    ConfigSchedule:
      description: ConfigSchedule says when something recurs. The zero Schedule is off.
      type: object
      required: [cron, time_zone]
      properties:
        cron:
          type: string
        time_zone:
          description: "`time_zone` is a name from the IANA time zone database."
          type: string
    ConfigVerify:
      description: ConfigVerify says when and where restore tests run.
      type: object
      required: [node]
      properties:
        checks:
          type: array
          items:
            $ref: "#/components/schemas/ConfigCheck"
        node:
          description: "`node` is one of the service's database nodes, or an Agent."
          type: string
        rate_limit_bytes_per_second:
          description: "`rate_limit_bytes_per_second` is in bytes per second, and zero for none."
          type: integer
        schedule:
          $ref: "#/components/schemas/ConfigSchedule"
        scratch_dir:
          description: "`scratch_dir` is empty for scratch/ in the node's directory."
          type: string
    CopyLoad:
      description: CopyLoad is a copy's clients of one service.
      type: object
      required: [epoch, sessions, waiting]
      properties:
        epoch:
          description: "`epoch` is the one that it follows."
          type: integer
          minimum: 0
        sessions:
          type: integer
        waiting:
          description: "`waiting` clients have yet to get a session."
          type: integer
    CopyStatus:
      description: CopyStatus is one running process of a proxy.
      type: object
      required: [id, host, version, services]
      properties:
        host:
          type: string
        id:
          type: string
        leaving:
          description: "`leaving` is set once it takes no new clients, and only waits for its sessions to finish."
          type: boolean
        services:
          type: [object, "null"]
          additionalProperties:
            $ref: "#/components/schemas/CopyLoad"
        troubles:
          description: "`troubles` are things that a person should see to."
          type: array
          items:
            type: string
        version:
          type: string
    Credential:
      description: Credential is what the cluster knows of an operator or a viewer. It has no key and no dates for those that drctl init made, until they are renewed.
      type: object
      properties:
        expires:
          type: string
          format: date-time
        key_sha256:
          type: string
        name:
          type: string
        revoked:
          type: string
          format: date-time
        role:
          type: string
          examples: [server, agent, proxy, admin, operator, viewer]
    CredentialRequest:
      description: CredentialRequest records a certificate that an admin has signed.
      type: object
      properties:
        credential:
          $ref: "#/components/schemas/Credential"
        renewal:
          description: "`renewal` is set if the certificate is for a key that was issued before."
          type: boolean
    CustodyPlan:
      description: CustodyPlan is what an adoption or a release does.
      type: object
      required: [service, epoch, primary, system_id, changes]
      properties:
        changes:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/Change"
        epoch:
          description: "`epoch` is the service's before the change."
          type: integer
          minimum: 0
        primary:
          type: string
        service:
          type: string
        system_id:
          type: string
    CustodyRequest:
      description: CustodyRequest asks for an adoption or a release.
      type: object
      properties:
        dry_run:
          type: boolean
        if_epoch:
          description: "`if_epoch`, when set, is the epoch of the plan that was agreed to."
          type: [integer, "null"]
          minimum: 0
    Decision:
      description: Decision approves or aborts a run.
      type: object
      properties:
        reason:
          type: string
    DrillRequest:
      description: DrillRequest asks for a drill.
      type: object
      properties:
        accept_data_loss:
          type: boolean
        dry_run:
          description: "`dry_run` checks the safety rules and returns the run that would start."
          type: boolean
        if_epoch:
          description: "`if_epoch`, when set, refuses the request if the service has moved since, so that a request that is sent twice moves it once."
          type: integer
          minimum: 0
        reason:
          type: string
        runbook:
          description: "`runbook`, if set, is used for a move in place of the service's own."
          type: string
    DrillResult:
      description: DrillResult is what a drill expected and what it found.
      type: object
      required: [name, depth, runbook, expect]
      properties:
        depth:
          type: string
          examples: [rehearsal, switchover, game-day, rebuild]
        expect:
          $ref: "#/components/schemas/ConfigHypothesis"
        fault:
          type: string
          examples: [kill, freeze, isolate, kill-leader, latency, cut, command]
        measured:
          $ref: "#/components/schemas/Measured"
          description: "`measured` is null or absent for a rehearsal, and until the end."
        name:
          type: string
        rebuilt:
          $ref: "#/components/schemas/Rebuilt"
        risk:
          description: "`risk` says how it could lose data."
          type: string
        runbook:
          description: "`runbook` is the one that it tries."
          type: string
        runbook_version:
          type: integer
        through:
          description: "`through` is the proxy's address, if its client uses one."
          type: string
    DrillStatus:
      description: DrillStatus is one of the topology's drills.
      type: object
      required: [name, service, depth]
      properties:
        depth:
          type: string
          examples: [rehearsal, switchover, game-day, rebuild]
        last:
          $ref: "#/components/schemas/Record"
        name:
          type: string
        next:
          type: string
          format: date-time
        running:
          type: integer
          minimum: 0
        service:
          type: string
    Empty:
      description: Empty is the body of a request or reply that says nothing.
      type: object
    Entry:
      description: Entry is a record that has been held to its objectives.
      type: object
      required: [kind, started]
      properties:
        by:
          type: string
        drill:
          $ref: "#/components/schemas/DrillResult"
        ended:
          type: string
          format: date-time
        error:
          type: string
        from:
          $ref: "#/components/schemas/Placement"
        id:
          description: "`id` is the number of its run or job. For an outage, it is that of the run that ended it."
          type: integer
          minimum: 0
        in_drill:
          description: "`in_drill` is the drill that a move was part of."
          type: integer
          minimum: 0
        kind:
          type: string
          examples: [outage, failover, switchover, replace, drill, restore-test]
        lost_transactions:
          description: "`lost_transactions` is as in Run."
          type: integer
        met_objectives:
          description: "`met_objectives` is absent where nothing was measured, as in a rehearsal."
          type: boolean
        objectives:
          $ref: "#/components/schemas/ConfigObjectives"
          description: "`objectives` are as they were then, and in a report a drill has its own. A move's `rpo_seconds` is a bound, and its `rto_seconds` is the outage that the servers saw with the `ttl_seconds` added."
        planned:
          description: "`planned` is set for an outage that a drill or a planned run caused."
          type: boolean
        reason:
          type: string
        repositories:
          type: array
          items:
            type: string
        rpo_seconds:
          type: number
        rto_seconds:
          type: number
        runbook:
          type: string
        runbook_version:
          type: integer
        started:
          type: string
          format: date-time
        status:
          type: string
        steps:
          type: array
          items:
            $ref: "#/components/schemas/Span"
        target:
          description: "`target` says what a restore or its test went back to, and `repositories` are those of a test."
          type: string
        to:
          $ref: "#/components/schemas/Placement"
        ttl_seconds:
          type: number
        unprotected:
          $ref: "#/components/schemas/Unprotected"
          description: "`unprotected` is what a move can have lost even with an `rpo_seconds` of zero."
    Error:
      description: Error is the body of every reply that is not a success. The client also returns one, with CodeUnavailable, when it reaches no server.
      type: object
      required: [code, message]
      properties:
        code:
          type: string
          examples: [invalid, forbidden, not-found, conflict, refused, too-large, unavailable, internal]
        message:
          type: string
        refusal:
          $ref: "#/components/schemas/Refusal"
          description: "`refusal` is set with CodeRefused."
        retry_after:
          description: "`retry_after` is the seconds to stay away, from a server that sheds load."
          type: integer
    EvacuateRequest:
      description: EvacuateRequest asks for every service to leave a region.
      type: object
      properties:
        accept_data_loss:
          type: boolean
        assume_fenced:
          description: "`assume_fenced` is a person's word, in place of the fencers or a suspended lease, that the old primary takes no more writes."
          type: boolean
        dry_run:
          description: "`dry_run` checks the safety rules and returns the run that would start."
          type: boolean
        if_epoch:
          description: "`if_epoch`, when set, refuses the request if the service has moved since, so that a request that is sent twice moves it once."
          type: integer
          minimum: 0
        override:
          type: [array, "null"]
          items:
            type: string
        reason:
          type: string
        runbook:
          description: "`runbook`, if set, is used for a move in place of the service's own."
          type: string
        switchover:
          description: "`switchover` asks for moves with no loss."
          type: boolean
        to:
          description: "`to` is a region or a node. Empty leaves the choice to the cluster."
          type: string
    Event:
      description: Event is one line of the cluster's history.
      type: object
      required: [seq, time, kind, message]
      properties:
        by:
          type: string
        epoch:
          type: integer
          minimum: 0
        kind:
          type: string
        message:
          type: string
        run:
          type: integer
          minimum: 0
        seq:
          type: integer
          minimum: 0
        service:
          type: string
        time:
          type: string
          format: date-time
    Evidence:
      description: Evidence is the report on a period.
      type: object
      required: [cluster, from, to, services]
      properties:
        cluster:
          type: string
        from:
          type: string
          format: date-time
        services:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/ServiceEvidence"
        to:
          type: string
          format: date-time
        topology_changes:
          description: "`topology_changes` are the events of the topology."
          type: array
          items:
            $ref: "#/components/schemas/Event"
    Exposure:
      description: Exposure is what the loss of a region would do to a service.
      type: object
      required: [region, fate, reason]
      properties:
        fate:
          type: string
          examples: [fails-over, needs-person, at-risk]
        reason:
          type: string
        region:
          type: string
    FailoverRequest:
      description: FailoverRequest asks for a service to leave its region.
      type: object
      properties:
        accept_data_loss:
          type: boolean
        assume_fenced:
          description: "`assume_fenced` is a person's word, in place of the fencers or a suspended lease, that the old primary takes no more writes."
          type: boolean
        dry_run:
          description: "`dry_run` checks the safety rules and returns the run that would start."
          type: boolean
        if_epoch:
          description: "`if_epoch`, when set, refuses the request if the service has moved since, so that a request that is sent twice moves it once."
          type: integer
          minimum: 0
        override:
          type: [array, "null"]
          items:
            type: string
        reason:
          type: string
        runbook:
          description: "`runbook`, if set, is used for a move in place of the service's own."
          type: string
        to:
          description: "`to` is a region or a node. Empty leaves the choice to the cluster."
          type: string
    Finding:
      description: Finding is the outcome of one readiness check.
      type: object
      required: [check, level, message]
      properties:
        check:
          type: string
        fix:
          type: string
        level:
          type: string
          examples: [ok, warning, failure]
        message:
          type: string
    Job:
      description: Job is one backup or restore test.
      type: object
      required: [id, service, kind, node, by, status, started]
      properties:
        backups:
          type: array
          items:
            $ref: "#/components/schemas/BackupTaken"
        bad_page:
          description: "`bad_page` is set if the error is a damaged page on the job's node."
          type: boolean
        by:
          description: "`by` is a credential, \"schedule\" or \"automatic\"."
          type: string
        detail:
          description: "`detail` says what a rehearsal did."
          type: string
        ended:
          type: string
          format: date-time
        error:
          type: string
        id:
          type: integer
          minimum: 0
        keep:
          description: "`keep` leaves a test's restored directory in place."
          type: boolean
        kind:
          type: string
          examples: [backup, restore-test, restore, scratch, rebuild]
        node:
          type: string
        progress:
          $ref: "#/components/schemas/JobProgress"
          description: "`progress` is known to the leader while the job runs, and is not stored."
        reached:
          type: string
          format: date-time
        reason:
          type: string
        region:
          description: "`region` takes the place of `node` for a managed database."
          type: string
        repositories:
          description: "`repositories` default to all for a backup, and to the next in turn for a test."
          type: array
          items:
            type: string
        restored:
          description: "`restored` is the history of the copy that a restore made, and `reached` its last commit."
          type: array
          items:
            $ref: "#/components/schemas/WalPosition"
        service:
          type: string
        skipped:
          type: boolean
        started:
          type: string
          format: date-time
        status:
          type: string
          examples: [running, succeeded, failed, cancelled, skipped]
        test:
          $ref: "#/components/schemas/RestoreTest"
        to_time:
          description: "`to_time` is a test's target, by default a random moment of the window."
          type: string
          format: date-time
        token:
          description: "`token` makes a request that is sent twice start one job."
          type: string
        warnings:
          type: array
          items:
            type: string
    JobProgress:
      description: JobProgress is how many bytes of its present phase a job has done.
      type: object
      required: [phase, done, total]
      properties:
        done:
          type: integer
        phase:
          type: string
        total:
          type: integer
    JobRequest:
      description: JobRequest asks for a job.
      type: object
      properties:
        keep:
          description: "`keep` leaves a test's restored directory in place."
          type: boolean
        kind:
          type: string
          examples: [backup, restore-test, restore, scratch, rebuild]
        repositories:
          description: "`repositories` default to all for a backup, and to the next in turn for a test."
          type: [array, "null"]
          items:
            type: string
        to_time:
          description: "`to_time` is a test's target, by default a random moment of the window."
          type: string
          format: date-time
        token:
          description: "`token` makes a request that is sent twice start one job."
          type: string
    KeptDir:
      description: KeptDir is a data directory that a node has set aside.
      type: object
      required: [node, path, since, bytes]
      properties:
        bytes:
          description: "`bytes` is the room that it takes, with its own tablespaces and WAL directory."
          type: integer
        counted:
          type: boolean
        lost_transactions:
          description: "`lost_transactions` counts its transactions that the primary lacks. `counted` is set if there can be no others."
          type: integer
        node:
          type: string
        path:
          type: string
        removing:
          description: "`removing` is set while it is being deleted, and `trouble` if that fails."
          type: boolean
        since:
          type: string
          format: date-time
        trouble:
          type: string
        why:
          type: string
    KeptName:
      description: KeptName names a kept directory.
      type: object
      properties:
        node:
          type: string
        path:
          type: string
    KeptRemoval:
      description: KeptRemoval is what a request removes. The nodes delete it after the reply.
      type: object
      required: [service, directories]
      properties:
        directories:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/KeptDir"
        risks:
          description: "`risks` are what accept_data_loss must accept."
          type: array
          items:
            type: string
        service:
          type: string
    ListedSession:
      description: ListedSession is a session and the copy of a proxy that has it.
      type: object
      required: [proxy, host, client, user, database, node, pid, state, started]
      properties:
        application:
          type: string
        client:
          type: string
        database:
          type: string
        host:
          type: string
        node:
          type: string
        obstacle:
          description: "`obstacle` is why a move would end it, worded as in SessionTally."
          type: string
        pid:
          type: integer
          minimum: 0
        proxy:
          type: string
        read_only:
          type: boolean
        started:
          type: string
          format: date-time
        state:
          description: "`state` is \"idle\", \"busy\" or \"held\"."
          type: string
        unexamined:
          description: "`unexamined` is set if it was to be examined, but stayed in a transaction. A move ends it if that outlasts the drain."
          type: boolean
        user:
          type: string
    Listener:
      description: Listener is one address of a proxy, and where its sessions go.
      type: object
      required: [address, service]
      properties:
        address:
          type: string
        max_lag_seconds:
          type: number
        replica:
          description: "`replica` makes its sessions read-only, and sends them to the standbys that are within `max_lag_seconds`."
          type: boolean
        service:
          type: string
    Listing:
      description: Listing is what one repository really holds of a service.
      type: object
      required: [repository, system_id, backups, windows, gaps, wal_bytes, worst_replay_bytes]
      properties:
        backups:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/BackupBackup"
        damage:
          description: "`damage` has at most 100 entries, and one for each backup. No window counts on any of it."
          type: array
          items:
            $ref: "#/components/schemas/BackupDamage"
        error:
          description: "`error` says why the repository could not be listed."
          type: string
        gaps:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/BackupGap"
        repository:
          type: string
        system_id:
          type: string
        timeline:
          description: "`timeline` is the last of the lineage."
          type: integer
          minimum: 0
        wal_bytes:
          description: "`wal_bytes` is the room that the archived WAL takes in the repository."
          type: integer
        windows:
          description: "`windows` can be restored with the repository and the key alone."
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/BackupWindow"
        worst_replay_bytes:
          description: "`worst_replay_bytes` is the most WAL that any moment of the windows needs replayed."
          type: integer
    Logs:
      description: Logs are the last lines of a member's logs, less all that is not failoverd's or PostgreSQL's own words.
      type: object
      required: [daemon]
      properties:
        daemon:
          type: string
        postgres:
          type: string
    Loss:
      description: Loss is a node's own account of what only it had.
      type: object
      required: [node, fork, transactions, directory, rows]
      properties:
        directory:
          description: "`directory` is where the node keeps the log and the rows."
          type: string
        end:
          $ref: "#/components/schemas/WalPosition"
          description: "`end` is where the node's log ended."
        first:
          description: "`first` and `last` are the times of commits, by the old primary's clock."
          type: string
          format: date-time
        fork:
          $ref: "#/components/schemas/WalPosition"
          description: "`fork` is where the node's log left the primary's history. With `node` it names the loss."
        gaps:
          description: "`gaps` say what the account may lack. With any, the data is kept and not rewound."
          type: array
          items:
            type: string
        kept:
          description: "`kept` is where the data directory went, if it was not rewound."
          type: string
        last:
          type: string
          format: date-time
        node:
          type: string
        rows:
          type: integer
        slots:
          description: "`slots` are other people's replication slots, which a rewind does not keep."
          type: array
          items:
            type: string
        tables:
          description: "`tables` are the sums, largest first."
          type: array
          items:
            $ref: "#/components/schemas/LostChange"
        transactions:
          type: integer
        unavailable:
          description: "`unavailable` says why a server has only the summary."
          type: string
        within:
          description: "`within` is another node whose loss includes all of this one."
          type: string
    Lost:
      description: Lost is what a service's failovers have left behind.
      type: object
      required: [service, count, complete, unknown, losses]
      properties:
        complete:
          description: "`complete` is set if there can be no others."
          type: boolean
        count:
          description: "`count` is of the transactions that are known to be lost."
          type: integer
        losses:
          description: "`losses` are oldest first."
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/Loss"
        service:
          type: string
        unknown:
          description: "`unknown` are the diverged nodes that have not told what they hold."
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/UnknownLoss"
    LostChange:
      description: LostChange is what was done to one table.
      type: object
      required: [database, table, inserted, updated, deleted]
      properties:
        created:
          description: "`created` is set if the table was created, truncated or rewritten."
          type: boolean
        database:
          type: string
        deleted:
          type: integer
        inserted:
          type: integer
        table:
          type: string
        updated:
          type: integer
    LostPart:
      description: LostPart asks for a loss's transactions or rows, from a byte on.
      type: object
      properties:
        fork:
          $ref: "#/components/schemas/WalPosition"
        node:
          type: string
        offset:
          type: integer
    LostRow:
      description: LostRow is a row as a lost transaction left it.
      type: object
      required: [xid, committed, database, table, row]
      properties:
        committed:
          type: string
          format: date-time
        database:
          type: string
        key:
          description: "`key` names the columns of the table's primary key."
          type: array
          items:
            type: string
        key_reused:
          description: "`key_reused` is not stored. For an insert it says whether the primary has a row with that key now, if it could tell."
          type: boolean
        operation:
          description: "`operation` is what would put the row back. It is absent from a loss that an earlier release saved."
          type: string
          examples: [insert, update, unknown]
        row:
          description: "`row` has each column as PostgreSQL prints it, or null."
          type: [object, "null"]
          additionalProperties:
            type: [string, "null"]
        table:
          type: string
        xid:
          type: integer
          minimum: 0
    LostRows:
      description: LostRows is some of a loss's rows, and none at the end.
      type: object
      required: [rows, next]
      properties:
        next:
          description: "`next` is the offset of those that follow."
          type: integer
        rows:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/LostRow"
    Measured:
      description: Measured is what a drill's client saw.
      type: object
      required: [observed_seconds, down_seconds, rto_seconds, rpo_seconds, writes, lost_writes]
      properties:
        down_seconds:
          type: number
        failing:
          description: "`failing` is the error of the last attempt."
          type: string
        held_seconds:
          description: "`held_seconds` is for how long the present attempt has been, unless `down_seconds` counts that time already."
          type: number
        lost_writes:
          type: integer
        observed_seconds:
          description: "`observed_seconds` is for how long it tried, and `down_seconds` for how much of that in vain."
          type: number
        outages:
          description: "`outages` are the first few, from the start of the observation."
          type: array
          items:
            $ref: "#/components/schemas/Span"
        pause_seconds:
          description: "`pause_seconds` is the longest that an attempt through a proxy was held and did not fail."
          type: number
        rpo_seconds:
          description: "`rpo_seconds` is the time that the acknowledged writes which were lost spanned."
          type: number
        rto_seconds:
          description: "`rto_seconds` is the longest time from one success to the next that had a failure in it, or `pause_seconds` if that is longer."
          type: number
        since_served_seconds:
          description: "`since_served_seconds` is how long ago the last attempt began that has succeeded through a proxy."
          type: number
        writes:
          type: integer
    Names:
      description: Names are the first of a list that may be very long.
      type: object
      required: [count]
      properties:
        count:
          description: "`count` is the length of the whole list."
          type: integer
        first:
          type: array
          items:
            type: string
    NodeStatus:
      description: NodeStatus is one database node.
      type: object
      required: [name, region, role, phase]
      properties:
        detail:
          type: string
        lag_seconds:
          type: number
        lossless:
          description: "`lossless` is set for the standby that has every acknowledged commit."
          type: boolean
        lsn:
          type: string
        name:
          type: string
        phase:
          description: "`phase` is what the agent reports, or \"unreachable\"."
          type: string
        region:
          type: string
        role:
          description: "`role` is what the cluster wants: \"primary\", \"standby\", \"cold\" or \"none\"."
          type: string
        timeline:
          type: integer
          minimum: 0
    Outlook:
      description: Outlook is one service's part of an overview.
      type: object
      required: [objectives]
      properties:
        down_since:
          description: "`down_since` is set during an outage."
          type: string
          format: date-time
        exposures:
          description: "`exposures` leave out the regions without which it would go on serving where it is."
          type: array
          items:
            $ref: "#/components/schemas/Exposure"
        failed_run:
          description: "`failed_run` is a run that somebody must retry."
          type: integer
          minimum: 0
        failing_checks:
          type: array
          items:
            type: string
        objectives:
          $ref: "#/components/schemas/ConfigObjectives"
        probes:
          type: array
          items:
            $ref: "#/components/schemas/ProbeStatus"
        readiness_at:
          description: "`readiness_at` and `failing_checks` repeat the readiness in its status."
          type: string
          format: date-time
    Overview:
      description: Overview is a status with what each server sees, and what the loss of each region would do.
      type: object
      required: [status, time, regions, outlooks]
      properties:
        outlooks:
          type: [object, "null"]
          additionalProperties:
            $ref: "#/components/schemas/Outlook"
        regions:
          type: [array, "null"]
          items:
            type: string
        status:
          $ref: "#/components/schemas/Status"
        time:
          description: "`time` is by the cluster's clock."
          type: string
          format: date-time
        topology_version:
          description: "`topology_version` grows with each change of the topology."
          type: integer
          minimum: 0
    Part:
      description: Part is a share of a predicted RTO.
      type: object
      required: [name, length_seconds, basis]
      properties:
        basis:
          description: "`basis` says where the figure comes from."
          type: string
        length_seconds:
          type: number
        name:
          type: string
    PauseRequest:
      description: PauseRequest stops or resumes automation for a service, or for all if none is named.
      type: object
      properties:
        paused:
          type: boolean
        reason:
          type: string
        region:
          description: "`region`, in a resume, only gives an evacuated region its share of weighted records again."
          type: string
        service:
          type: string
    Ping:
      description: Ping is a server's answer to "are you there?".
      type: object
      required: [formed, current]
      properties:
        current:
          description: "`current` is set while the server has an up-to-date state from a leader."
          type: boolean
        formed:
          description: "`formed` is false for a server that belongs to no cluster yet."
          type: boolean
        no_log:
          description: "`no_log` is set while one that has lost its Raft log waits for a leader."
          type: boolean
    Placement:
      description: Placement is a node and its region. Node is empty for a service with no database.
      type: object
      required: [region]
      properties:
        node:
          type: string
        region:
          type: string
    ProbeStatus:
      description: ProbeStatus is what each server sees of a database, or with no node of a region's application.
      type: object
      required: [region, verdict, votes]
      properties:
        node:
          type: string
        region:
          type: string
        verdict:
          description: "`verdict` is the majority's."
          type: string
          examples: [unknown, up, degraded, down]
        votes:
          description: "`votes` leave out a server that is not heard from, or has no opinion yet."
          type: [object, "null"]
          additionalProperties:
            type: string
            examples: [unknown, up, degraded, down]
    ProxyStatus:
      description: ProxyStatus is one proxy of the topology.
      type: object
      required: [name, region, listen, copies]
      properties:
        copies:
          description: "`copies` are its processes that report, in order of host."
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/CopyStatus"
        listen:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/Listener"
        name:
          type: string
        region:
          type: string
    Readiness:
      description: Readiness says whether a service's failover would work now.
      type: object
      required: [service, ready, from, findings, predicted_rto_seconds, predicted_parts, rto_objective_seconds]
      properties:
        findings:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/Finding"
        from:
          $ref: "#/components/schemas/Placement"
        predicted_parts:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/Part"
        predicted_rto_seconds:
          description: "`predicted_rto_seconds` is an estimate, and the sum of the `predicted_parts`."
          type: number
        ready:
          type: boolean
        reason:
          type: string
        refusal:
          $ref: "#/components/schemas/Refusal"
        rto_objective_seconds:
          type: number
        service:
          type: string
        state:
          description: "`state`, `reason` and `refusal` are those of the service's status."
          type: string
          examples: [starting, protected, degraded, failing-over, blocked, paused, down]
        to:
          $ref: "#/components/schemas/Placement"
    ReadinessCheck:
      description: ReadinessCheck is the outcome of the readiness checks in short.
      type: object
      required: [at, age_seconds]
      properties:
        age_seconds:
          type: number
        at:
          type: string
          format: date-time
        failing_checks:
          description: "`failing_checks` and `warning_checks` name checks. A new leader knows only `failing_checks` until it has checked."
          type: array
          items:
            type: string
        predicted_rto_seconds:
          type: number
        warning_checks:
          type: array
          items:
            type: string
    Rebuilt:
      description: Rebuilt is what the rehearsal of a rebuild found.
      type: object
      required: [repository, reached, rpo_seconds, preparation_seconds, rto_seconds]
      properties:
        preparation_seconds:
          description: "`preparation_seconds` is the time before the restore. `rto_seconds` adds that to the first query, and is zero until then."
          type: number
        reached:
          description: "`reached` is the newest moment in it, and `rpo_seconds` the age of that."
          type: string
          format: date-time
        repository:
          type: string
        rpo_seconds:
          type: number
        rto_seconds:
          type: number
    Record:
      description: Record is one thing that has happened.
      type: object
      required: [kind, started]
      properties:
        by:
          type: string
        drill:
          $ref: "#/components/schemas/DrillResult"
        ended:
          type: string
          format: date-time
        error:
          type: string
        from:
          $ref: "#/components/schemas/Placement"
        id:
          description: "`id` is the number of its run or job. For an outage, it is that of the run that ended it."
          type: integer
          minimum: 0
        in_drill:
          description: "`in_drill` is the drill that a move was part of."
          type: integer
          minimum: 0
        kind:
          type: string
          examples: [outage, failover, switchover, replace, drill, restore-test]
        lost_transactions:
          description: "`lost_transactions` is as in Run."
          type: integer
        objectives:
          $ref: "#/components/schemas/ConfigObjectives"
          description: "`objectives` are as they were then, and in a report a drill has its own. A move's `rpo_seconds` is a bound, and its `rto_seconds` is the outage that the servers saw with the `ttl_seconds` added."
        planned:
          description: "`planned` is set for an outage that a drill or a planned run caused."
          type: boolean
        reason:
          type: string
        repositories:
          type: array
          items:
            type: string
        rpo_seconds:
          type: number
        rto_seconds:
          type: number
        runbook:
          type: string
        runbook_version:
          type: integer
        started:
          type: string
          format: date-time
        status:
          type: string
        steps:
          type: array
          items:
            $ref: "#/components/schemas/Span"
        target:
          description: "`target` says what a restore or its test went back to, and `repositories` are those of a test."
          type: string
        to:
          $ref: "#/components/schemas/Placement"
        ttl_seconds:
          type: number
        unprotected:
          $ref: "#/components/schemas/Unprotected"
          description: "`unprotected` is what a move can have lost even with an `rpo_seconds` of zero."
    Recovery:
      description: Recovery is what a run is held to its service's RTO by.
      type: object
      required: [rto_objective_seconds, ttl_seconds]
      properties:
        down:
          description: "`down` is set while the last of them goes on."
          type: boolean
        outages:
          description: "`outages` are those that overlap the run, from its start. One that caused it starts before zero."
          type: array
          items:
            $ref: "#/components/schemas/Span"
        rto_objective_seconds:
          type: number
        ttl_seconds:
          description: "`ttl_seconds` is for how long after a move clients may keep the old address."
          type: number
    Refusal:
      description: Refusal is a safety rule's answer.
      type: object
      required: [rule, reason, writes_stopped]
      properties:
        command:
          description: "`command` goes ahead despite the rule. It is empty if nothing may."
          type: string
        details:
          type: array
          items:
            type: string
        reason:
          type: string
        rule:
          type: string
        rules:
          description: "`rules` come only with a dry run."
          type: array
          items:
            $ref: "#/components/schemas/Answer"
        writes_stopped:
          description: "`writes_stopped` says whether the primary has stopped taking writes."
          type: boolean
    RegionStatus:
      description: "RegionStatus is the majority's verdict on a service in one region: \"up\", \"degraded\", \"down\" or \"unknown\". A part that is not probed is empty."
      type: object
      required: [name]
      properties:
        application:
          type: string
        database:
          type: string
        name:
          type: string
    RemoveKeptRequest:
      description: RemoveKeptRequest asks for the removal of some kept directories. If one may not go, none does.
      type: object
      properties:
        accept_data_loss:
          type: boolean
        directories:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/KeptName"
        dry_run:
          type: boolean
    ReplacePlan:
      description: ReplacePlan is what a replacement would do, as the node that restores has found.
      type: object
      required: [target, repository, backup, finished, bytes, segments, timeline, drops]
      properties:
        backup:
          description: "`backup`, which ended at `finished`, and so many `segments` of WAL would be replayed along `timeline`."
          type: string
        bytes:
          type: integer
        drops:
          description: "`drops` says which commits would be gone."
          type: string
        finished:
          type: string
          format: date-time
        repository:
          type: string
        segments:
          type: integer
        target:
          type: string
        timeline:
          type: integer
          minimum: 0
        warnings:
          description: "`warnings` are moved to those of the run."
          type: array
          items:
            type: string
    ReplaceRequest:
      description: ReplaceRequest asks for production to go back to a moment. At most one target is set. With none, it is the latest moment.
      type: object
      properties:
        dry_run:
          description: "`dry_run` checks the safety rules and returns the run that would start."
          type: boolean
        if_epoch:
          description: "`if_epoch`, when set, refuses the request if the service has moved since, so that a request that is sent twice moves it once."
          type: integer
          minimum: 0
        key:
          description: "`key` is the text of the backup key. It goes to the node that restores, and is stored nowhere."
          type: [string, "null"]
          contentEncoding: base64
        reason:
          type: string
        runbook:
          description: "`runbook`, if set, is used for a move in place of the service's own."
          type: string
        to_lsn:
          type: string
        to_name:
          type: string
        to_time:
          type: string
          format: date-time
    RestoreTest:
      description: RestoreTest is what a restore test measured.
      type: object
      required: [fetch_seconds, replay_seconds, start_seconds, checks_seconds, bytes, wal_bytes, bytes_per_second, rto_seconds, rpo_seconds, objectives]
      properties:
        backup:
          type: string
        bytes:
          type: integer
        bytes_per_second:
          description: "`bytes_per_second` is of the backup and the log together, over the `rto_seconds`."
          type: integer
        checks:
          type: array
          items:
            $ref: "#/components/schemas/CheckResult"
        checks_seconds:
          type: number
        estimated_rto_broken:
          type: string
          format: date-time
        estimated_worst_rto_seconds:
          description: "`estimated_worst_rto_seconds` is an estimate for the slowest moment of the window, and `estimated_rto_broken` one of when growth will take that past the objective."
          type: number
        fetch_seconds:
          type: number
        kept:
          type: string
        logs:
          description: "`logs` and `kept` are directories on the job's node."
          type: string
        objectives:
          $ref: "#/components/schemas/ConfigObjectives"
        reached:
          type: string
          format: date-time
        replay_seconds:
          type: number
        rpo_seconds:
          type: number
        rto_seconds:
          description: "`rto_seconds` is the time to the first query, zero if there was none. `rpo_seconds` is the age of the newest moment that could be restored when the test began."
          type: number
        start_seconds:
          type: number
        target:
          description: "`target` is zero for the latest moment. `reached` is the last commit replayed."
          type: string
          format: date-time
        wal_bytes:
          type: integer
    Run:
      description: Run is one execution of a runbook.
      type: object
      required: [id, service, runbook, status, by, reason, from, to, epoch, started, duration_seconds, steps]
      properties:
        by:
          description: "`by` is the credential that started the run, or \"automatic\"."
          type: string
        drill:
          $ref: "#/components/schemas/DrillResult"
        duration_seconds:
          type: number
        ended:
          type: string
          format: date-time
        epoch:
          description: "`epoch` is the one that the run leaves."
          type: integer
          minimum: 0
        error:
          type: string
        expected_seconds:
          type: number
        from:
          $ref: "#/components/schemas/Placement"
        id:
          type: integer
          minimum: 0
        loss_bound_seconds:
          description: "`loss_bound_seconds` is the most writing time that the move can have lost. A run that ended with no promotion has none."
          type: number
        lost_transactions:
          description: "`lost_transactions` counts the transactions that the move left behind, once a node that had them has told."
          type: integer
        moves:
          description: "`moves` are the plans of an evacuation's services. One that is refused has an `error`."
          type: array
          items:
            $ref: "#/components/schemas/Run"
        parent:
          description: "`parent` is the drill, evacuation or other run that this one is part of."
          type: integer
          minimum: 0
        past_runs:
          type: integer
        reason:
          type: string
        recovery:
          $ref: "#/components/schemas/Recovery"
          description: "`recovery` comes only when one run of a service is asked for."
        replace:
          $ref: "#/components/schemas/ReplacePlan"
        rules:
          type: array
          items:
            $ref: "#/components/schemas/Answer"
        runbook:
          type: string
        runbook_version:
          description: "`runbook_version` is zero for a built-in runbook."
          type: integer
        service:
          type: string
        sessions:
          $ref: "#/components/schemas/SessionPlan"
          description: "`sessions` is set for a switchover or a restart of a service that has proxies."
        started:
          type: string
          format: date-time
        status:
          type: string
          examples: [running, succeeded, failed, rolled-back, superseded, aborted]
        steps:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/Step"
        to:
          $ref: "#/components/schemas/Placement"
        unprotected:
          $ref: "#/components/schemas/Unprotected"
          description: "`unprotected` is what the move can lose even with a bound of zero."
        waiting_for_approval:
          description: "`waiting_for_approval` is set while a step waits for an approval."
          type: boolean
        warnings:
          description: The rest come only with a dry run. `expected_seconds` is an estimate from so many past runs.
          type: array
          items:
            type: string
    RunRequest:
      description: RunRequest is what every request for a run has.
      type: object
      properties:
        dry_run:
          description: "`dry_run` checks the safety rules and returns the run that would start."
          type: boolean
        if_epoch:
          description: "`if_epoch`, when set, refuses the request if the service has moved since, so that a request that is sent twice moves it once."
          type: integer
          minimum: 0
        reason:
          type: string
        runbook:
          description: "`runbook`, if set, is used for a move in place of the service's own."
          type: string
    RunbookInfo:
      description: RunbookInfo is a runbook with its past.
      type: object
      required: [name, used_by, versions]
      properties:
        name:
          type: string
        used_by:
          description: "`used_by` is empty for one that only a flag or a drill names."
          type: [array, "null"]
          items:
            type: string
        versions:
          description: "`versions` are the latest, oldest first. A built-in runbook has one, with no time."
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/RunbookVersion"
    RunbookVersion:
      description: RunbookVersion is a runbook as it was once applied.
      type: object
      required: [name, steps]
      properties:
        applied:
          type: string
          format: date-time
        by:
          type: string
        name:
          type: string
        steps:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/RunbooksStep"
        version:
          description: "`version` counts the changes to a runbook that is not built in."
          type: integer
    RunbooksParameters:
      description: Parameters are what the kinds of step need to know. Each uses only its own.
      type: object
      properties:
        approves:
          type: boolean
        args:
          type: array
          items:
            type: string
        body:
          type: string
        channels:
          type: array
          items:
            type: string
        database:
          description: These are for `sql`.
          type: string
        duration_nanoseconds:
          description: "`duration_nanoseconds` is that of a Wait, or the timeout of an Approval, which then `approves` or not."
          type: integer
        message:
          description: "`message` is for Approval and Notify, and `channels` for Notify."
          type: string
        method:
          description: These are for HTTP. `urls`, in place of `url`, has one for each region that the run may go to.
          type: string
        run:
          description: These are for Command.
          type: string
        runbook:
          type: string
        service:
          description: These are for Call.
          type: string
        sql:
          type: string
        status:
          type: integer
        token_env:
          type: string
        token_file:
          type: string
        url:
          type: string
        urls:
          type: object
          additionalProperties:
            type: string
    RunbooksStep:
      description: Step is one idempotent piece of work.
      type: object
      required: [id, kind, deadline_nanoseconds]
      properties:
        attempts:
          description: "`attempts` bounds their number. Zero means MaxAttempts."
          type: integer
        deadline_nanoseconds:
          description: "`deadline_nanoseconds` bounds all the attempts of one execution together."
          type: integer
        harmless:
          description: "`harmless` lets a step of the user's run before an approval."
          type: boolean
        id:
          type: string
        kind:
          type: string
          examples: [revoke, fence, promote, first-write, scale, dns-database, dns, verify, prepare, drain, scale-down, restore, backup, restart, approval, wait, http, sql, command, notify, runbook, drill]
        needs:
          description: "`needs` lists the steps that must be done before this one starts."
          type: array
          items:
            type: string
        on_failure:
          type: string
          examples: [stop, continue, abort]
        undo:
          $ref: "#/components/schemas/RunbooksStep"
          description: "`undo` takes the step back if the run is given up. It has no id and needs nothing."
        with:
          $ref: "#/components/schemas/RunbooksParameters"
    Scheduled:
      description: Scheduled is a switchover that waits for its time.
      type: object
      required: [at, by]
      properties:
        accept_data_loss:
          description: "`accept_data_loss` consents to emptying the unlogged tables."
          type: boolean
        at:
          type: string
          format: date-time
        by:
          type: string
        reason:
          type: string
        to:
          type: string
    ServerStatus:
      description: ServerStatus is one server as the answering server sees it.
      type: object
      required: [name, region, address, up, voter]
      properties:
        address:
          type: string
        name:
          type: string
        region:
          type: string
        up:
          type: boolean
        voter:
          type: boolean
    ServiceEvidence:
      description: ServiceEvidence is one service's part of it. A figure is absent if nothing was measured for it.
      type: object
      required: [name, strategy, objectives, availability_objective_percent, observed_seconds, error_budget_seconds, error_budget_left_seconds, failures, failed_seconds, down_seconds, failovers, switchovers, drills, rehearsals, restore_tests, unsuccessful, entries]
      properties:
        archive_gaps:
          description: "`archive_gaps` are those that overlap the period."
          type: array
          items:
            $ref: "#/components/schemas/ArchiveGap"
        availability_objective_percent:
          type: number
        availability_percent:
          type: number
        class:
          type: string
        down_seconds:
          type: number
        drills:
          type: integer
        entries:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/Entry"
        error_budget_left_seconds:
          type: number
        error_budget_seconds:
          description: "`error_budget_seconds` is the downtime that the objective allows in the whole period. What is left of it may be negative."
          type: number
        failed_seconds:
          type: number
        failovers:
          description: "`failovers` leaves out those of drills, and `drills` leaves out rehearsals."
          type: integer
        failures:
          description: "`failures` are the outages that nobody planned, and `failed_seconds` is their length. `down_seconds` is that of all."
          type: integer
        mttf_seconds:
          type: number
        mttr_seconds:
          type: number
        name:
          type: string
        nines:
          type: number
        objectives:
          $ref: "#/components/schemas/ConfigObjectives"
        observed_seconds:
          description: "`observed_seconds` is the part of the period that the history covers."
          type: number
        rehearsals:
          type: integer
        restore_tests:
          type: integer
        strategy:
          type: string
          examples: [warm-standby, pilot-light, backup-restore, active-active]
        summed:
          description: "`summed` is set if some of what the sums count is too old to be among the entries."
          type: boolean
        switchovers:
          type: integer
        unsuccessful:
          description: "`unsuccessful` counts the runs and tests that did not end well."
          type: integer
    ServiceStatus:
      description: ServiceStatus is one service's state and the reason for it.
      type: object
      required: [name, state, reason, epoch, mode, paused, primary, active_region, nodes, regions]
      properties:
        active_region:
          description: "`active_region` is where regional records and the route check point."
          type: string
        age_seconds:
          description: "`age_seconds` is that of the oldest word from a member that the state rests on."
          type: number
        backups:
          $ref: "#/components/schemas/BackupStatus"
          description: "`backups` is null or absent for a service that has none configured."
        drill:
          description: "`drill` is the run of a drill that is under way."
          type: integer
          minimum: 0
        dropped_regions:
          description: "`dropped_regions` are the regions that its weighted records leave out."
          type: array
          items:
            type: string
        durability:
          description: "`durability` is empty for a service with no database."
          type: string
          examples: [async, sync, sync-strict]
        epoch:
          type: integer
          minimum: 0
        kept:
          description: "`kept` are the data directories that its nodes have set aside."
          type: array
          items:
            $ref: "#/components/schemas/KeptDir"
        lease_suspended:
          description: "`lease_suspended` is set while the primary may run with no timer, since its agent was stopped during a pause."
          type: boolean
        mode:
          type: string
          examples: [automatic, approval, manual]
        name:
          type: string
        nodes:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/NodeStatus"
        paused:
          type: boolean
        primary:
          description: "`primary` is null or absent for a service with no database or none yet."
          oneOf:
            - $ref: "#/components/schemas/Placement"
            - type: "null"
        readiness:
          $ref: "#/components/schemas/ReadinessCheck"
          description: "`readiness` is the latest check of a protected service. It is absent from a change that matters until the next."
        reason:
          type: string
        refusal:
          $ref: "#/components/schemas/Refusal"
          description: "`refusal` is set while the state is blocked."
        regions:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/RegionStatus"
        run:
          description: "`run` is the run in progress, or the failed one that needs attention."
          type: integer
          minimum: 0
        scheduled:
          $ref: "#/components/schemas/Scheduled"
          description: "`scheduled` is a switchover that has yet to start."
        state:
          type: string
          examples: [starting, protected, degraded, failing-over, blocked, paused, down]
        unprotected:
          $ref: "#/components/schemas/Unprotected"
          description: "`unprotected` is what a failover could lose besides what the durability allows."
        warnings:
          description: "`warnings` are things to see to that do not change the state."
          type: array
          items:
            type: string
    SessionPlan:
      description: SessionPlan is what a planned run would do to the sessions that are in proxies now. No session is counted twice.
      type: object
      required: [carried, ended, in_transaction, summary]
      properties:
        carried:
          type: integer
        ended:
          type: integer
        in_transaction:
          description: "`in_transaction` could not be examined. One whose transaction outlasts the drain is ended."
          type: integer
        reasons:
          description: "`reasons` splits `ended`, by words that follow \"it\", such as \"has temporary tables\"."
          type: object
          additionalProperties:
            type: integer
        summary:
          description: "`summary` says all of this in a sentence."
          type: string
        unknown:
          description: "`unknown` are those of the copies that did not answer in time, or had too many to list."
          type: integer
    Sessions:
      description: Sessions are a service's sessions in all its proxies.
      type: object
      required: [service, sessions]
      properties:
        omitted:
          description: "`omitted` counts the sessions that did not fit, and those that the silent copies last reported."
          type: integer
        service:
          type: string
        sessions:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/ListedSession"
        silent:
          description: "`silent` are the copies that did not answer in time, each as \"PROXY on HOST\"."
          type: array
          items:
            type: string
    Span:
      description: Span is a part of a timeline.
      type: object
      required: [start_seconds, length_seconds]
      properties:
        failed:
          type: boolean
        length_seconds:
          type: number
        name:
          type: string
        start_seconds:
          type: number
    Status:
      description: Status is what is true of the cluster now.
      type: object
      required: [cluster, leader, answered_by, stale, paused, servers, services]
      properties:
        answered_by:
          type: string
        cluster:
          type: string
        leader:
          description: "`leader` is empty while there is none."
          type: string
        needs_recovery:
          description: "`needs_recovery` says why there will be no leader until somebody acts, and what to do."
          type: string
        paused:
          type: boolean
        proxies:
          description: "`proxies` are all those of the topology, in order of name."
          type: array
          items:
            $ref: "#/components/schemas/ProxyStatus"
        servers:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/ServerStatus"
        services:
          type: [array, "null"]
          items:
            $ref: "#/components/schemas/ServiceStatus"
        stale:
          description: "`stale` is set when a server with no leader answered from what it last knew."
          type: boolean
        warnings:
          description: "`warnings` are about certificates that will expire unless somebody acts, and channels that fail."
          type: array
          items:
            type: string
    Step:
      description: Step is one step of a run.
      type: object
      required: [id, status, duration_seconds, attempts]
      properties:
        attempts:
          type: integer
        detail:
          description: "`detail` is what the step did, or its last error."
          type: string
        duration_seconds:
          type: number
        ended:
          type: string
          format: date-time
        expected_seconds:
          description: "`expected_seconds` is the median of past runs, in a dry run."
          type: number
        id:
          type: string
        needs:
          type: array
          items:
            type: string
        started:
          type: string
          format: date-time
        status:
          description: "`status` is \"pending\", \"running\", \"done\" or \"failed\"."
          type: string
    SwitchoverRequest:
      description: SwitchoverRequest asks for a move that hands the whole log over.
      type: object
      properties:
        accept_data_loss:
          description: "`accept_data_loss` consents to emptying the unlogged tables."
          type: boolean
        at:
          description: "`at` schedules it. The reply is then the run as it would be now, with no number."
          type: string
          format: date-time
        dry_run:
          description: "`dry_run` checks the safety rules and returns the run that would start."
          type: boolean
        if_epoch:
          description: "`if_epoch`, when set, refuses the request if the service has moved since, so that a request that is sent twice moves it once."
          type: integer
          minimum: 0
        reason:
          type: string
        runbook:
          description: "`runbook`, if set, is used for a move in place of the service's own."
          type: string
        to:
          type: string
    TopologyFile:
      description: TopologyFile is the file that was last applied, with its comments.
      type: object
      required: [version, file]
      properties:
        file:
          type: [string, "null"]
          contentEncoding: base64
        version:
          type: integer
          minimum: 0
    UnknownLoss:
      description: UnknownLoss is a node that may hold commits which the primary lacks.
      type: object
      required: [node, reason]
      properties:
        node:
          type: string
        reason:
          type: string
    Unprotected:
      description: Unprotected is what a move can lose although commits wait for the standby.
      type: object
      properties:
        asynchronous:
          $ref: "#/components/schemas/Names"
          description: "`asynchronous` are the roles, databases, subscriptions and functions whose commits do not wait for the standby."
        unlogged:
          $ref: "#/components/schemas/Names"
          description: "`unlogged` are the unlogged tables and sequences that hold data. Any move empties them."
        unsafe:
          $ref: "#/components/schemas/Names"
          description: "`unsafe` are the settings, such as fsync, that are off on a node, so that a crash of its host can undo commits."
    WalPosition:
      description: Position is how far a node's log reaches.
      type: object
      properties:
        lsn:
          type: string
        timeline:
          type: integer
          minimum: 0
