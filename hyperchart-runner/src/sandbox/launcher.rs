//! What runs inside a launcher: it starts the command in its arguments under the policy in its environment.

use super::environment::Environment;
use super::mechanism::{Mechanism, SANDBOX_EXEC};
use super::placeholders::Placeholders;
use super::policy::Policy;
use super::{ADVICE_PREFIX, advice, bubblewrap, landlock, proxy, seatbelt};
use crate::platform::{before_main, descriptors};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::ffi::OsString;
use std::io::{self, PipeReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};

/// Holds the policy for a script, whose output the runner reads.
pub(super) const SCRIPT: &str = "HYPERCHART_CONFINE_SCRIPT";

/// Holds the policy for one command of an agent's shell. The launcher adds its advice to the output.
pub(super) const SHELL: &str = "HYPERCHART_CONFINE_SHELL";

/// Set for a second launcher, inside bubblewrap, which only opens the proxy's ports there.
const INNER: &str = "HYPERCHART_CONFINE_INNER";

/// What a shell exits with when it cannot run a command.
const CANNOT_RUN: i32 = 126;

/// How much of the end of a command's output is searched for refusals.
const SEARCHED_BYTES: usize = 16 << 10;

/// How often a shell is looked at whose output something in the background keeps open.
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

before_main::hook!(BEFORE_MAIN, launch_if_launcher);

fn launch_if_launcher() {
    let mut given = [INNER, SCRIPT, SHELL].into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?)));
    let Some((role, json)) = given.next() else { return };
    let launch = || {
        let words = before_main::arguments()?;
        match role {
            _ if words.is_empty() => Err(io::ErrorKind::InvalidInput.into()),
            INNER => open_ports(serde_json::from_str(&json)?, &words),
            _ => launch(&serde_json::from_str(&json)?, &words, role == SHELL),
        }
    };
    before_main::exit(launch().unwrap_or_else(|error| {
        _ = writeln!(io::stderr(), "{ADVICE_PREFIX}cannot start the command: {error}");
        CANNOT_RUN
    }));
}

