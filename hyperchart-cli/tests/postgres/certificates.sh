#!/usr/bin/env bash
# Makes certificates in the current directory, each as NAME.crt and NAME.key: those of the recipes in PostgreSQL's
# manual, their near relatives, and some that must be refused.
set -euo pipefail
umask 077

key=(-newkey ec -pkeyopt ec_paramgen_curve:prime256v1)
authority='basicConstraints = critical, CA:TRUE'

# self_signed NAME COMMON_NAME OPTION...
self_signed() {
    openssl req -new -x509 -days 2 -nodes -text -out "$1.crt" -keyout "$1.key" -subj "/CN=$2" "${@:3}"
}

# issue NAME COMMON_NAME ISSUER [EXTENSIONS]. With no extensions, OpenSSL before 3.2 makes X.509 version 1.
issue() {
    local extensions=()
    [ $# -lt 4 ] || { printf '%b\n' "$4" >"$1.ext" && extensions=(-extfile "$1.ext"); }
    openssl req -new -nodes -text "${key[@]}" -out "$1.csr" -keyout "$1.key" -subj "/CN=$2"
    openssl x509 -req -in "$1.csr" -text -days "${days:-2}" -CA "$3.crt" -CAkey "$3.key" -CAcreateserial \
        -out "$1.crt" "${extensions[@]}"
    [ "$3" = root ] || cat "$3.crt" >>"$1.crt"
}

self_signed root root -newkey rsa:2048
self_signed alone localhost -newkey rsa:2048
self_signed p521 localhost -newkey ec -pkeyopt ec_paramgen_curve:secp521r1
issue intermediate intermediate root "$authority, pathlen:0"
issue chained localhost intermediate
issue marked localhost root "$authority\nsubjectAltName = DNS:localhost"
issue wildcard '*.db.test' root
issue address 127.0.0.1 root 'subjectAltName = DNS:db.test'
issue renamed localhost root 'subjectAltName = DNS:db.test'
issue client ann root
openssl pkey -in client.key -outform DER -out client.der
openssl pkey -in client.key -aes256 -passout pass:phrase -out client.locked

days=-1 issue expired localhost root
issue for-clients localhost root 'extendedKeyUsage = clientAuth'
issue by-a-leaf localhost client
issue by-a-server localhost renamed
issue deeper deeper intermediate "$authority"
issue too-deep localhost deeper
issue limited limited root "$authority\nnameConstraints = permitted;DNS:other.test"
issue outside db.test limited
# This has the root's name and another key.
self_signed twin root -newkey rsa:2048
issue by-the-twin localhost twin

key=(-newkey rsa:2048)
issue plain localhost root

printf '[ca]\ndefault_ca = own\n[own]\ndatabase = revoked\ndefault_md = sha256\ndefault_crl_days = 2\n' >ca.cnf
touch revoked
as_root=(openssl ca -config ca.cnf -cert root.crt -keyfile root.key)
"${as_root[@]}" -gencrl -out empty.crl
"${as_root[@]}" -revoke plain.crt
mkdir lists
"${as_root[@]}" -gencrl -out lists/plain.crl
openssl rehash lists
