#!/usr/bin/env bash
# Makes the development PKI, and beside it the unusual and faulty certificates that the tests need.
# Usage: make-test-pki.sh FOLDER
set -euo pipefail
# shellcheck source=Certs/authority.sh
source "$(dirname "$0")/authority.sh"

"$(dirname "$0")/make-development-pki.sh" "$1"
umask 077
cd "$1"

long_ago=(-startdate 20200101000000Z -enddate 20200201000000Z)
new_authority unknown-ca "A CA that nobody trusts"

new_authority device-ca "Devices"
new_authority next-device-ca "Devices, later"

upn='otherName:1.3.6.1.4.1.311.20.2.3;UTF8'
issue clients-ca bob /OU=contractors/OU=ops/CN=bob clientAuth ''
issue clients-ca carol /OU=staff/CN=Carol clientAuth "$upn:carol@ad.corp.example"
issue clients-ca dave /OU=staff/CN=Dave clientAuth "$upn:dave@ad.corp.example,email:dave@corp.example"
issue clients-ca expired-client /OU=staff/CN=expired clientAuth '' "${long_ago[@]}"
issue clients-ca purposeless-client /OU=staff/CN=purposeless '' ''
issue clients-ca server-as-client /OU=staff/CN=server serverAuth ''
issue unknown-ca unknown-client /OU=staff/CN=unknown clientAuth ''
issue clients-ca revoked-client /OU=staff/CN=revoked clientAuth ''
revoke clients-ca revoked-client

names='DNS:app.test,DNS:*.app.test,IP:127.0.0.1,IP:::1'
issue gateway-ca gateway-as-server /CN=localhost serverAuth "DNS:localhost,$names"
RSA_BITS=2048 issue intranet-ca server /CN=app.test serverAuth "$names"
RSA_BITS=1024 issue intranet-ca short-key-server /CN=app.test serverAuth "$names"
issue intranet-ca sha1-server /CN=app.test serverAuth "$names" -md sha1
issue intranet-ca expired-server /CN=app.test serverAuth "$names" "${long_ago[@]}"
issue intranet-ca misnamed-server /CN=elsewhere.test serverAuth DNS:elsewhere.test
issue unknown-ca unknown-server /CN=app.test serverAuth "$names"
