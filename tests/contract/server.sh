# shellcheck shell=bash
# Starts and stops servers for a script that runs in the repository's root, and cleans up after it.

binary=$(realpath "${LLMGOV:-target/debug/llmgov}")
unset DATABASE_URL "${!LLMGOV_@}"
export TOKEN=the-admin-token-of-the-tests
work=$(mktemp -d /tmp/llmgov-XXXXXX)
# As root, Postgres runs as another user.
chmod 755 "$work"

clean_up() {
  local process
  for process in $(jobs -p | tac); do stop "$process"; done
  rm -rf "$work"
}
trap clean_up EXIT

step() { printf '\n== %s\n' "$*"; }
fail() { echo "FAILED: $*" >&2; exit 1; }
free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

stop() {
  kill "$1" 2>/dev/null || true
  wait "$1" 2>/dev/null || true
}

# eventually COMMAND...
eventually() {
  for _ in $(seq 600); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.1
  done
  fail "it never worked: $*"
}

# serve OPTION...: sets $server to the process and $url to its address.
serve() {
  : >"$work/greeting"
  LLMGOV_ADMIN_TOKEN=$TOKEN "$binary" serve --listen 127.0.0.1:0 "$@" >"$work/greeting" 2>"$work/log" &
  server=$!
  until url=$(grep -om1 'http://[0-9.:]*' "$work/greeting" | head -n1) && [[ $url ]]; do
    kill -0 "$server" 2>/dev/null || fail "the server did not start: $(cat "$work/log")"
    sleep 0.1
  done
}

# apt_install PACKAGE...
apt_install() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}
