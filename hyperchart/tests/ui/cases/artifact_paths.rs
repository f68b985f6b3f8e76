hyperchart::chart! {
    chart Paths(name: String) {
        script write {
            run: ["write"],
            artifact above = "../{name}.md",
            artifact absolute = "/etc/motd",
            artifact empty = "",
            on DONE => done,
        }
        final done;
    }
}

fn main() {}
