# Succeeds only if the test named $1 ran and passed, so deleting or ignoring it is no fix.
output=$(cargo test --no-fail-fast --color never -- "${1%% *}" 2>&1)
printf '%s\n' "$output"
# A doctest's name ends with its line, which an edit may move.
verdicts=$(printf '%s\n' "$output" | grep -F "test ${1% (line *} " | sed -n 's/.* \.\.\. //p' | sort -u)
[ "$verdicts" = ok ] || { echo "The test $1 did not pass."; exit 1; }
