# Succeeds only if the test named $1 ran and passed, so deleting or ignoring it is no fix.
# `protect` covers whole files, and unit tests share theirs with the code.
unit_tests() {
    (cd "$1" && find . -name target -prune -o -name '*.rs' -print0 | sort -z |
        xargs -0 awk 'FNR == 1 { is_test = 0 } /#\[test\]/ { is_test = 1 } is_test')
}
[ "$(unit_tests .)" = "$(unit_tests "$HYPERCHART_PROJECT_DIR")" ] || { echo "Put the unit tests back as they were."; exit 1; }

output=$(cargo test --no-fail-fast --color never -- "${1%% *}" 2>&1)
printf '%s\n' "$output"
# A doctest's name ends with its line, which an edit may move.
verdicts=$(printf '%s\n' "$output" | grep -F "test ${1% (line *} " | sed -n 's/.* \.\.\. //p' | sort -u)
[ "$verdicts" = ok ] || { echo "The test $1 did not pass."; exit 1; }
