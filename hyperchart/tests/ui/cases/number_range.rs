hyperchart::chart! {
    chart Range(level: u8 = 300) {
        final done;
    }
}

fn main() {}
