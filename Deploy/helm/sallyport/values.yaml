# docs/kubernetes.md describes the installation. No value holds a secret: the chart takes only the names of Secrets.

image:
  # Required: where you have pushed the image, as in registry.example/sallyport.
  repository: ""
  # The default is the chart's appVersion. A digest may follow, as in "0.2.0@sha256:...".
  tag: ""
  pullPolicy: IfNotPresent
  # The names of Secrets with which to pull it.
  pullSecrets: []

# The number of pods. More than one needs postgres.url.
replicas: 1

# The gateway's configuration, as in docs/configuration.md, without the keys that the chart sets.
# Helm reads 1.10 as 1.1 and `no` as false, so put versions and such names in quotes.
config:
  # `auto` would start a worker for each core of the machine, since the container has no CPU limit.
  workers: 2
  servers: []
  log:
    # `sallyport restore` needs these lines from every pod, so have your log collector keep them.
    audit: stdout
  timeouts:
    # The pod's grace period is derived from this.
    drain: 30s

# Text files by name, such as CA bundles and deny files. They lie beside the configuration, which names them as they
# are named here. A change replaces the pods.
files: {}

# The names of Secrets that exist already. Each Secret's keys are files in /run/secrets/NAME.
secrets:
  # The gateway's certificate and key, as tls.crt and tls.key.
  tls: sallyport-tls
  # The CA that signs devices' certificates, as tls.crt and tls.key.
  deviceCA: sallyport-device-ca
  # The admin API's token, as `token`.
  adminToken: sallyport-admin
  # PostgreSQL's password, as `password`. It is used only with postgres.url, and "" is for a role without a password.
  databasePassword: sallyport-database
  # Further ones, whose files `config` names.
  extra: []

# The names of ConfigMaps that exist already, for files that change between releases, such as revocation lists.
# Each ConfigMap's keys are files in /run/configmaps/NAME.
extraConfigMaps: []

postgres:
  # The database's URL, without a password. If it is empty, the registry is an SQLite file.
  url: ""

# The volume for the SQLite file. Kubernetes refuses a change of these after the installation.
persistence:
  size: 20Gi
  # The default is the cluster's default class.
  storageClass: ""

# The address of all listeners. Use "::" where pods have IPv6 addresses.
listenAddress: 0.0.0.0

# The Service for devices.
service:
  type: LoadBalancer
  port: 8443
  # `Local` keeps the devices' addresses, on which the records and the limits for each address depend.
  externalTrafficPolicy: Local
  loadBalancerSourceRanges: []
  annotations: {}

# The seconds for which a terminating pod still accepts connections, while Services and load balancers drop it.
preStopSeconds: 10

# The gateway derives its budget for buffers and its number of connections from the memory limit.
resources:
  requests:
    cpu: 1
    memory: 1Gi
  limits:
    memory: 1Gi

# It exists only with more than one pod, since a budget for a single pod would block the drain of its node.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# It needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 15s
  # The labels by which your Prometheus selects ServiceMonitors.
  labels: {}
  # How Prometheus verifies the admin listener. It is required with config.admin.tls.
  tlsConfig: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  # The group that may read the Secrets' files and write to the volume.
  fsGroup: 65532
  # The default, `Always`, would open the database file to that group at each start.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

# The node labels over whose values the pods are spread, with PostgreSQL. Every node must have each of them.
spreadOver: [kubernetes.io/hostname]

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
