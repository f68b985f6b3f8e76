//! `hyperchart top`: runs, their states and their agents, live in a terminal.
//!
//! The [`Watcher`] reads runs on one thread and each [`Request`] gets another, so the screen never waits for
//! a store. All of them send [`Message`]s to the [`App`], which is drawn again only when one arrives.

mod actions;
mod app;
mod backlog;
mod detail;
mod dialog;
mod draw;
mod keys;
mod patch;
#[cfg(test)]
mod tests;
mod watcher;

use actions::Request;
use app::{App, Message};
use hyperchart_runner::cli::CliContext;
use hyperchart_runner::{Error, Result, Runner};
use ratatui::DefaultTerminal;
use ratatui::crossterm::{cursor, event, execute};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;
use watcher::Watcher;

/// Ages on the screen count whole seconds.
const CLOCK: Duration = Duration::from_secs(1);

/// Takes over the terminal until the person quits.
pub fn show(cli: &CliContext) -> Result<()> {
    let failed = |source| Error::System { doing: "show the terminal view".into(), source };
    if cli.wants_json() || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        let instead = format!("`{}` and `{}`", cli.command_line("list"), cli.command_line("status RUN"));
        return Err(failed(io::Error::other(format!(
            "it needs a terminal, and has no JSON; in a script, use {instead}"
        ))));
    }
    let runner = cli.runner()?;
    let shown = ratatui::try_init().and_then(|mut terminal| {
        // So that a pasted newline sends nothing, and a pasted letter is no command.
        execute!(io::stdout(), event::EnableBracketedPaste)?;
        let served = serve(&mut terminal, runner);
        // Dropped after its window has closed, it would panic on saying that it cannot show the cursor.
        std::mem::forget(terminal);
        served
    });
    _ = execute!(io::stdout(), event::DisableBracketedPaste, cursor::Show);
    _ = ratatui::try_restore();
    shown.map_err(failed)
}

fn serve(terminal: &mut DefaultTerminal, runner: Runner) -> io::Result<()> {
    let (messages, inbox) = mpsc::channel();
    let (selections, selected) = mpsc::channel();
    listen(&messages)?;
    let building = messages.clone();
    let runner =
        runner.with_rebuilder(crate::project::rebuilder(move |line| _ = building.send(Message::Building(line.into()))));
    let watcher = Watcher::new(runner.clone(), messages.clone());
    thread::spawn(move || watcher.serve(&selected));

    let mut app = App::default();
    let mut selection = None;
    while !app.is_over {
        terminal.draw(|frame| draw::draw(frame, &mut app))?;
        let first = inbox.recv_timeout(CLOCK).ok();
        let actions: Vec<Request> =
            first.into_iter().chain(inbox.try_iter()).filter_map(|it| app.receive(it)).collect();
        for action in actions {
            let runner = runner.clone();
            let messages = messages.clone();
            thread::spawn(move || messages.send(Message::Acted(action.perform(&runner))));
        }
        if app.selection() != selection {
            selection = app.selection();
            _ = selections.send(selection.clone());
        }
    }
    Ok(())
}

/// Passes on the terminal's events, and the signals after which it must be put back.
fn listen(messages: &Sender<Message>) -> io::Result<()> {
    let typed = messages.clone();
    let signalled = messages.clone();
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    thread::spawn(move || signals.forever().next().map(|_| signalled.send(Message::Quit)));
    thread::spawn(move || {
        while event::read().is_ok_and(|event| typed.send(Message::Input(event)).is_ok()) {}
        typed.send(Message::Quit)
    });
    Ok(())
}
