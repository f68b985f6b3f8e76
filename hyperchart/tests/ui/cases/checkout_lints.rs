hyperchart::chart! {
    chart Items(names: Vec<String>) {
        map fixes for name in names {
            concurrency: 4,
            agent fix { task: "Fix {name}.", on DONE => fixed }
            final fixed;
        } => done
        final done;
    }

    chart Regions {
        parallel both {
            compound code { agent write { task: "Write.", on DONE => over } final over; }
            compound docs { agent explain { task: "Explain.", tools: ["Read", "Bash"], on DONE => over } final over; }
        } => done
        final done;
    }

    actor Editor {
        message EDIT(String);
        receive idle { EDIT => edit }
        agent edit { task: "Edit {EDIT}.", on DONE => edited }
        reply edited => idle;
    }

    chart Workers(names: Vec<String>) {
        let editors = [Editor; 4];
        send edits = editors.EDIT(..names) => done;
        final done;
    }

    chart Fix {
        agent fix { task: "Fix.", on DONE => done }
        final done;
    }

    chart InnerItems(names: Vec<String>) {
        map fixes for name in names { chart fix = Fix => fixed; final fixed; } => done
        final done;
    }

    chart InnerRegions {
        parallel both {
            compound left { chart fix = Fix => over; final over; }
            compound right { chart fix = Fix => over; final over; }
        } => done
        final done;
    }

    chart NeverMerged(names: Vec<String>) {
        map fixes for name in names {
            checkout: own,
            agent fix { task: "Fix {name}.", on DONE => fixed }
            final fixed;
        } => done
        final done;
    }

    chart MergedTooSoon {
        compound work {
            checkout: own,
            merge land { match { Merged | Conflict { .. } => polish } }
            agent polish { task: "Polish.", on DONE => over }
            final over;
        } => done
        final done;
    }

    chart MergedHalfway {
        compound outer {
            checkout: own,
            compound inner {
                checkout: own,
                agent fix { task: "Fix.", on DONE => land }
                merge land { match { Merged | Conflict { .. } => over } }
                final over;
            } => over
            final over;
        } => done
        final done;
    }

    chart InnerNeverMerged {
        compound work { checkout: own, chart fix = Fix => over; final over; } => done
        final done;
    }
}

fn main() {}
