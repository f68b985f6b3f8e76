hyperchart::chart! {
    chart Maps(names: Vec<String>) {
        map edits for name in names {
            script edit -> u32 { run: ["edit", name], artifact diff = "{name}.diff", catch => edited, on DONE => edited }
            final edited;
        } => report
        script report {
            run: ["report", name, edits.edit, edit, file(edits.edit.diff), results(edits.edit)],
            on DONE => done,
        }
        final done;
    }
}

fn main() {}
