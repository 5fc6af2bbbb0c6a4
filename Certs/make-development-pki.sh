#!/usr/bin/env bash
# Makes the certificates of a gateway, an intranet server and one user, each under a CA of its own.
# Usage: make-development-pki.sh FOLDER
set -euo pipefail
# shellcheck source=Certs/authority.sh
source "$(dirname "$0")/authority.sh"

umask 077
mkdir -p "$1"
cd "$1"

new_authority gateway-ca "Sallyport development gateway CA"
issue gateway-ca gateway /CN=localhost serverAuth DNS:localhost,IP:127.0.0.1,IP:::1

new_authority intranet-ca "Sallyport development intranet CA"
issue intranet-ca intranet /CN=intranet serverAuth 'DNS:*.corp.example'

new_authority clients-ca "Sallyport development clients CA"
issue clients-ca alice /OU=staff/CN=Alice clientAuth email:alice@corp.example
