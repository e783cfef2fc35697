# Drives quickstart's own set-up of the smallest local model: sh local.sh fetch|start|stop FOLDER
# `start` prints the server's port and the model's name.
# shellcheck shell=sh source-path=SCRIPTDIR
set -eu

root=$(cd "$(dirname "$0")/../../.." && pwd)
local_dir=$2

say() { printf '%s\n' "$@" >&2; }
have() { command -v "$1" >/dev/null; }
die() {
    shift
    say "$@"
    exit 1
}

# shellcheck source=../quickstart/local-server.sh
. "$root/scripts/lib/quickstart/local-server.sh"
# shellcheck source=../quickstart/local-model.sh
. "$root/scripts/lib/quickstart/local-model.sh"

case $1 in
fetch)
    trap stop_server EXIT
    PEACRAB_LOCAL_SIZE=135m
    set_up_local_model
    ;;
start)
    recall_choice
    start_server
    echo "$port ${model#*/}"
    ;;
stop) stop_server ;;
esac
