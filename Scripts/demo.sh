#!/usr/bin/env bash
# Runs the gateway in front of two sample servers on loopback, shows what it does, and serves until Ctrl-C.
# Usage: SALLYPORT_BINARY=PATH demo.sh FOLDER
set -euo pipefail

: "${GATEWAY_PORT:=8443}" "${ADMIN_PORT:=9090}" "${WIKI_PORT:=8444}" "${LEGACY_PORT:=8445}" "${DNS_PORT:=53}"
scripts=$(dirname "$0")
folder=$(realpath --canonicalize-missing "$1")
PATH=$PATH:/usr/sbin
started=()

fail() {
  echo "$*" >&2
  exit 1
}

is_listening() {
  [[ -n $(ss --no-header --listening --tcp "sport = :$1") ]]
}

require_free_ports() {
  local variable
  for variable in GATEWAY_PORT ADMIN_PORT WIKI_PORT LEGACY_PORT; do
    if is_listening "${!variable}"; then
      fail "Port ${!variable} is taken. Stop what listens there, or choose another: make run $variable=PORT"
    fi
  done
}

write_files() {
  # Certificates are kept for a month, so that a client set up for one run still works in the next.
  if [[ ! -f $folder/alice.pem || -n $(find "$folder/alice.pem" -mtime +30) ]]; then
    "$scripts/../Certs/make-development-pki.sh" "$folder"
  fi
  mkdir -p "$folder/wiki"
  echo "Hello from the intranet." >"$folder/wiki/index.html"
  (umask 077 && openssl rand -hex 32 >"$folder/admin.token")
  : >"$folder/transactions.log"
  cat >"$folder/sallyport.yaml" <<YAML
# Written anew by every "make run".
listen: 127.0.0.1:$GATEWAY_PORT
tls: {certificate: gateway.pem, key: gateway.key}
clients: {ca: clients-ca.pem}
upstream: {ca: intranet-ca.pem}
servers:
  - {host: wiki.corp.example, ports: $WIKI_PORT, allow: group:staff}
  - {host: legacy.corp.example, ports: $LEGACY_PORT, allow: group:staff}
dns:
  servers: 127.0.0.1:$DNS_PORT
  hosts: {wiki.corp.example: 127.0.0.1, legacy.corp.example: 127.0.0.1}
admin: {listen: 127.0.0.1:$ADMIN_PORT, token_file: admin.token}
log: {transactions: transactions.log}
timeouts: {drain: 1s}
YAML
}

# Usage: eventually COMMAND...
eventually() {
  local deadline=$((SECONDS + 10))
  until "$@"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.05
  done
}

# Usage: start NAME PORT COMMAND...
start() {
  "${@:3}" >"$folder/$1.log" 2>&1 &
  started+=($!)
  eventually is_listening "$2" || fail "The $1 did not start: $(cat "$folder/$1.log")"
}

stop_all() {
  ((${#started[@]} > 0)) || return 0
  kill "${started[@]}" 2>/dev/null || true
  wait
}

has_records() {
  (($(wc -l <"$folder/transactions.log") >= $1))
}

# Usage: show TITLE URL
# The URL goes to the gateway as a request, not through a tunnel, so that the gateway sees every phase.
show() {
  local earlier
  earlier=$(wc -l <"$folder/transactions.log")
  printf '\n%s: %s\n' "$1" "$2"
  {
    curl --silent --show-error --http1.1 --noproxy '*' --write-out 'status:  %{http_code}\n' \
      --cacert "$folder/gateway-ca.pem" --cert "$folder/alice.pem" --key "$folder/alice.key" \
      --request-target "$2" "https://127.0.0.1:$GATEWAY_PORT"
    eventually has_records $((earlier + 1)) || fail "The gateway logged nothing."
    tail -n 1 "$folder/transactions.log" | jq --raw-output --from-file "$scripts/timings.jq"
  } | sed 's/^/  /'
}

invite() {
  local quoted
  printf -v quoted %q "$folder"
  cat <<TEXT

Try a tunnel from another terminal:

  curl --proxy https://127.0.0.1:$GATEWAY_PORT --proxy-cacert $quoted/gateway-ca.pem \\
    --proxy-cert $quoted/alice.pem --proxy-key $quoted/alice.key \\
    --cacert $quoted/intranet-ca.pem https://wiki.corp.example:$WIKI_PORT/

Configuration  $folder/sallyport.yaml
Task records   $folder/transactions.log
Metrics        http://127.0.0.1:$ADMIN_PORT/metrics

Serving until Ctrl-C.
TEXT
}

trap stop_all EXIT
trap 'exit 0' INT TERM

require_free_ports
write_files

start wiki "$WIKI_PORT" nghttpd --address=127.0.0.1 --htdocs="$folder/wiki" \
  "$WIKI_PORT" "$folder/intranet.key" "$folder/intranet.pem"
start legacy-server "$LEGACY_PORT" openssl s_server -accept "127.0.0.1:$LEGACY_PORT" -www \
  -tls1 -cipher DEFAULT:@SECLEVEL=0 -cert "$folder/intranet.pem" -key "$folder/intranet.key"
start gateway "$GATEWAY_PORT" "$SALLYPORT_BINARY" serve --config "$folder/sallyport.yaml"

show "An allowed request" "https://wiki.corp.example:$WIKI_PORT/"
show "A server that is not listed" "https://payroll.corp.example/"
show "A server that speaks only TLS 1.0" "https://legacy.corp.example:$LEGACY_PORT/"
invite

wait -n "${started[@]}" || fail "A server failed. The logs are in $folder."
