#[hyperchart::data]
struct RoadMap {
    steps: Vec<String>,
}

hyperchart::chart! {
    chart Plan(road: RoadMap = []) {
        final done;
    }
}

fn main() {}
