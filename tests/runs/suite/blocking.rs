//! A store may be slow, so a run never calls it on the runtime of a program that embeds it.

use hyperchart::log::Pin;
use hyperchart_runner::agents::{AgentEvent, AgentOptions, Conversing, Driver, Line, Setup};
use hyperchart_runner::run::Answer;
use hyperchart_runner::store::{
    Created, Documents, Durability, Journal, LogStore, MemoryStore, Objects, RunLocation, RunStore, Store, StoreResult,
};
use hyperchart_runner::{Options, RunEvent, Runner};
use std::io::{BufRead, Read};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::ThreadId;
use std::time::Duration;

hyperchart::chart! {
    chart Everything {
        script print { run: ["sh", "-c", "echo out; echo err >&2; echo 1 > one"], artifact one = "one", on DONE => talk }
        agent talk { task: "Agree.", reads: [file(print.one)], on DONE => ask }
        user ask { prompt: "Well?", artifact one = "one", on YES => done }
        final done;
    }
}

struct Agreeable;

impl Driver for Agreeable {
    fn name(&self) -> &str {
        "agreeable"
    }

    fn converse(&self, _: Setup, mut line: Line) -> Conversing<'_> {
        Box::pin(async move {
            while line.next_prompt().await.is_some() {
                line.tell(AgentEvent::Said("Yes.".into())).await;
                line.finish(r#"{"event": "DONE"}"#).await.unwrap();
            }
            Ok(())
        })
    }
}

/// Every call that has been made, with its thread.
type Calls = Arc<Mutex<Vec<(&'static str, ThreadId)>>>;

struct Watched<T>(T, Calls);

type WatchedRun = Watched<Arc<dyn RunStore>>;

impl Store for Watched<MemoryStore> {
    fn create(&self, id: &str, documents: &[(&str, &[u8])], log: &[u8]) -> StoreResult<Created> {
        let (run, journal) = self.0.create(id, documents, log)?;
        Ok((Arc::new(Watched(run, self.1.clone())), journal))
    }

    fn open(&self, id: &str) -> StoreResult<Arc<dyn RunStore>> {
        Ok(Arc::new(Watched(self.0.open(id)?, self.1.clone())))
    }

    fn ids(&self) -> StoreResult<Vec<String>> {
        self.0.ids()
    }
}

impl RunLocation for WatchedRun {
    fn id(&self) -> &str {
        self.0.id()
    }

    fn local_dir(&self) -> &Path {
        self.0.local_dir()
    }
}

macro_rules! watch {
    ($($part:ident { $($method:ident($($name:ident: $type:ty),*) -> $returns:ty;)* })*) => {
        $(impl $part for WatchedRun {
            $(fn $method(&self, $($name: $type),*) -> $returns {
                self.1.lock().unwrap().push((stringify!($method), std::thread::current().id()));
                self.0.$method($($name),*)
            })*
        })*
    };
}

watch! {
    LogStore {
        read_log(offset: u64) -> StoreResult<Box<dyn BufRead + Send>>;
        lock() -> StoreResult<Box<dyn Journal>>;
        is_locked() -> StoreResult<bool>;
        wait(timeout: Duration) -> ();
    }
    Documents {
        get(name: &str, offset: u64) -> StoreResult<Option<Vec<u8>>>;
        put(name: &str, bytes: &[u8], durability: Durability) -> StoreResult<()>;
        put_new(name: &str, bytes: &[u8]) -> StoreResult<bool>;
        append(name: &str, bytes: &[u8]) -> StoreResult<()>;
        remove(name: &str) -> StoreResult<()>;
        list(folder: &str) -> StoreResult<Vec<String>>;
    }
    Objects {
        put_object(content: &mut dyn Read) -> StoreResult<Pin>;
        get_object(pin: &Pin) -> StoreResult<Box<dyn Read + Send>>;
        objects() -> StoreResult<Vec<Pin>>;
    }
    RunStore {
        delete() -> StoreResult<()>;
    }
}

#[tokio::test]
async fn no_kind_of_step_calls_the_store_on_the_runtime() {
    let (work_dir, calls) = (tempfile::tempdir().unwrap(), Calls::default());
    let runner = Runner::with_store(Arc::new(Watched(MemoryStore::new(), calls.clone())));
    let agent = AgentOptions { driver: Some(Arc::new(Agreeable)), ..AgentOptions::default() };
    let options = Options { work_dir: Some(work_dir.path().into()), agent, ..Options::default() };
    let mut execution = runner.start_with::<Everything>(EverythingArgs::new(), options).await.unwrap();
    while let Some(event) = execution.next_event().await {
        if let RunEvent::Gate(gate) = event {
            execution.respond(Answer::new("YES", None).to(&gate)).await.unwrap();
        }
    }
    execution.output().await.unwrap();

    let calls = calls.lock().unwrap();
    assert!(["append", "put_object", "put_new"].iter().all(|wanted| calls.iter().any(|(method, _)| method == wanted)));
    // This runtime has no thread but the test's own.
    let blocking: Vec<_> = calls.iter().filter(|(_, thread)| *thread == std::thread::current().id()).collect();
    assert!(blocking.is_empty(), "{blocking:?}");
}
