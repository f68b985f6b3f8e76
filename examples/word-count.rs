//! A chart inside your own async program, with a pool of actors doing the work. It needs no agent.
//!
//! `cargo run --example word-count -- README.md docs/*.md`

use hyperchart::chart;
use hyperchart_runner::cli::words::account;
use hyperchart_runner::{RunEvent, Runner};

chart! {
    actor Counter() {
        message COUNT(String) -> usize;

        receive idle { COUNT => count }
        fn count -> usize = std::fs::read_to_string(COUNT)?.split_whitespace().count() => counted;
        reply counted = count => idle;
    }

    /// Counts the words in each file, four files at a time.
    chart WordCount(paths: Vec<String>) -> Vec<usize> {
        let counters = [Counter(); 4];

        call counts = counters.COUNT(..paths) => done;
        final done = counts;
    }
}

#[tokio::main]
async fn main() -> Result<(), hyperchart_runner::Error> {
    let mut paths: Vec<String> = std::env::args().skip(1).collect();
    if paths.is_empty() {
        paths.push("README.md".into());
    }
    let mut run = Runner::new()?.start::<WordCount>(WordCountArgs::new(paths.clone())).await?;
    while let Some(event) = run.next_event().await {
        if let RunEvent::Fact { record, .. } = event {
            eprintln!("{}", account(&record.fact));
        }
    }
    for (path, words) in paths.iter().zip(run.output().await?) {
        println!("{words:>7} {path}");
    }
    Ok(())
}

#[test]
fn counts_come_back_in_the_order_of_the_files() {
    let dir = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        std::fs::write(dir.path().join(name), text).unwrap();
        dir.path().join(name).display().to_string()
    };
    let args = WordCountArgs::new(vec![file("a", "one two three"), file("b", "one")]);
    assert_eq!(hyperchart::testing::Sim::<WordCount>::start(args).output(), [3, 1]);
}
