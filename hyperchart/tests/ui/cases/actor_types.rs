#[hyperchart::data]
struct Line {
    text: String,
}

#[hyperchart::events]
enum Edited {
    Applied(u32),
    Refused,
}

hyperchart::chart! {
    actor Editor(path: String) {
        message APPLY(Line) -> match Edited;
        message UNDO -> match Edited;
        message READ(u32) -> String;

        receive idle { APPLY => applied, UNDO => undone, READ => found }
        reply applied = Applied(APPLY.text) => idle;
        reply undone = Refuzed => idle;
        reply found = READ => idle;
    }

    chart Edits(path: String, lines: Vec<u32>) {
        let editor = Editor(path: lines);

        send wrong = editor.APPLY(path) => field;
        send field = editor.APPLY(Line { txet: path }) => batch;
        call batch = editor.READ(..path) => change;
        call change = editor.UNDO() match { Applied(_) => done }
        final done;
    }
}

fn main() {}
