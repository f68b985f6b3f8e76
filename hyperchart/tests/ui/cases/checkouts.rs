#[hyperchart::data]
struct Ruling {
    score: f64,
}

hyperchart::chart! {
    chart NothingToLand {
        merge land { match { Merged | Conflict { .. } => done } }
        final done;
    }

    chart MissingVariants {
        compound work {
            checkout: own,
            protect: ["tests/**", "../shared"],
            merge land { match { Merged => over } }
            final over;
        } => done
        final done;
    }

    chart MisspeltVariant {
        compound work {
            checkout: own,
            merge land { match { Merged => over, Conflicts { .. } => over } }
            final over;
        } => done
        final done;
    }

    chart MergeEntries {
        compound work {
            checkout: own,
            merge land {
                validate: script { run: ["make"], retries: 2 },
                match { Merged | Conflict { .. } | Rejected { .. } => again }
            }
            merge again { on MERGED => over }
            final over;
        } => done
        final done;
    }

    chart Misplaced {
        parallel both {
            checkout: own,
            compound left { checkout: shared, final over; }
        } => edit
        agent edit { task: "Edit.", checkout: own, on DONE => done }
        final done;
    }

    chart WithoutCheckout {
        compound first { setup: ["npm", "ci"], final over; } => second
        compound second { protect: ["tests/**"], final over; } => done
        final done;
    }

    chart Items(names: Vec<String>) {
        map shared for name in names { final over; } => tries
        map tries for name in names { checkout: own, final over; } => judge
        script judge -> Ruling { run: ["./judge.sh", diffs(shared), diff(tries)], on DONE => by_score }
        merge by_score { from: tries[judge.score], match { Merged | Conflict { .. } => done } }
        final done;
    }

    chart TooEarly(names: Vec<String>) {
        merge keep { from: tries[0], match { Merged | Conflict { .. } => tries } }
        map tries for name in names { checkout: own, final over; } => done
        final done;
    }

    chart Selectors {
        script first { run: ["cat", diff(first)], stdin: "{diff(second)}", on DONE => second }
        script second { run: ["ls", changed()], on DONE => done }
        final done;
    }
}

fn main() {}
