hyperchart::chart! {
    chart Range(level: u8 = 300, scale: f32 = 1e300) {
        final done;
    }
}

fn main() {}
