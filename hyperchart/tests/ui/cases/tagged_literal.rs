#[hyperchart::data]
#[serde(tag = "kind")]
struct Line {
    text: String,
}

hyperchart::chart! {
    chart Say -> Line {
        final done = Line { text: "Hello" };
    }
}

fn main() {}
