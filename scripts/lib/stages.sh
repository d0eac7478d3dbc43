# shellcheck shell=bash
# Named, timed stages, some of them in the background, for the scripts that source this file.

failed_stages=()
declare -A stage_jobs=()

run_timed() {
    local name=$1 start=$SECONDS status=0 outcome=ok
    shift
    "$@" || status=$?
    ((status == 0)) || outcome=FAILED
    echo "== $name: $outcome in $((SECONDS - start))s"
    return "$status"
}

# stage NAME COMMAND...: a failure is remembered for finish_stages, and the script goes on.
stage() {
    run_timed "$@" || failed_stages+=("$1")
}

# start_stage NAME COMMAND...: the same in the background. Its output comes in one piece at its end.
start_stage() {
    (
        status=0
        output=$(run_timed "$@" 2>&1) || status=$?
        echo "$output"
        exit "$status"
    ) &
    stage_jobs[$1]=$!
}

# await_stage NAME
await_stage() {
    wait "${stage_jobs[$1]}" || failed_stages+=("$1")
    unset "stage_jobs[$1]"
}

# Waits for all stages, and exits if any failed.
finish_stages() {
    local name
    for name in "${!stage_jobs[@]}"; do
        await_stage "$name"
    done
    if ((${#failed_stages[@]})); then
        printf '== FAILED: %s\n' "${failed_stages[@]}" >&2
        exit 1
    fi
}
