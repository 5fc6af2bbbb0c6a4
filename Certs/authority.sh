# shellcheck shell=bash
# Functions that write NAME.pem and NAME.key into the current folder.

OPENSSL_CONF=$(realpath "$(dirname "${BASH_SOURCE[0]}")/openssl.cnf")
export OPENSSL_CONF

# Usage: as_authority AUTHORITY OPENSSL_ARGUMENT...
# openssl narrates on stderr even when all is well, so that is shown only after a failure.
as_authority() {
  local narration
  narration=$(AUTHORITY=$1 openssl "${@:2}" 2>&1) || {
    echo "$narration" >&2
    return 1
  }
}

# Usage: new_authority NAME COMMON_NAME
new_authority() {
  mkdir -p ledger
  : >"ledger/$1.txt"
  as_authority "$1" req -x509 -extensions root -days 365 -subj "/CN=$2" \
    -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout "$1.key" -out "$1.pem"
}

# Usage: [RSA_BITS=N] issue AUTHORITY NAME SUBJECT PURPOSE ALTERNATIVE_NAMES [OPENSSL_CA_OPTION...]
# An empty PURPOSE or ALTERNATIVE_NAMES leaves that extension out.
issue() {
  local authority=$1 name=$2 subject=$3 purpose=$4 alternative_names=$5
  local key=(ec -pkeyopt ec_paramgen_curve:P-256)
  [[ -z ${RSA_BITS:-} ]] || key=("rsa:$RSA_BITS")

  as_authority "$authority" req -new -subj "$subject" -newkey "${key[@]}" -noenc \
    ${purpose:+-addext "extendedKeyUsage=$purpose"} \
    ${alternative_names:+-addext "subjectAltName=$alternative_names"} \
    -keyout "$name.key" -out "ledger/$name.csr"
  as_authority "$authority" ca -batch -notext -in "ledger/$name.csr" -out "$name.pem" "${@:6}"
}

# Usage: revoke AUTHORITY NAME
# Writes AUTHORITY.crl.
revoke() {
  as_authority "$1" ca -revoke "$2.pem"
  as_authority "$1" ca -gencrl -out "$1.crl"
}
