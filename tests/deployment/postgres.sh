# shellcheck shell=bash disable=SC2153,SC2154
# Runs PostgreSQL and PgBouncer on loopback. It uses tests/contract/server.sh.

# Both refuse to run as root.
unprivileged=()
((EUID != 0)) || unprivileged=(setpriv --reuid nobody --regid nogroup --clear-groups)

# own PATH...
own() { ((EUID != 0)) || chown -R nobody "$@"; }

# authority NAME: a certificate authority, and a certificate of it for localhost.
authority() {
  local request=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
  "${request[@]}" -subj "/CN=$1" -keyout "$work/$1-ca.key" -out "$work/$1-ca.crt" 2>/dev/null
  "${request[@]}" -subj /CN=localhost -keyout "$work/$1.key" -out "$work/$1.crt" -CA "$work/$1-ca.crt" \
    -CAkey "$work/$1-ca.key" -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE 2>/dev/null
  own "$work/$1.key"
}

# start_postgres VERSION: sets $postgres to the process and $port, and puts its programs on the PATH.
start_postgres() {
  local home=$tools/postgresql-$1 data=$work/postgres-$1
  [[ -x $home/bin/postgres ]] || micromamba create -q -y -p "$home" -c conda-forge "postgresql=$1"
  PATH=$home/bin:$PATH port=$(free_port)
  mkdir "$data" && own "$data"
  (cd / && "${unprivileged[@]}" initdb -U admin --auth-local=trust --auth-host=scram-sha-256 -E UTF8 --no-sync "$data" >/dev/null)
  "${unprivileged[@]}" postgres -D "$data" -p "$port" -k "$data" -h 127.0.0.1 -c timezone=Pacific/Auckland \
    -c ssl=on -c "ssl_cert_file=$work/right.crt" -c "ssl_key_file=$work/right.key" 2>"$data.log" &
  # shellcheck disable=SC2034
  postgres=$! superuser="postgres://admin@/postgres?host=$data&port=$port"
  eventually psql -Xc 'SELECT' "$superuser"
  psql -XAtq -c "CREATE ROLE llmgov LOGIN PASSWORD 'secret'" -c 'SHOW server_version' "$superuser"
}

# new_database NAME: sets $direct to its URL.
new_database() {
  psql -Xqc "CREATE DATABASE $1 OWNER llmgov" "$superuser"
  # shellcheck disable=SC2034
  direct=postgres://llmgov:secret@localhost:$port/$1
}

# start_pgbouncer MODE [SETTING]: sets $pgbouncer to the process and $pooled to the URL of a new database.
start_pgbouncer() {
  local listen
  listen=$(free_port)
  new_database "$1_mode"
  echo '"llmgov" "secret"' >"$work/users"
  cat >"$work/pgbouncer.ini" <<INI
[databases]
* = host=127.0.0.1 port=$port
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $listen
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $work/users
pool_mode = $1
${2:-}
INI
  "${unprivileged[@]}" "$PGBOUNCER" "$work/pgbouncer.ini" 2>"$work/pgbouncer.log" &
  # shellcheck disable=SC2034
  pgbouncer=$! pooled=postgres://llmgov:secret@127.0.0.1:$listen/$1_mode
  eventually psql -Xc 'SELECT' "$pooled"
}
