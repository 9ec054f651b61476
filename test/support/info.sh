# shellcheck shell=bash
# Sourced by tests that judge what agate-info says.

# run_info [VARIABLE=VALUE...]: sets `status`, `report` (standard output) and `messages` (error).
run_info() {
    local errors
    errors=$(mktemp)
    status=0
    report=$(env "$@" "${top_builddir:?}/opal/tools/agate-info" 2>"$errors") || status=$?
    messages=$(<"$errors")
    rm -f "$errors"
    settings=$*
}

# expect STATUS REPORT_PATTERN MESSAGES_PATTERN: extended regular expressions, for the last run.
expect() {
    if [[ $status != "$1" || ! $report =~ $2 || ! $messages =~ $3 ]]; then
        printf 'FAIL: with %s\nexpected status %s, /%s/ and /%s/\ngot status %s:\n%s\n%s\n' \
            "$settings" "$1" "$2" "$3" "$status" "$report" "$messages"
        exit 1
    fi
}
