openapi: 3.1.0
info:
  title: Sallyport admin API
  version: "1"
  description: See admin-api.md. An error is one sentence of plain text. Every GET also answers HEAD.
servers: [{url: "http://127.0.0.1:9090/api/v1"}]
security: [{token: []}]

paths:
  /overview:
    get:
      summary: The state of the process, and its traffic over the last hour
      responses:
        "200": {description: The overview, content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}}
        "401": &401 {$ref: "#/components/responses/NoToken"}
  /transactions:
    get:
      summary: The records that ended last, newest first
      parameters:
        - &taskId {name: id, in: query, description: A task's id or a trace's, schema: &text {type: string}}
        - &taskReference {name: reference, in: query, description: The start of a task's id, schema: *text}
        - &user {name: user, in: query, schema: *text}
        - &rule {name: rule, in: query, schema: *text}
        - &server {name: server, in: query, description: A host with or without a port, schema: *text}
        - &kind {name: kind, in: query, schema: &kinds {enum: [request, tunnel, push, udp]}}
        - &outcome {name: outcome, in: query, description: "An outcome, `refused` or `failed`", schema: *text}
        - {name: limit, in: query, description: At most `limits.recent_transactions`, schema: &count {type: integer, minimum: 0}}
        - {name: after, in: query, description: An earlier answer's `cursor`, schema: *text}
      responses:
        "200": {description: The records, content: {application/json: {schema: {$ref: "#/components/schemas/Transactions"}}}}
        "400": &400 {$ref: "#/components/responses/Invalid"}
        "401": *401
  /tunnels:
    get:
      summary: The open tunnels, newest first
      parameters:
        [*taskId, *taskReference, *user, *rule, *server, *kind, *outcome,
         {name: limit, in: query, description: "At most 10,000 are listed", schema: {type: integer, minimum: 0, default: 1000}}]
      responses:
        "200": {description: The tunnels, content: {application/json: {schema: {$ref: "#/components/schemas/Tunnels"}}}}
        "400": *400
        "401": *401
  /tunnels/{id}:
    parameters: [&id {name: id, in: path, required: true, schema: *text}]
    delete:
      summary: Close a tunnel
      responses:
        "200": {description: It is closed, content: &sentence {text/plain: {schema: *text}}}
        "401": *401
        "403": &403 {$ref: "#/components/responses/ReadOnly"}
        "404": {description: No such tunnel is open, content: *sentence}
  /servers:
    get:
      summary: The servers that were lately reached or tried
      responses:
        "200": {description: The servers, content: {application/json: {schema: {$ref: "#/components/schemas/Servers"}}}}
        "401": *401
  /explain:
    get:
      summary: What the serving configuration does with one user's request
      parameters:
        - {name: target, in: query, required: true, description: "`host:port` or a URL", schema: *text}
        - {name: method, in: query, description: The method of the request for a URL; GET by default, schema: *text}
        - {name: user, in: query, required: true, schema: *text}
        - {name: group, in: query, schema: &texts {type: array, items: *text}}
        - &app {name: app, in: query, schema: *text}
        - {name: device, in: query, description: "One of the user's devices, whose app and groups then count", schema: *text}
      responses:
        "200": {description: The decision, content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        "400": *400
        "401": *401
  /who-can:
    get:
      summary: The users who can reach a target now
      parameters:
        - {name: target, in: query, required: true, description: "`host:port` or a URL", schema: *text}
        - {name: method, in: query, description: The method of the request for a URL; GET by default, schema: *text}
      responses:
        "200": {description: The users, content: {application/json: {schema: {$ref: "#/components/schemas/WhoCan"}}}}
        "400": *400
        "401": *401
        "503": {$ref: "#/components/responses/RegistryFault"}
  /rules:
    get:
      summary: A page of the entries of `servers`, in the file's order, and up to 1,000 of `deny`
      parameters:
        - &words {name: search, in: query, description: Up to eight words that must all occur, schema: *text}
        - {name: target, in: query, description: "Only those that count for the host of this `host:port` or URL", schema: *text}
        - {name: after, in: query, description: An earlier page's `next`, schema: *text}
        - {name: limit, in: query, description: "Brought within 1 to 1,000", schema: {type: integer, minimum: 0, default: 100}}
      responses:
        "200": {description: The page, content: {application/json: {schema: {$ref: "#/components/schemas/Rules"}}}}
        "400": *400
        "401": *401
        "503": {$ref: "#/components/responses/RegistryFault"}
  /search:
    get:
      summary: The users, devices and servers that have some words in their names
      parameters: [{name: text, in: query, required: true, description: Up to eight words, schema: *text}]
      responses:
        "200": {description: Up to 20 of each, content: {application/json: {schema: {$ref: "#/components/schemas/Search"}}}}
        "400": *400
        "401": *401
        "503": {$ref: "#/components/responses/RegistryFault"}
  /person:
    get:
      summary: All that the registry and the configuration have under a name, which may be nothing
      parameters: [{name: user, in: query, required: true, schema: *text}]
      responses:
        "200": {description: The person, content: {application/json: {schema: {$ref: "#/components/schemas/Person"}}}}
        "400": *400
        "401": *401
        "503": {$ref: "#/components/responses/RegistryFault"}
  /nodes:
    get:
      summary: The gateways that share the registry, or this one alone
      responses:
        "200": {description: The nodes, content: {application/json: {schema: {$ref: "#/components/schemas/Nodes"}}}}
        "401": *401
        "503": {$ref: "#/components/responses/RegistryFault"}
  /reload:
    post:
      summary: Read the configuration again
      responses:
        "200": {description: It is in force, content: {application/json: {schema: {$ref: "#/components/schemas/Reload"}}}}
        "401": *401
        "403": *403
        "422": {description: The file is invalid and the old configuration serves, content: *sentence}
  /upgrade:
    post:
      summary: Hand over to a new process
      responses:
        "200": {description: It serves, content: {application/json: {schema: {$ref: "#/components/schemas/Upgrade"}}}}
        "401": *401
        "403": *403
        "409": {description: It did not take over, content: *sentence}
  /access-keys:
    get:
      summary: A page of access keys, without their secrets
      parameters:
        - *user
        - {name: state, in: query, schema: {enum: [unused, used, revoked, expired]}}
        - &after {name: after, in: query, description: An earlier page's `next`, schema: *text}
        - &limit {name: limit, in: query, description: "Brought within 1 to 1,000", schema: {type: integer, minimum: 0, default: 100}}
      responses:
        "200": {description: The page, content: {application/json: {schema: {$ref: "#/components/schemas/AccessKeys"}}}}
        "400": *400
        "401": *401
        "404": &404 {$ref: "#/components/responses/Missing"}
        "503": &503 {$ref: "#/components/responses/RegistryFault"}
    post:
      summary: Issue a key for one user, or for all of a list or none
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/AccessKeyOrder"}}}}
      responses:
        "200":
          description: One key for `user` and a list for `users`, each with its `accessKey`
          content:
            application/json:
              schema: {oneOf: [{$ref: "#/components/schemas/AccessKey"}, {$ref: "#/components/schemas/AccessKeys"}]}
        "400": *400
        "401": *401
        "403": *403
        "404": *404
        "409": {description: A user is disabled, content: *sentence}
        "413": &413 {$ref: "#/components/responses/TooLarge"}
        "503": *503
  /access-keys/{id}:
    parameters: [*id]
    delete:
      summary: Revoke a key
      responses:
        "200": {description: The key, content: {application/json: {schema: {$ref: "#/components/schemas/AccessKey"}}}}
        "401": *401
        "403": *403
        "404": *404
        "409": {description: It has been used, content: *sentence}
        "503": *503
  /devices:
    get:
      summary: A page of devices
      parameters:
        [*user, *app, *after, *limit,
         {name: expiring, in: query, description: "Only those with `isExpiring`", schema: {enum: ["true", "false"]}},
         {name: machine, in: query, description: "Only those on these machines: up to 100 ids, with commas", schema: {type: string}},
         {name: state, in: query, schema: &states {enum: [active, blocked, locked, wipe_pending, wiped]}}]
      responses:
        "200": &devices {description: The devices, content: {application/json: {schema: {$ref: "#/components/schemas/Devices"}}}}
        "400": *400
        "401": *401
        "404": *404
        "503": *503
    post:
      summary: Enrol a device without an access key
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/EnrolmentOrder"}}}}
      responses:
        "200": {description: It is enrolled, content: {application/json: {schema: {$ref: "#/components/schemas/Enrolment"}}}}
        "400": *400
        "401": *401
        "403": *403
        "404": *404
        "409": {description: The user is disabled or not entitled, content: *sentence}
        "413": *413
        "503": *503
  /devices/{id}:
    parameters: [*id]
    get:
      summary: One device
      responses:
        "200": &device {description: The device, content: {application/json: {schema: {$ref: "#/components/schemas/Device"}}}}
        "401": *401
        "404": *404
        "503": *503
  /devices/{id}/unlock-key:
    parameters: [*id]
    post:
      summary: Issue the key that lifts a lock, or recovers a password
      responses:
        "200": {description: The key, content: {application/json: {schema: {$ref: "#/components/schemas/UnlockKey"}}}}
        "401": *401
        "403": *403
        "404": *404
        "409": {description: "The device is wiped, or is not locked and the policy allows no recovery", content: *sentence}
        "503": *503
  /devices/{id}/expire-password:
    parameters: [*id]
    post:
      summary: Lock a device until its user has chosen a new password
      responses:
        "200": *device
        "401": *401
        "403": *403
        "404": *404
        "409": {description: "There is no password policy, or the device has no store or is wiped", content: *sentence}
        "503": *503
  /devices/{id}/log-request:
    parameters: [*id]
    post:
      summary: Ask a device to upload its activity log
      responses:
        "200": &log {description: The log, content: {application/json: {schema: {$ref: "#/components/schemas/Log"}}}}
        "401": *401
        "403": *403
        "404": *404
        "409": &noLog {description: "Logs are off, or the device is wiped or has no library that keeps a log", content: *sentence}
        "503": *503
  /devices/{id}/log-detail:
    parameters: [*id]
    post:
      summary: Have a device log every task for a time
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/LogDetailOrder"}}}}
      responses:
        "200": {description: When detail ends, content: {application/json: {schema: {$ref: "#/components/schemas/LogDetail"}}}}
        "400": *400
        "401": *401
        "403": *403
        "404": *404
        "409": *noLog
        "413": *413
        "503": *503
  /devices/{id}/{action}:
    parameters: [*id, &action {name: action, in: path, required: true, schema: {enum: [block, unblock, lock, wipe]}}]
    post:
      summary: Block, unblock, lock or wipe a device
      responses: {"200": *device, "401": *401, "403": *403, "404": *404, "503": *503}
  /devices/{id}/machine/{action}:
    parameters: [*id, *action]
    post:
      summary: Block, unblock, lock or wipe a device and its user's other devices on the same machine
      responses: {"200": *devices, "401": *401, "403": *403, "404": *404, "503": *503}
  /relay-settings:
    get:
      summary: All of an Apple profile but its identity
      responses:
        "200": {description: The settings, content: {application/json: {schema: {$ref: "#/components/schemas/RelaySettings"}}}}
        "401": *401
        "409": {description: "No listed name can be matched, or the gateway's own is unknown", content: *sentence}
  /disabled-users:
    get:
      summary: A page of the disabled users' names
      parameters: [*after, *limit]
      responses:
        "200": {description: The page, content: {application/json: {schema: {$ref: "#/components/schemas/Users"}}}}
        "400": *400
        "401": *401
        "404": *404
        "503": *503
  /users:
    get:
      summary: A page of users, sorted by name
      parameters:
        - {name: search, in: query, description: A part of the name, schema: *text}
        - {name: source, in: query, schema: &sources {enum: [activation, local, csv, scim, ldap, oidc]}}
        - *after
        - *limit
      responses:
        "200": {description: The page, content: {application/json: {schema: {$ref: "#/components/schemas/UserPage"}}}}
        "400": *400
        "401": *401
        "404": *404
        "503": *503
    post:
      summary: Add a user
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewUser"}}}}
      responses:
        "200": &oneUser {description: The user, content: {application/json: {schema: {$ref: "#/components/schemas/User"}}}}
        "400": *400
        "401": *401
        "403": *403
        "404": *404
        "409": {description: The name is in use, content: *sentence}
        "413": *413
        "503": *503
  /users/{user}:
    parameters: [&name {name: user, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}]
    get:
      summary: A user with their devices
      responses: {"200": *oneUser, "400": *400, "401": *401, "404": *404, "503": *503}
    patch:
      summary: Rename a user, or set their end date
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/UserChange"}}}}
      responses:
        "200": *oneUser
        "400": *400
        "401": *401
        "403": *403
        "404": *404
        "409": {description: "The name is in use, or a directory gives it", content: *sentence}
        "413": *413
        "503": *503
    delete:
      summary: Delete a user, and block their devices
      responses:
        "200": &effect {description: What it touched, content: {application/json: {schema: {$ref: "#/components/schemas/Effect"}}}}
        "400": *400
        "401": *401
        "403": *403
        "404": *404
        "503": *503
  /groups:
    get:
      summary: A page of groups
      parameters: [*after, *limit]
      responses:
        "200": &groupPage {description: The groups, content: {application/json: {schema: {$ref: "#/components/schemas/GroupPage"}}}}
        "400": *400
        "401": *401
        "404": *404
        "503": *503
  /groups/{group}:
    parameters: [{name: group, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}]
    patch:
      summary: Set the end date of the groups with a name
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/GroupChange"}}}}
      responses: {"200": *groupPage, "400": *400, "401": *401, "403": *403, "404": *404, "413": *413, "503": *503}
  /users/{user}/disable:
    parameters: [*name]
    post:
      summary: End a user's credentials and tunnels, and revoke their unused keys
      responses: {"200": *effect, "400": *400, "401": *401, "403": *403, "404": *404, "503": *503}
  /users/{user}/enable:
    parameters: [*name]
    post:
      summary: Let a user's credentials count again
      responses: {"200": *effect, "400": *400, "401": *401, "403": *403, "404": *404, "503": *503}
  /users/{user}/groups:
    parameters: [*name]
    put:
      summary: Replace a user's groups, and those of their devices and unused keys
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Membership"}}}}
      responses: {"200": *effect, "400": *400, "401": *401, "403": *403, "404": *404, "413": *413, "503": *503}
    patch:
      summary: Add and remove groups
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/MembershipChange"}}}}
      responses:
        "200": *effect
        "400": *400
        "401": *401
        "403": *403
        "404": *404
        "409": {description: A directory gives the group, content: *sentence}
        "413": *413
        "503": *503
  /users/{user}/devices/{action}:
    parameters: [*name, *action]
    post:
      summary: Block, unblock, lock or wipe all of a user's devices
      responses: {"200": *devices, "400": *400, "401": *401, "403": *403, "404": *404, "503": *503}
  /compliance:
    get:
      summary: A page of devices, with the compliance rules that each breaks. A page that has `next` may be short or empty
      parameters:
        [*user, {name: app, in: query, schema: *text},
         {name: status, in: query, schema: &standings {enum: [compliant, violating, unknown, exempt]}}, *after, *limit]
      responses:
        "200": {description: The page, content: {application/json: {schema: {$ref: "#/components/schemas/Compliance"}}}}
        "400": *400
        "401": *401
        "404": *404
        "503": *503
  /channels:
    get:
      summary: A page of push channels, oldest first and without their tokens
      parameters: [*user, {name: device, in: query, schema: *text}, *after, *limit]
      responses:
        "200": {description: The page, content: {application/json: {schema: {$ref: "#/components/schemas/Channels"}}}}
        "400": *400
        "401": *401
        "404": *404
        "503": *503
  /logs:
    get:
      summary: A page of the logs that devices have uploaded or been asked for, newest first
      parameters: [*user, {name: device, in: query, schema: *text}, *after, *limit]
      responses:
        "200": {description: The page, content: {application/json: {schema: {$ref: "#/components/schemas/Logs"}}}}
        "400": *400
        "401": *401
        "404": *404
        "503": *503
  /logs/{id}:
    parameters: [*id]
    get:
      summary: Download what has arrived of a log
      responses:
        "200": {description: Lines of printable ASCII, content: {text/plain: {schema: *text}}}
        "401": *401
        "403": *403
        "404": *404
        "409": {description: The device has not begun the upload, content: *sentence}
        "503": *503
    delete:
      summary: Delete a log, or withdraw the request for it
      responses: {"200": *log, "401": *401, "403": *403, "404": *404, "503": *503}
  /user-syncs:
    post:
      summary: Make the users match a list
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/UserSync"}}}}
      responses:
        "200": &synced {description: What changed, content: {application/json: {schema: {$ref: "#/components/schemas/SyncReport"}}}}
        "400": *400
        "401": *401
        "403": *403
        "404": *404
        "409": &unconfirmed {description: It would go beyond directory.max_disabled, content: *sentence}
        "413": *413
        "503": *503
  /directory-syncs:
    post:
      summary: Sync with the LDAP directory now
      requestBody: {required: false, content: {application/json: {schema: {$ref: "#/components/schemas/DirectorySync"}}}}
      responses:
        "200": *synced
        "400": *400
        "401": *401
        "403": *403
        "404": *404
        "409": *unconfirmed
        "413": *413
        "502": {description: The directory could not be read whole, content: *sentence}
        "503": *503
  /directory-syncs/latest:
    get:
      summary: The result of this node's last LDAP sync
      responses:
        "200": {description: It is empty before the first, content: {application/json: {schema: {$ref: "#/components/schemas/SyncStatus"}}}}
        "401": *401
        "404": *404
  /report:
    get:
      summary: Who reached or was refused which server, summed over whole days in UTC
      parameters:
        - *user
        - *server
        - {name: outcome, in: query, description: "reached, refused, failed, abandoned or an outcome's name", schema: *text}
        - {name: since, in: query, description: "A date, or a time back from now such as 7d; 30d by default", schema: *text}
        - {name: until, in: query, description: The last day; today by default, schema: *text}
        - {name: by, in: query, schema: {enum: [access, device, server, day, app, version, os], default: access}}
      responses:
        "200": {description: The rows, content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}}
        "400": *400
        "401": *401
        "404": *404
        "503": *503
  /incidents:
    get:
      summary: The latest tasks of all nodes that were refused, failed or were slow, newest first
      parameters: [*user, *server, {name: kind, in: query, schema: &incidentKinds {enum: [refused, failed, slow]}}, *taskReference, *limit]
      responses:
        "200": {description: The incidents, content: {application/json: {schema: {$ref: "#/components/schemas/Incidents"}}}}
        "400": *400
        "401": *401
        "404": *404
        "503": *503
  /audit:
    get:
      summary: A page of the audit log, newest first
      parameters: [{name: actor, in: query, schema: *text}, {name: subject, in: query, schema: *text}, *words, *after, *limit]
      responses:
        "200": {description: The page, content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}}
        "400": *400
        "401": *401
        "404": *404
        "503": *503
  /signing-keys:
    post:
      summary: Sign assertions with a new key from now on
      parameters:
        - {name: withdraw, in: query, description: Stop publishing the earlier keys, schema: {type: boolean}}
      responses:
        "200": {description: The key's id, content: {application/json: {schema: {$ref: "#/components/schemas/SigningKey"}}}}
        "401": *401
        "403": *403
        "404": *404
        "503": *503

components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  responses:
    Invalid: {description: A parameter or the body is invalid, content: *sentence}
    NoToken: {description: The token is missing or unknown, content: *sentence}
    ReadOnly: {description: The token's access does not allow this, content: *sentence}
    Missing: {description: "There is no such thing, or the gateway has no registry", content: *sentence}
    TooLarge: {description: The body is too large, content: *sentence}
    RegistryFault: {description: "The registry can't be read or written, the caller has too much under way, or a node is not yet upgraded", content: *sentence}
  schemas:
    Name: {type: string, minLength: 1, maxLength: 256, description: "At most 256 bytes, and no control character"}
    Groups: {type: array, maxItems: 1024, items: {$ref: "#/components/schemas/Name"}}
    Lifetime: {type: integer, minimum: 1, maximum: 315360000, description: In seconds}
    Overview:
      type: object
      additionalProperties: false
      required: [version, startedAt, loadedAt, warnings, blockedProtocols, openConnections, openTunnels, samples]
      properties:
        version: *text
        startedAt: &time {type: string, format: date-time}
        loadedAt: *time
        reloadError: *text
        warnings: *texts
        blockedProtocols: *texts
        openConnections: *count
        openTunnels: *count
        samples:
          type: array
          items:
            type: object
            description: Five seconds of traffic, with percentiles of the wait for a response
            additionalProperties: false
            required: [time, seconds, transactions, refused, failed]
            properties:
              {time: *time, seconds: &seconds {type: number, minimum: 0}, transactions: *count, refused: *count,
               failed: *count, p50: *seconds, p90: *seconds, p99: *seconds}
    Transactions:
      type: object
      additionalProperties: false
      required: [cursor, isComplete, transactions]
      properties:
        cursor: *text
        isComplete: {type: boolean, description: False if matches may be missing}
        transactions: {type: array, items: {$ref: "#/components/schemas/Record"}}
    Record:
      type: object
      description: See records.md. Every member is present, and what is unknown is null.
      additionalProperties: false
      required: [id, kind, outcome, wouldDeny, taskInterval, redirectCount, transactionMetrics]
      properties:
        id: *text
        traceId: &textOrNull {type: [string, "null"]}
        kind: *kinds
        outcome: *text
        cause: *textOrNull
        user: *textOrNull
        groups: &textsOrNull {type: [array, "null"], items: *text}
        certificateGroups: *textsOrNull
        device: *textOrNull
        app: *textOrNull
        clientAddress: *textOrNull
        clientProtocol: *textOrNull
        rule: *textOrNull
        wouldDeny: &flag {type: boolean}
        isProbe: *flag
        isTerminated: *flag
        tunnelId: *text
        isPublished: *flag
        datagrams:
          type: object
          description: Only in the record of a UDP flow
          additionalProperties: false
          required: [sent, received, droppedToServer, droppedToDevice]
          properties: {sent: *count, received: *count, droppedToServer: *count, droppedToDevice: *count}
        taskInterval:
          {type: object, additionalProperties: false, required: [start, duration], properties: {start: *time, duration: *seconds}}
        redirectCount: *count
        transactionMetrics: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
    Attempt:
      type: object
      additionalProperties: false
      required: [request, response, fetchStartDate, resourceFetchType]
      properties:
        request: {type: object, additionalProperties: false, properties: {method: *textOrNull, url: *textOrNull}}
        response: {type: object, additionalProperties: false, properties: {status: &countOrNull {type: [integer, "null"]}}}
        networkProtocolName: *textOrNull
        isProxyConnection: *flag
        isReusedConnection: *flag
        isMultipath: *flag
        resourceFetchType: {enum: [networkLoad, serverPush, unknown]}
        fetchStartDate: *time
        domainLookupStartDate: &timeOrNull {type: [string, "null"], format: date-time}
        domainLookupEndDate: *timeOrNull
        connectStartDate: *timeOrNull
        secureConnectionStartDate: *timeOrNull
        secureConnectionEndDate: *timeOrNull
        connectEndDate: *timeOrNull
        requestStartDate: *timeOrNull
        requestEndDate: *timeOrNull
        responseStartDate: *timeOrNull
        responseEndDate: *timeOrNull
        countOfRequestHeaderBytesSent: *count
        countOfRequestBodyBytesSent: *count
        countOfRequestBodyBytesBeforeEncoding: *count
        countOfResponseHeaderBytesReceived: *count
        countOfResponseBodyBytesReceived: *count
        countOfResponseBodyBytesAfterDecoding: *count
        localAddress: *textOrNull
        localPort: *countOrNull
        remoteAddress: *textOrNull
        remotePort: *countOrNull
        negotiatedTLSProtocolVersion: *textOrNull
        negotiatedTLSCipherSuite: *textOrNull
        domainResolutionProtocol: {enum: [udp, tcp, unknown]}
    Tunnels:
      type: object
      additionalProperties: false
      required: [total, tunnels]
      properties:
        total: *count
        tunnels:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [id, user, server, start, duration, bytesSent, bytesReceived]
            properties:
              {id: *text, user: *text, device: *text, app: *text, clientAddress: *text, server: *text, remoteAddress: *text,
               rule: *text, tlsVersion: *text, isTerminated: *flag, isUDP: *flag, tunnelId: *text,
               start: *time, duration: *seconds, bytesSent: *count, bytesReceived: *count}
    Servers:
      type: object
      additionalProperties: false
      required: [servers, membersSetAside]
      properties: {servers: {type: array, items: {$ref: "#/components/schemas/Server"}}, membersSetAside: *texts}
    Server:
      type: object
      additionalProperties: false
      required: [server, isHealthy, answers, failures, tlsVersions]
      properties:
        server: *text
        rule: *text
        isHealthy: {type: boolean, description: Whether the last thing that it did was to answer}
        answers: *count
        failures: *count
        lastAnswer: *time
        lastFailure:
          type: object
          additionalProperties: false
          required: [time, outcome]
          properties: {time: *time, outcome: *text, cause: *text}
        tlsVersions:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [version, count, lastSeen]
            properties: {version: *text, count: *count, lastSeen: *time}
    Explanation:
      type: object
      required: [target, user, groups, isAllowed, outcome, wouldDeny, reason, notes]
      properties:
        {target: *text, user: *text, groups: *texts, app: *text, isAllowed: *flag, outcome: *text, rule: *text,
         request: *text, wouldDeny: *flag, reason: *text, notes: *texts}
    Reload:
      type: object
      additionalProperties: false
      required: [warnings, needsRestart]
      properties: {warnings: *texts, needsRestart: *texts}
    Upgrade: {type: object, additionalProperties: false, required: [pid], properties: {pid: *count}}
    AccessKeyOrder:
      type: object
      additionalProperties: false
      oneOf: [{required: [user]}, {required: [users]}]
      properties:
        user: &Name {$ref: "#/components/schemas/Name"}
        groups: &Groups {$ref: "#/components/schemas/Groups"}
        deviceName: {type: string, description: "What lists call the device, in place of any name that it reports; cut to 64 characters"}
        users:
          type: array
          description: The order's `groups` are added to each one's
          maxItems: 10000
          items: {type: object, additionalProperties: false, required: [user], properties: {user: *Name, groups: *Groups}}
        app: *Name
        lifetime: {$ref: "#/components/schemas/Lifetime", description: "`registry.key_lifetime` unless given"}
    AccessKey:
      type: object
      additionalProperties: false
      required: [id, user, groups, created, expires, state]
      properties:
        id: *text
        user: *text
        groups: *texts
        app: *text
        created: *time
        expires: *time
        state: {enum: [unused, used, revoked, expired]}
        device: {type: string, description: The one that it activated}
        isFromHelpdesk: *flag
        accessKey: &secret {type: string, pattern: "^[A-Za-z0-9]{15}$", description: Only in the answer that issues it}
    AccessKeys:
      type: object
      additionalProperties: false
      required: [accessKeys]
      properties: {accessKeys: {type: array, items: {$ref: "#/components/schemas/AccessKey"}}, next: *text}
    EnrolmentOrder:
      type: object
      additionalProperties: false
      required: [user, app, csr]
      properties:
        user: *Name
        groups: *Groups
        app: *Name
        appVersion: {type: string, maxLength: 64}
        name: {type: string, description: What lists call the device}
        csr: &pem {type: string, description: In PEM form}
        lifetime: {$ref: "#/components/schemas/Lifetime", default: 31536000}
    Enrolment:
      {type: object, additionalProperties: false, required: [device, certificate], properties: {device: *text, certificate: *pem}}
    Device:
      type: object
      additionalProperties: false
      required: [id, user, groups, app, state, effectiveState, isBlocked, isLocked, isUserDisabled, activated, certificateExpires,
                 isExpiring]
      properties:
        {id: *text, user: *text, groups: *texts, app: *text, appVersion: *text, libraryVersion: *text, state: *states,
         effectiveState: {enum: [active, blocked, locked, wipe_pending, wiped, user_disabled, not_entitled, expired, sign_in_required,
                                 noncompliant, voucher_blocked, voucher_ended]},
         machine: {type: string, description: "The same for one user's devices on one machine"},
         vouchedBy: {type: string, description: "The device that vouched for its activation"},
         refusedBecauseOf: {type: string, description: "The voucher, however far up the chain, that is blocked or has ended"},
         name: *text, os: *text, ownGroups: *texts, signInBy: *time, lastSeen: *time, lastAddress: *text,
         isBlocked: *flag, isLocked: *flag, isUserDisabled: *flag, activated: *time, certificateExpires: *time,
         isRecoverable: {type: boolean, description: "An unlock key can replace its store's password"}, canExpirePassword: *flag,
         isExpiring: {type: boolean, description: "Its certificate runs out within 30 days, and it won't renew by itself"}}
    Devices:
      type: object
      additionalProperties: false
      required: [devices]
      properties: {devices: {type: array, items: {$ref: "#/components/schemas/Device"}}, next: *text}
    RelaySettings:
      type: object
      additionalProperties: false
      required: [gateway, authorities, match, notes]
      properties:
        gateway: *text
        authorities:
          type: array
          items: {type: object, additionalProperties: false, required: [name, pem], properties: {name: *text, pem: *text}}
        match:
          type: object
          additionalProperties: false
          required: [MatchDomains]
          properties: {MatchDomains: *texts, ExcludedDomains: *texts, ExcludedFQDNs: *texts}
        notes: *texts
    UnlockKey:
      {type: object, additionalProperties: false, required: [unlockKey, expires], properties: {unlockKey: *secret, expires: *time}}
    Users: {type: object, additionalProperties: false, required: [users], properties: {users: *texts, next: *text}}
    Membership: {type: object, additionalProperties: false, required: [groups], properties: {groups: *Groups}}
    Effect:
      type: object
      additionalProperties: false
      required: [user, devices, accessKeys]
      properties:
        user: *text
        devices: *count
        accessKeys: *count
        groups: {type: array, items: *text, description: "All that the user or a device has, unless just those that were put"}
        state: {enum: [inactive, ended], description: Why an enabled user is still refused}
    MembershipChange: {type: object, additionalProperties: false, minProperties: 1, properties: {add: *Groups, remove: *Groups}}
    NewUser:
      type: object
      additionalProperties: false
      required: [user]
      properties:
        user: *Name
        groups: *Groups
        until: &until {type: string, description: "A date, a time with its zone, or `never`"}
    UserChange: {type: object, additionalProperties: false, minProperties: 1, properties: {name: *Name, until: *until}}
    User:
      type: object
      description: Only the answer about a single user has `memberships`, `devices` and `notes`
      additionalProperties: false
      required: [user, id, source, state, groups, created]
      properties:
        user: *text
        id: *text
        source: *sources
        state: {enum: [active, disabled, inactive, ended]}
        groups: *texts
        until: *time
        externalId: {type: string, description: The source's own id}
        subject: {type: string, description: The issuer and subject of the linked sign-in}
        created: *time
        memberships:
          type: array
          items: {type: object, additionalProperties: false, required: [group, source], properties: {group: *text, source: *sources}}
        devices: {type: array, items: {$ref: "#/components/schemas/Device"}}
        notes: *texts
    Person:
      type: object
      additionalProperties: false
      required: [user, groups, hasToken, isDisabled, isProtected]
      properties:
        user: *text
        account: {$ref: "#/components/schemas/User"}
        groups:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [group, source, hasEnded]
            properties:
              group: *text
              source: {anyOf: [*sources, {enum: [configuration, token, device]}]}
              until: *time
              hasEnded: *flag
              device: {type: string, description: The one device that has it}
        hasToken: *flag
        isDisabled: *flag
        isProtected: {type: boolean, description: Whether the helpdesk may not act on them}
    Search:
      type: object
      additionalProperties: false
      required: [users, otherUsers, devices, servers, isComplete]
      properties:
        users: {type: array, items: {$ref: "#/components/schemas/User"}}
        otherUsers: {type: array, items: *text, description: Names of tokens and recent records that have no row}
        devices: {type: array, items: {$ref: "#/components/schemas/Device"}}
        servers: *texts
        isComplete: {type: boolean, description: False if a list was cut}
    Rules:
      type: object
      additionalProperties: false
      required: [rules, deny]
      properties:
        rules:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [host, ports, udpPorts, allow, except, paths, tls, isEnforced, isTerminated, isPublished]
            properties:
              host: *text
              ports: *texts
              udpPorts: *texts
              only: {enum: [requests, tunnels]}
              allow: *texts
              except: *texts
              paths:
                type: array
                items: {type: object, additionalProperties: false, properties: {prefix: *text, methods: *texts, allow: *texts}}
              tls: *text
              isEnforced: *flag
              isTerminated: *flag
              isPublished: *flag
        deny: *texts
        next: *text
    UserPage:
      type: object
      additionalProperties: false
      required: [users]
      properties: {users: {type: array, items: {$ref: "#/components/schemas/User"}}, next: *text}
    GroupChange: {type: object, additionalProperties: false, required: [until], properties: {until: *until}}
    GroupPage:
      type: object
      additionalProperties: false
      required: [groups]
      properties:
        next: *text
        groups:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [group, id, source, members]
            properties: {group: *text, id: *text, source: *sources, members: *count, until: *time}
    Compliance:
      type: object
      additionalProperties: false
      required: [rules, devices]
      properties:
        rules:
          type: object
          additionalProperties: false
          properties:
            {os_version: &ruleAction {enum: [report, block, wipe]}, debugger: *ruleAction, last_contact: *ruleAction}
        devices:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [id, user, app, state, status, violations]
            properties:
              {id: *text, user: *text, name: *text, app: *text, libraryVersion: *text, osId: *text, osVersion: *text,
               lastSeen: *time, state: *states, status: *standings,
               violations: {type: array, items: {$ref: "#/components/schemas/Violation"}}}
        next: *text
    Violation:
      type: object
      additionalProperties: false
      required: [rule, action, reason]
      properties: {rule: {enum: [os_version, debugger, last_contact]}, action: *ruleAction, reason: *text}
    Channel:
      type: object
      additionalProperties: false
      required: [id, device, created, isConnected, acceptedMessages, queuedMessages, queuedBytes, hasPingAddress]
      properties:
        id: *text
        name: *text
        device: *text
        user: *text
        app: *text
        created: *time
        isConnected: {type: boolean, description: Whether the device has an event stream open to this process}
        acceptedMessages: *count
        queuedMessages: *count
        queuedBytes: *count
        hasPingAddress: *flag
        pingFailure: {type: integer, minimum: 600, maximum: 605, description: "Why the last ping failed, if it did"}
    Log:
      type: object
      additionalProperties: false
      required: [id, device, state, time, received, isReadable]
      properties:
        {id: *text, device: *text, user: *text, app: *text, state: {enum: [requested, partial, complete]},
         requestedBy: *text, time: *time, size: *count, received: *count,
         isReadable: {type: boolean, description: Whether the caller may download it}}
    Logs:
      type: object
      additionalProperties: false
      required: [logs, devices]
      properties:
        logs: {type: array, items: {$ref: "#/components/schemas/Log"}}
        next: *text
        maxDetail: {type: integer, description: In seconds; absent while logs are off}
        devices:
          type: array
          description: The devices that user and device name, apart from wiped ones
          items:
            type: object
            additionalProperties: false
            required: [id, user, app]
            properties:
              {id: *text, user: *text, name: *text, app: *text, detailUntil: *time,
               refusal: {type: string, description: Why the caller can't ask it for its log or for detail}}
    LogDetailOrder:
      type: object
      additionalProperties: false
      required: [duration]
      properties:
        duration: {type: integer, minimum: 0, description: "In seconds, up to registry.device_logs.max_detail; 0 ends detail"}
    LogDetail:
      type: object
      additionalProperties: false
      required: [device]
      properties: {device: *text, detailUntil: *time}
    Channels:
      type: object
      additionalProperties: false
      required: [channels]
      properties: {channels: {type: array, items: {$ref: "#/components/schemas/Channel"}}, next: *text}
    Node:
      type: object
      additionalProperties: false
      required: [name, version, configurationDigest, startedAt, seenAt, isSilent, isAnswering]
      properties:
        name: {type: string, description: Its host's name and the address that it listens on}
        version: *text
        configurationDigest: {type: string, description: The SHA-256 of the configuration file in force}
        startedAt: *time
        seenAt: *time
        isSilent: {type: boolean, description: Whether it has missed three heartbeats}
        isAnswering: {type: boolean, description: Whether it gave this answer}
    Nodes:
      type: object
      additionalProperties: false
      required: [nodes]
      properties: {nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}}
    UserSync:
      type: object
      additionalProperties: false
      required: [users]
      properties:
        users:
          type: array
          minItems: 1
          items:
            type: object
            additionalProperties: false
            required: [user]
            description: Without groups, the user's memberships stay as they are
            properties:
              user: {$ref: "#/components/schemas/Name"}
              groups: {$ref: "#/components/schemas/Groups"}
              enabled: {type: boolean, default: true}
        disableMissing: {type: boolean, description: Disable the users of earlier lists who are not in this one}
        dryRun: &dryRun {type: boolean, description: "Change nothing, and report a need for force as a problem"}
        force: &force {type: boolean, description: Go on beyond directory.max_disabled}
    DirectorySync: {type: object, additionalProperties: false, properties: {dryRun: *dryRun, force: *force}}
    SyncReport:
      type: object
      description: Each user counts once, and a deleted one as disabled. The lists hold the first 100 sentences.
      additionalProperties: false
      required: [created, updated, disabled, enabled, unchanged, changes, problems]
      properties:
        {created: *count, updated: *count, disabled: *count, enabled: *count, unchanged: *count, changes: *texts,
         problems: *texts}
    SyncStatus:
      type: object
      additionalProperties: false
      properties:
        time: *time
        result: {enum: [ok, failed, stopped]}
        error: *text
        report: {$ref: "#/components/schemas/SyncReport"}
        lastSuccess: *time
    WhoCan:
      type: object
      additionalProperties: false
      required: [target, users, shutOut, unknown, notes]
      properties:
        target: *text
        rule: *text
        refusal: {type: string, description: Why nobody can reach it}
        users:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [user, ways]
            properties:
              user: *text
              ways:
                type: array
                items:
                  type: object
                  additionalProperties: false
                  required: [kind, allowedAs]
                  properties: {kind: {enum: [account, device, token, accessKey]}, id: *text, app: *text, allowedAs: *texts}
        shutOut: *texts
        unknown: *texts
        notes: *texts
    Report:
      type: object
      description: It has the one list that belongs to `by`. See reports.md.
      additionalProperties: false
      required: [since, until]
      properties:
        since: &date {type: string, format: date}
        until: *date
        access: &reportRows {type: array, items: {$ref: "#/components/schemas/ReportRow"}}
        servers: *reportRows
        days: *reportRows
        apps: *reportRows
        versions: *reportRows
        systems: *reportRows
    ReportRow:
      type: object
      additionalProperties: false
      required: [count, slow, bytesSent, bytesReceived, first, last]
      properties:
        {day: *date, user: *text, device: *text, app: *text, version: *text, os: *text, server: *text, outcome: *text,
         result: {enum: [reached, refused, failed, abandoned]}, users: *count, devices: *count, count: *count,
         refused: *count, failed: *count, slow: *count, bytesSent: *count, bytesReceived: *count, meanWait: *seconds,
         meanConnect: *seconds, first: *time, last: *time,
         lastFailure: {type: object, additionalProperties: false, required: [outcome, time], properties: {outcome: *text, time: *time}}}
    Incidents:
      type: object
      additionalProperties: false
      required: [incidents]
      properties:
        incidents:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [id, time, kind, outcome, record]
            properties:
              {id: *text, time: *time, kind: *incidentKinds, user: *text, server: *text, outcome: *text, wait: *seconds,
               record: {$ref: "#/components/schemas/Record"}}
    Audit:
      type: object
      additionalProperties: false
      required: [entries]
      properties:
        next: *text
        entries:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [id, time, actor, action]
            properties: {id: *text, time: *time, actor: *text, action: *text, subject: *text, detail: *text}
    SigningKey: {type: object, additionalProperties: false, required: [kid], properties: {kid: *text}}
