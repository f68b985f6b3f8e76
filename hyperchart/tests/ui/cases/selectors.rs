hyperchart::chart! {
    chart Selectors(topic: String) {
        script scan { run: ["scan"], artifact list: u32 = "list", artifact log = "log", on DONE => report }
        agent report {
            task: "{event} {error} {read(scan.list)} {visit(done)} {file(scan)}",
            reads: [topic, read(scan.log), file(report.text)],
            on DONE => done,
        }
        final done { files: [topic] }
    }
}

fn main() {}
