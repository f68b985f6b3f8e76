//! An agent's shell: that ordinary commands work in it.

use crate::rig::Rig;
use serde_json::{Value, json};

/// Each with part of what it prints.
const COMMANDS: [(&str, &str); 45] = [
    ("for f in src/*.rs; do wc -l $f; done", "1 src/lib.rs"),
    ("cat > src/x.rs <<'END'\nfn a() { println!(\"x\"); }\nEND\ncat src/x.rs", "fn a() {"),
    ("python3 - <<'PY'\nd = {'a': {1, 2}}\nprint(f\"{len(d)} key\")\nPY", "1 key"),
    ("cd src && sed -i 's/a/b/' x.rs && git add . && cd .. && git status -s", "A  src/x.rs"),
    ("git add -A && git commit -m x", "1 file changed"),
    ("cargo test --lib 2>&1 | tail -3", "1 passed"),
    ("npm test", "npm ran"),
    ("python3 -m unittest discover -s py 2>&1", "Ran 1 test"),
    ("pytest -q -p no:cacheprovider py", "1 passed"),
    ("git log --oneline | head -5 | wc -l", "2"),
    ("git checkout -b topic && git branch --show-current", "topic"),
    ("echo more >> src/x.rs; touch loose; git stash -u && git stash pop", "Dropped"),
    ("git diff --stat", "src/x.rs"),
    ("git commit -qam \"$(cat <<'EOF'\nSay more\n\nWith a body.\nEOF\n)\" && git log -1 --format=%b", "With a body."),
    ("git rebase -q @{-1} && git checkout -q - && git merge topic", "Fast-forward"),
    ("git mv src/x.rs src/y.rs && git reset -q --hard && git clean -fd && ls src", "x.rs"),
    ("git tag v1 && git describe --tags", "v1"),
    ("mkdir -p a/b/c && touch a/b/c/{1,2,3}.txt && find a -name '*.txt' | sort | tail -1", "a/b/c/3.txt"),
    ("find a -type f -exec rm {} + && rm -rf a && echo gone", "gone"),
    ("grep -rn 'fn ' src | cut -d: -f1 | sort | uniq -c", "1 src/x.rs"),
    ("awk '{ n += NF } END { print n \" words\" }' Cargo.toml", "7 words"),
    ("ls src | xargs -I{} echo seen {}", "seen x.rs"),
    ("x=$(echo 3); echo $((x * 14))", "42"),
    ("if [[ -f Cargo.toml ]]; then echo yes; else echo no; fi", "yes"),
    ("while read -r line; do echo \"<$line>\"; done < Cargo.toml", "<[package]>"),
    ("diff <(echo a) <(echo b) || echo differ", "differ"),
    ("case $(uname) in Linux) echo penguin;; esac", "penguin"),
    ("f() { echo \"got $1\"; }; f it", "got it"),
    ("export NAME=value; env | grep ^NAME=", "NAME=value"),
    ("echo kept > /tmp/scratch.txt && echo written", "written"),
    ("cat /tmp/scratch.txt", "kept"),
    ("d=$(mktemp -d) && cp -r src \"$d\" && ls \"$d/src\"", "lib.rs"),
    ("tar czf /tmp/src.tgz src && tar tzf /tmp/src.tgz", "src/lib.rs"),
    ("printf '#!/bin/sh\\necho ran\\n' > run.sh && chmod +x run.sh && ./run.sh", "ran"),
    ("ln -s run.sh link.sh && readlink link.sh && mv link.sh moved.sh", "run.sh"),
    ("echo teed | tee out.log > /dev/null; cat out.log", "teed"),
    ("echo loud > /dev/stderr", "loud"),
    ("sleep 0.1 & wait $! && echo waited", "waited"),
    ("timeout 0.1 sleep 5; echo \"status $?\"", "status 124"),
    ("node -e 'console.log(JSON.stringify({a: [1]}))'", r#"{"a":[1]}"#),
    ("perl -pi -e 's/ran/went/' run.sh && sh run.sh", "went"),
    ("(cd src && pwd) && head -c 4 /dev/urandom | wc -c", "src\n4"),
    ("eval \"$(echo echo evaluated)\"", "evaluated"),
    ("bash -c 'set -euo pipefail; a=(1 2 3); echo ${#a[@]} items'", "3 items"),
    (
        "python3 -c \"import socket as s; a = s.create_server(('127.0.0.1', 0)); s.create_connection(a.getsockname()); print('own loopback')\"",
        "own loopback",
    ),
];

pub fn ordinary_commands_work_with_the_default_tools(client: &str) {
    let mut rig = Rig::new(client, "single", |call| {
        let turns = COMMANDS.iter().map(|(command, _)| json!({"tools": [call.bash(command)]}));
        Value::from_iter(turns.chain([json!({"tools": [call.done()]})]))
    });
    rig.project.set("CARGO_TARGET_DIR", rig.path("builds").display());
    rig.write("home/work/Cargo.toml", "[package]\nname = \"tiny\"\nedition = \"2021\"\n");
    rig.write("home/work/src/lib.rs", "#[test] fn passes() {}\n");
    rig.write("home/work/package.json", r#"{"scripts": {"test": "echo npm ran"}}"#);
    rig.write("home/work/py/test_it.py", "import unittest\nclass T(unittest.TestCase):\n  def test(self): pass\n");
    rig.write("home/work/.gitignore", "Cargo.lock\n__pycache__\n");
    rig.commit(&[]);
    let said = rig.exits(0, &[]).err;
    let results = rig.results("bash");
    let wrong = COMMANDS.iter().zip(&results).filter(|((_, part), (text, is_error))| *is_error || !text.contains(part));
    assert_eq!((wrong.collect::<Vec<_>>(), results.len()), (Vec::new(), COMMANDS.len()));
    assert!(!said.contains("denied"), "{said}");
    assert_eq!(rig.sh("ls -d .[a-z]*"), ".git\n.gitignore\n.hypercharts\n");
}
