//! Gates and progress on a real terminal.

use crate::sandbox::*;
use hyperchart_runs::Release;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{Winsize, tcsetwinsize};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::Child;
use std::sync::{Arc, Mutex};
use test_support::eventually;

hyperchart::chart! {
    chart Wide(names: Vec<u8>) {
        map items for name in names {
            concurrency: 2,
            script work { run: ["sh", "-c", "until test $0 = 0 -o -e go; do sleep 0.02; done", name], on DONE => over }
            final over;
        } => done
        final done;
    }
}

struct Terminal {
    child: Child,
    keys: File,
    /// What has been shown, and not yet expected.
    screen: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    fn start(sandbox: &Sandbox, line: &str) -> Self {
        let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&ours, rustix::io::FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&ours).and_then(|()| pty::unlockpt(&ours)).unwrap();
        let name = pty::ptsname(&ours, Vec::new()).unwrap().into_string().unwrap();
        let no_control = rustix::fs::OFlags::NOCTTY.bits().cast_signed();
        let theirs = || File::options().read(true).write(true).custom_flags(no_control).open(&name).unwrap();
        let (stdin, mut command) = (theirs(), sandbox.command(HYPERCHART));
        tcsetwinsize(&stdin, Winsize { ws_row: 24, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        command.args(line.split(' ')).env("TERM", "xterm").env_remove("NO_COLOR");
        let child = command.stdin(stdin).stdout(theirs()).stderr(theirs()).spawn().unwrap();
        let (keys, screen) = (File::from(ours), Arc::new(Mutex::new(Vec::new())));
        let (mut output, shown, mut chunk) = (keys.try_clone().unwrap(), screen.clone(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(count @ 1..) = output.read(&mut chunk) {
                shown.lock().unwrap().extend(&chunk[..count]);
            }
        });
        Self { child, keys, screen }
    }

    #[track_caller]
    fn expect(&self, text: &str) {
        let end = eventually("text on the screen", || {
            self.screen.lock().unwrap().windows(text.len()).position(|shown| shown == text.as_bytes())
        });
        self.screen.lock().unwrap().drain(..end + text.len());
    }

    #[track_caller]
    fn answer(&mut self, prompt: &str, keys: &str) {
        self.expect(prompt);
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn exits(mut self, code: i32) {
        assert_eq!(eventually("the program to end", || self.child.try_wait().unwrap()).code(), Some(code));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        println!("{}", String::from_utf8_lossy(&self.screen.lock().unwrap()));
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn a_gate_is_asked_in_place_with_a_form_from_its_schema() {
    let sandbox = Sandbox::of::<Release>();
    let mut terminal = Terminal::start(&sandbox, "run chart.json size=3 --run-dir run");
    terminal.expect("Ship app at 3?");
    terminal.answer("review> ", "maybe\n");
    terminal.answer("review> ", "2\n");
    terminal.expect("What should change.");
    terminal.answer("notes (text): ", "say \"more\"\n");
    terminal.answer("rounds (integer): ", "300\n");
    terminal.expect("255");
    terminal.answer("rounds (integer): ", "2\n");
    terminal.answer("review> ", "ship\n");
    terminal.expect("completed");
    terminal.exits(0);
    assert_eq!(sandbox.records()[4]["event"]["output"], serde_json::json!({"notes": "say \"more\"", "rounds": 2}));
}

#[test]
fn a_form_gives_way_to_an_answer_from_elsewhere() {
    let sandbox = Sandbox::of::<Release>();
    let terminal = Terminal::start(&sandbox, "run chart.json size=3 --run-dir run");
    terminal.expect("review> ");
    sandbox.json("respond run SHIP", 0);
    terminal.exits(0);
}

#[test]
fn after_the_end_of_input_the_question_is_left_to_respond() {
    let sandbox = Sandbox::of::<Release>();
    let mut terminal = Terminal::start(&sandbox, "run chart.json size=3 --run-dir run");
    terminal.answer("review> ", "\x04");
    terminal.expect("SHIP --gate 4");
    sandbox.json("stop run", 0);
    terminal.exits(130);
}

#[test]
fn the_display_counts_a_maps_items() {
    let sandbox = Sandbox::of::<Wide>();
    let terminal = Terminal::start(&sandbox, "run chart.json names=[0,1,2,3]");
    terminal.expect("items: 1/4 done, 2 running, 1 waiting");
    sandbox.write("go", "");
    terminal.exits(0);
}
