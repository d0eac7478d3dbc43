# shellcheck shell=bash
# Bash completion for sidelock and sidelockd. The words come from the programs' own --help.

# _sidelock_offer CURRENT WORDS
_sidelock_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$2" -- "$1")
}

# _sidelock_offer_options CURRENT PROGRAM [COMMAND]
_sidelock_offer_options() {
    local option='s/^ {2,6}(-[a-zA-Z], )?(--[a-z0-9.-]+).*/\2/p'
    _sidelock_offer "$1" "$("${@:2}" --help 2>/dev/null | sed -nE "$option")"
}

_sidelock() {
    local program=$1 current=$2 previous=$3 commands command="" word
    commands=$("$program" --help 2>/dev/null | sed -nE 's/^  ([a-z]+)  .*/\1/p' | tr '\n' ' ')
    COMPREPLY=()
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $word == -- ]]; then
            [[ $previous != -- ]] || mapfile -t COMPREPLY < <(compgen -c -- "$current")
            return 0
        elif [[ -z $command && " $commands" == *" $word "* ]]; then
            command=$word
        fi
    done
    if [[ -z $command && $previous != --socket ]]; then
        _sidelock_offer "$current" "$commands --help --version --socket"
    elif [[ $current == -* ]]; then
        _sidelock_offer_options "$current" "$program" "$command"
    fi
}

_sidelockd() {
    local program=$1 current=$2 previous=$3
    COMPREPLY=()
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    case $previous,$current in
    --log-level,*) _sidelock_offer "$current" "debug info warning error" ;;
    --log-format,*) _sidelock_offer "$current" "text json" ;;
    *,-*) _sidelock_offer_options "$current" "$program" ;;
    esac
}

# Where nothing is offered, bash offers files.
complete -o default -F _sidelock sidelock
complete -o default -F _sidelockd sidelockd