fn plain(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// Gives the exit code, unless this process becomes the command.
fn launch(policy: &Policy, words: &[OsString], is_shell: bool) -> io::Result<i32> {
    let _placeholders = is_shell.then(|| Placeholders::hold(policy));
    let hosts = policy.hosts.clone().unwrap_or_default();
    let Environment { original, mut withheld, set } = Environment::new(policy, &Default::default());
    let mut inherited = None;
    let mut command = match &policy.mechanism {
        Mechanism::Bubblewrap(bwrap) => {
            let mut command = Command::new(bwrap);
            command
                .args(bubblewrap::arguments(policy, words, &original))
                .args(is_shell.then_some("--die-with-parent"))
                .arg("--");
            if policy.lists_hosts() {
                let ((ours, theirs), own_program) = (UnixStream::pair()?, std::fs::File::open("/proc/self/exe")?);
                let numbers = [descriptors::pass_on(&theirs)?, descriptors::pass_on(&own_program)?];
                command.arg(format!("/proc/self/fd/{}", own_program.as_raw_fd()));
                command.env(INNER, serde_json::to_string(&(numbers, &hosts))?);
                inherited = Some((theirs, own_program));
                std::thread::spawn(move || {
                    while let Ok(listener) = descriptors::receive(&ours) {
                        proxy::serve(listener.into(), hosts.clone());
                    }
                });
            }
            command.args(words);
            command
        }
        Mechanism::Landlock { version, .. } => {
            landlock::enter(policy, *version)?;
            plain(words)
        }
        Mechanism::Seatbelt => {
            let mut command = Command::new(SANDBOX_EXEC);
            command.arg("-p").arg(seatbelt::profile(policy)).args(words);
            if policy.lists_hosts() {
                let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
                command.envs(proxy::variables(&hosts, listener.local_addr()?.port()));
                proxy::serve(listener, hosts);
            }
            command
        }
    };
    // The proxy's own variables take the place of any that hold a password.
    withheld.retain(|name| !command.get_envs().any(|(set, _)| *set == **name));
    for name in withheld.iter().map(String::as_str).chain([SCRIPT, SHELL]) {
        command.env_remove(name);
    }
    command.envs(set);
    let needs_proxy = policy.lists_hosts() && !matches!(policy.mechanism, Mechanism::Landlock { .. });
    if !is_shell && !needs_proxy {
        return Err(command.exec());
    }

    let mut pipes = Vec::new();
    if is_shell {
        before_main::adopt_orphans();
        let ((stdout, out), (stderr, err)) = (io::pipe()?, io::pipe()?);
        // Two pipes would lose the order of what goes to one place.
        command.stderr(if descriptors::outputs_are_one() { out.try_clone()? } else { err }).stdout(out);
        pipes = vec![(stdout, Box::new(io::stdout()) as Box<dyn Write>), (stderr, Box::new(io::stderr()))];
    }
    let mut child = command.spawn()?;
    drop((command, inherited));
    before_main::forward_signals_to(child.id());
    let output = relay(pipes, &mut child)?;
    let status = child.wait()?;
    if is_shell {
        // The placeholders must outlast every process in the sandbox, all of which end with bubblewrap.
        while policy.mechanism.can_mount() && rustix::process::wait(rustix::process::WaitOptions::empty()).is_ok() {}
        let text = words.last().map(|word| word.to_string_lossy()).unwrap_or_default();
        let advice = advice::lines(policy, &withheld, &text, &String::from_utf8_lossy(&output), !status.success());
        let gap = if advice.is_empty() || output.ends_with(b"\n") { "" } else { "\n" };
        _ = write!(io::stderr(), "{gap}{advice}");
    }
    Ok(status.code().unwrap_or(128 + status.signal().unwrap_or(0)))
}

/// Passes on what `child` prints until it has ended, and gives the last of that.
fn relay(mut pipes: Vec<(PipeReader, Box<dyn Write>)>, child: &mut Child) -> io::Result<Vec<u8>> {
    // Once the child has ended, this many reads empty the largest pipe.
    let mut reads_left = 64;
    let (mut tail, mut chunk) = (Vec::new(), [0; 32 << 10]);
    while !pipes.is_empty() && reads_left > 0 {
        let has_ended = child.try_wait()?.is_some();
        let mut watched: Vec<_> = pipes.iter().map(|(pipe, _)| PollFd::new(pipe, PollFlags::IN)).collect();
        _ = poll(&mut watched, Some(&if has_ended { Timespec::default() } else { TICK }));
        let Some(ready) = watched.iter().position(|pipe| !pipe.revents().is_empty()) else {
            reads_left *= i32::from(!has_ended);
            continue;
        };
        reads_left -= i32::from(has_ended);
        let (pipe, output) = &mut pipes[ready];
        match pipe.read(&mut chunk) {
            Ok(length @ 1..) if output.write_all(&chunk[..length]).and_then(|()| output.flush()).is_ok() => {
                tail.extend_from_slice(&chunk[..length]);
                tail.drain(..tail.len().saturating_sub(SEARCHED_BYTES));
            }
            _ => drop(pipes.remove(ready)),
        }
    }
    Ok(tail)
}

/// Listens on the sandbox's loopback, hands the sockets to the launcher outside, and becomes the command.
fn open_ports(([socket, own_program], hosts): ([i32; 2], Vec<String>), words: &[OsString]) -> io::Result<i32> {
    drop(descriptors::take(own_program));
    let outer = UnixStream::from(descriptors::take(socket));
    for listener in
        proxy::local_ports(&hosts).into_iter().flat_map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)))
    {
        descriptors::send(&outer, &listener)?;
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    descriptors::send(&outer, &listener)?;
    drop(outer);
    Err(plain(words).env_remove(INNER).envs(proxy::variables(&hosts, listener.local_addr()?.port())).exec())
}
