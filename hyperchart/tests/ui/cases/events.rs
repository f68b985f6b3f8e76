#[hyperchart::events]
struct NotAnEnum;

#[hyperchart::events]
enum Outcome {
    Failed,
    Pair(u32, u32),
}

#[hyperchart::data(rename_all = "camelCase")]
struct WithOptions;

fn main() {}
