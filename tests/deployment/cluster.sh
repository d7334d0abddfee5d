# shellcheck shell=bash disable=SC2154
# Runs a Citus cluster on loopback. It uses tests/contract/server.sh and postgres.sh. Node 0 is the coordinator.

ports=() nodes=()
# Asked to stop in good order, the nodes would wait for each other's connections.
trap 'kill -QUIT "${nodes[@]}" 2>/dev/null || true; clean_up' EXIT

# Puts the programs of a PostgreSQL that has Citus on the PATH.
find_citus() {
  local config
  for config in "${PG_CONFIG:-pg_config}" /usr/lib/postgresql/*/bin/pg_config; do
    if [[ -e $("$config" --pkglibdir 2>/dev/null)/citus.so ]]; then
      PATH=$("$config" --bindir):$PATH
      return
    fi
  done
  fail "no PostgreSQL here has Citus. Install Citus 13 or later as https://github.com/citusdata/citus#getting-started
says (its Debian and Ubuntu packages are named postgresql-VERSION-citus-VERSION). PG_CONFIG names another installation."
}

# url_of NODE DATABASE [ROLE]
url_of() { echo "postgres://${3:-admin}@127.0.0.1:${ports[$1]}/$2"; }

# sql NODE DATABASE STATEMENT...
sql() {
  local statement options=()
  for statement in "${@:3}"; do options+=(-c "$statement"); done
  PGOPTIONS='-c client_min_messages=warning' psql -XAtq -v ON_ERROR_STOP=1 "${options[@]}" "$(url_of "$1" "$2")"
}

# start_node NODE: again on its old port, if it has run before.
start_node() {
  local data=$work/node-$1
  if [[ ! -e $data ]]; then
    ports[$1]=$(free_port)
    mkdir "$data" && own "$data"
    (cd / && "${unprivileged[@]}" initdb -U admin -A trust -E UTF8 --no-sync "$data" >/dev/null)
    {
      documented '# postgresql.conf, on every node'
      echo "citus.enable_statistics_collection = off"
      echo "citus.local_hostname = '127.0.0.1'"
      echo "citus.node_conninfo = 'sslmode=disable'"
      # Each database keeps a process, and the tests have several at a time.
      echo "max_worker_processes = 40"
    } >>"$data/postgresql.conf"
  fi
  HOME=$data "${unprivileged[@]}" postgres -D "$data" -p "${ports[$1]}" -k "$data" -h 127.0.0.1 2>>"$data.log" &
  nodes[$1]=$!
  eventually sql "$1" postgres 'SELECT'
}

# stop_node NODE: without a shutdown, as in a crash.
stop_node() {
  kill -QUIT "${nodes[$1]}"
  wait "${nodes[$1]}" || true
}

# join_cluster DATABASE NODE...
join_cluster() {
  local node
  for node in "${@:2}"; do
    [[ $1 == postgres ]] || sql "$node" postgres "SET citus.enable_ddl_propagation = off" "CREATE DATABASE $1 OWNER llmgov"
    sql "$node" "$1" 'CREATE EXTENSION citus'
    if ((node == 0)); then
      sql 0 "$1" "SELECT citus_set_coordinator_host('127.0.0.1', ${ports[0]})" >/dev/null
    else
      sql 0 "$1" "SELECT citus_add_node('127.0.0.1', ${ports[$node]})" >/dev/null
    fi
  done
}

start_cluster() {
  local node
  for node in 0 1 2 3; do
    start_node "$node"
    sql "$node" postgres 'CREATE ROLE llmgov LOGIN'
  done
  join_cluster postgres 0 1 2
}

# configure SETTING VALUE: on all nodes.
configure() {
  local node
  for node in "${!nodes[@]}"; do sql "$node" postgres "ALTER SYSTEM SET $1 = $2" 'SELECT pg_reload_conf()' >/dev/null; done
}
