#!/bin/bash
# An agent for tests. It reports its status as the real ones do, logs each prompt, and acts on the prompt's first word:
# hold and die wait for a file named go, ask shows a dialog that Enter approves, and fail ends the turn with an error.
# slow waits for go before it reports, instant answers with no report, and mute does nothing.

report() { printf '\033]7501;app=%s:state=%s:msg=%s\007' "${APP:-demo}" "$1" "$(printf %s "${2:-}" | base64 | tr -d '\n')"; }
await_go() { until rm go 2>/dev/null; do sleep 0.05; done; }

turn() {
    printf '%s\n' "$1" >>prompts
    case $1 in
    slow*) await_go ;;
    mute*) return ;;
    instant*) printf 'an answer\n' && return ;;
    esac
    report working
    case $1 in
    hold*) await_go ;;
    die*) await_go && kill -9 $$ ;;
    fail*) report error 'API error 400' && return ;;
    ask*)
        printf 'Run it?\n> 1. Yes\n  2. No\n'
        report blocked:kind=permission 'approve Bash: secret-command'
        read -r answer
        printf 'answer=%s\n' "$answer" >>prompts
        report working
        ;;
    esac
    printf 'finished %s\n' "$1"
    report 'done'
}

report idle
[ $# = 0 ] || turn "$1"
while printf '> ' && read -r prompt; do turn "$prompt"; done
