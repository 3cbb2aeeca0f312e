# What the scripts in this folder share. Each runs in a folder of its own, which is then removed.
# shellcheck shell=bash
set -euo pipefail

project=$(realpath "$(dirname "$0")/../..")
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 CUDA_VISIBLE_DEVICES=

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# check PROMISE COMMAND...
check() {
    "${@:2}" || fail "$1"
    echo "ok: $1"
}

# holds FILE.json EXPRESSION: in Python, with the file's fields as variables.
holds() {
    python3 -c 'import json, sys; sys.exit(not eval(sys.argv[2], json.load(open(sys.argv[1]))))' "$@"
}

# Starts the script again in namespaces of its own. No packet leaves them, and no process or mount
# outlives the script.
isolate() {
    [ $$ = 1 ] && return
    local apart=(unshare --net --uts --pid --fork --kill-child --mount-proc)
    [ "$(id -u)" = 0 ] && "${apart[@]}" true || fail "$0 needs root and namespaces"
    exec "${apart[@]}" "$0" "$@"
}

enter_scratch_folder() {
    scratch=$(mktemp -d)
    trap 'rm -rf --one-file-system "$scratch"' EXIT
    cd "$scratch"
}

# Puts the build under test first on the PATH: $RAYTRACE, or else the dev build.
find_raytrace() {
    local path=${RAYTRACE:-${CARGO_TARGET_DIR:-$project/target}/debug/raytrace}
    [ -x "$path" ] || fail "$path is missing; run cargo build, or set RAYTRACE"
    PATH=$(dirname "$(realpath "$path")"):$PATH
}
