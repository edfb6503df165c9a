# Bash reads this through BASH_ENV. It puts this folder back at the head of the PYTHONPATH that a
# script sets, so that its Pythons still load sitecustomize.py.

[ -z "${DOE_WATCH_BASH_ENV-}" ] || . "$DOE_WATCH_BASH_ENV"
_doe_hook=${BASH_SOURCE%/*} _doe_wrapped=

_doe_lead() {
    case ${PYTHONPATH-} in
        "$_doe_hook" | "$_doe_hook":*) ;;
        *) export PYTHONPATH=$_doe_hook${PYTHONPATH:+:$PYTHONPATH} ;;
    esac
}

# `PYTHONPATH=src python` assigns after the trap has run, so a function stands in for the program.
_doe_wrap() {
    local word words
    IFS=' ' read -ra words <<<"$1"
    for word in "${words[@]}"; do
        [[ $word == *=* ]] || break
    done
    if [[ $word != *[![:alnum:]./_-]* && $(type -t -- "$word") == file ]]; then
        eval "$word() { command $word \"\$@\"; }"
        _doe_wrapped=$word
    fi
}

_doe_before() {
    [ -z "$_doe_wrapped" ] || { unset -f "$_doe_wrapped" && _doe_wrapped=; }
    case $1 in
        *PYTHONPATH=*) _doe_wrap "$1" ;;
        *PYTHONPATH*) # as in `cd $PYTHONPATH`, which needs the script's own value
            case ${PYTHONPATH-} in "$_doe_hook":*) PYTHONPATH=${PYTHONPATH#*:} ;; esac ;;
        *) _doe_lead ;;
    esac
}

# Functions and subshells inherit the trap. It keeps `$_`, and stays out of what `set -x` prints.
set -T
trap '{ _doe_before "$BASH_COMMAND" "$_"; } 2>/dev/null' DEBUG
