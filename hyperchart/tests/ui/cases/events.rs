#[hyperchart::events]
struct NotAnEnum;

#[hyperchart::events]
enum Outcome {
    Failed,
    Pair(u32, u32),
}

#[hyperchart::data(rename_all = "camelCase")]
struct WithOptions;

#[hyperchart::events]
enum Skipping {
    #[serde(skip)]
    Unit,
    #[serde(skip)]
    Holding(u32),
}

fn main() {}
