#[hyperchart::events]
struct NotAnEnum;

#[hyperchart::events]
enum Outcome {
    Failed,
    Pair(u32, u32),
    Passed,
    #[serde(rename = "PASSED")]
    AlsoPassed,
}

#[hyperchart::data(rename_all = "camelCase")]
struct WithOptions;

fn main() {}
