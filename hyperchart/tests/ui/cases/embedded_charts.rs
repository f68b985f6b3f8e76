struct NotAChart;

hyperchart::chart! {
    chart Review(task: String, rounds: u32 = 3) {
        final done;
    }

    chart Outer(pages: u32) {
        chart missing = Review(rounds: 1) => unknown;
        chart unknown = Review(tsak: "a") => mistyped;
        chart mistyped = Review(task: pages) => other;
        chart other = NotAChart(task: "a") => result;
        script result { run: ["show", mistyped], on DONE => done }
        final done;
    }
}

fn main() {}
