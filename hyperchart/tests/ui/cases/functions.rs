async fn count(_text: String) -> Result<u32, String> {
    Ok(1)
}

async fn borrow(_text: &str) -> Result<(), String> {
    Ok(())
}

fn blocking() -> Result<(), String> {
    Ok(())
}

hyperchart::chart! {
    chart Functions(topic: String, pages: u32) {
        fn argument -> u32 { run: count(pages), on DONE => reply }
        fn reply -> String { run: count(topic), on DONE => arity }
        fn arity -> u32 { run: count(), on DONE => unknown }
        fn unknown { run: cuont(topic), on DONE => reference }
        fn reference { run: borrow(topic), on DONE => not_async }
        fn not_async { run: blocking(), on DONE => guard }
        script guard { run: ["a"], validate: fn { run: count(topic) }, on DONE => exits }
        fn exits -> u32 { run: count(topic), on YES => done, on NO => done }
        final done;
    }
}

fn main() {}
