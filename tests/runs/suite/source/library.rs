//! Diffs and previews through the library.

use super::charts::*;
use super::repo::*;
use hyperchart_runner::Runner;
use hyperchart_runner::run::{ChangeKind, ChangesOf, DiffOptions, RewindOptions, RewindTo};
use serde_json::json;

#[test]
fn a_live_run_gives_its_diffs_checkouts_and_a_rewinds_preview() {
    let repo = Repo::of::<Items>();
    repo.edit_chart(one_at_a_time);
    let codes = ["sed -i.bak s/5/five/ list; rm list.bak".into(), format!("rm a; {}", hold("at", "go"))];
    let running = repo.begin(json!({"codes": codes}), "");
    repo.await_file("at");
    let run = Runner::in_dir(repo.sandbox.path("home/runs")).find("last").unwrap();

    let diff = run.diff("main", &DiffOptions::default()).unwrap();
    let [file] = &diff.files().unwrap()[..] else { panic!("{diff:?}") };
    assert!(diff.patch_of(file, 1).unwrap().ends_with(b"@@ -4,3 +4,3 @@\n 4\n-5\n+five\n 6\n"));
    assert_eq!(diff.new_content(file).unwrap().unwrap(), repo.read("list").as_bytes());
    assert!(diff.old_content(file).unwrap().unwrap().starts_with(b"1\n2\n3\n4\n5\n"));

    let follower = run.follow("main", None).unwrap();
    let [live] = &run.checkouts("main", follower.machine())[..] else { panic!("there is not just one checkout") };
    assert!(live.work_dir.as_ref().unwrap().join("b").exists());
    let visit = follower.machine().open_steps()[0].invoke;
    for of in [ChangesOf::Checkout(live.view.id.clone()), ChangesOf::Visit(visit)] {
        let files = run.diff("main", &DiffOptions { of, ..DiffOptions::default() }).unwrap().files().unwrap();
        assert_eq!(Vec::from_iter(files.iter().map(|file| (&*file.path, file.change))), [("a", ChangeKind::Deleted)]);
    }
    assert_eq!(run.unapplied_work().unwrap().len(), 1);

    let to = RewindTo::State { path: "items".into(), after: false };
    let preview =
        run.rewind_with("main", to.clone(), &RewindOptions { dry_run: true, ..RewindOptions::default() }).unwrap();
    assert_eq!((&*preview.files[0].path, preview.items[0].as_str(), preview.items.len()), ("list", "items#0", 1));
    repo.sandbox.write("go", "");
    running.wait().exits(3);
    assert_eq!(run.unapplied_work().unwrap(), []);
    repo.run("rewind RUN --state items").exits(0);
    assert_eq!(run.past_rewinds().unwrap()[0].files, ["a", "list"]);
}
