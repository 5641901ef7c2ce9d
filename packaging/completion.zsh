#compdef tfprof tfprof-agent tfprof-aggregator
# Completion for tfprof's commands. It reads their --help, so it is never out of date.

local -a program=($words[1]) offers
[[ $service == tfprof ]] && ((CURRENT > 2)) && program+=($words[2])
if [[ $PREFIX == -* ]]; then
    offers=($($program --help 2>/dev/null | grep -E '^ {2,10}-' | sed -E 's/^ +//; s/ {3,}[^- ].*//' |
        grep -oE -- '--[a-z][a-z-]*'))
    compadd -a offers
elif [[ $service == tfprof ]] && ((CURRENT == 2)); then
    offers=($($program --help 2>/dev/null | sed -n '/^subcommands:/I,/^$/s/^  \([a-z][a-z]*\).*/\1/p'))
    compadd -a offers
else
    [[ $service == tfprof-agent ]] && _command_names -e
    _files
fi
