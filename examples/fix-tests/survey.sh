# Runs every test, and keeps the output whether or not they pass.
mkdir -p target/fix-tests
{
    cargo test --no-fail-fast --color never
    echo "cargo test exited with $?"
} >target/fix-tests/test.log 2>&1
