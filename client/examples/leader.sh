#!/bin/sh
# Usage: leader.sh NAME CMD [ARG]...
# Start it in every pod. One of them runs CMD, and all of them print who leads.
name=${1:?usage: leader.sh NAME CMD [ARG]...}
shift

sidelock watch -- "$name" &
watcher=$!
trap 'kill $watcher $!; wait; exit 0' INT TERM

status=74
while [ "$status" -eq 74 ]; do # the lead was lost: stand again
    sidelock run --quiet --name "$name" -- "$@" &
    wait $!
    status=$?
done
kill $watcher
exit "$status"
