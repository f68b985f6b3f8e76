hyperchart::chart! {
    chart Direct() {
        chart again = Direct() => done;
        final done;
    }
}

hyperchart::chart! {
    chart Hen() {
        chart egg = Egg() => done;
        final done;
    }
}

hyperchart::chart! {
    chart Egg() {
        chart hen = Hen() => done;
        final done;
    }
}

fn main() {}
