//! Pinned files in a real S3 server.

use crate::support::*;
use std::process::Command;

/// The objects under `prefix`, as the server lists them.
fn objects_under(prefix: &str) -> usize {
    let user = format!("{}:{}", setting("AWS_ACCESS_KEY_ID"), setting("AWS_SECRET_ACCESS_KEY"));
    let url = format!("{}/pins?list-type=2&prefix={prefix}", setting("AWS_ENDPOINT"));
    let signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-u", &user];
    let listed = Command::new("curl").args(signing).arg(url).output();
    let listed = printed(&listed.unwrap());
    assert!(listed.contains("ListBucketResult"), "{listed}");
    listed.matches("<Key>").count()
}

#[test]
fn a_file_of_several_parts_follows_its_run_and_is_deleted_with_it() {
    let cluster = Cluster::new();
    let (mut first, second) = (cluster.machine(), cluster.machine());
    first.url += "&artifacts=s3://pins/parts";
    let run = cluster.submit("maker", &["command=seq 1300000 > made"]);
    let worker = first.worker("maker", &[]);
    asks(&run, "ask");
    worker.terminate();
    assert_eq!(objects_under("parts"), 1);

    // This one has only the credentials.
    let _worker = second.worker("maker", &[]);
    second.ok("hyperchart", &["respond", run.id(), "YES"]);
    reaches(&run, "complete");
    let expected = printed(&Command::new("sh").args(["-c", "seq 1300000 | cksum"]).output().unwrap());
    assert_eq!(pinned(&run, "sum"), expected);
    // A deletion that cannot reach the bucket can be repeated.
    let refused = second.command("hyperchart", &["delete", run.id()]).env("AWS_SECRET_ACCESS_KEY", "wrong").output();
    assert_eq!(refused.unwrap().status.code(), Some(2));
    second.ok("hyperchart", &["delete", run.id()]);
    assert_eq!(objects_under("parts"), 0);
}

#[test]
fn a_bucket_that_refuses_stops_the_run_and_says_why() {
    let cluster = Cluster::with("artifacts=s3://pins/refused");
    let (machine, run) = (cluster.machine(), cluster.submit("maker", &["command=echo x > made"]));
    let mut command = machine.command("maker", &["worker"]);
    command.env("AWS_SECRET_ACCESS_KEY", "not-the-key");
    machine.spawn(command).says("stopped: cannot use s3://pins/refused");
    let status = machine.ok("hyperchart", &["status", run.id()]);
    assert!(status.contains("is stopped") && status.contains("403") && !status.contains("not-the-key"), "{status}");
    machine.exits(3, "maker", &["resume", run.id(), "--no-wait"]);
}

#[test]
fn a_worker_that_cannot_read_the_bucket_puts_the_run_off() {
    let cluster = Cluster::with("artifacts=s3://pins/unread");
    let (first, second, run) =
        (cluster.machine(), cluster.machine(), cluster.submit("maker", &["command=echo x > made"]));
    let worker = first.worker("maker", &[]);
    asks(&run, "ask");
    worker.terminate();
    first.ok("hyperchart", &["respond", run.id(), "YES"]);
    let mut command = second.command("maker", &["worker"]);
    command.env("AWS_SECRET_ACCESS_KEY", "not-the-key");
    second.spawn(command).says("put off");
}

#[test]
fn an_endpoint_with_no_encryption_is_refused_by_name() {
    let machine = Cluster::with("artifacts=s3://pins/plain").machine();
    let refused = machine.command("hyperchart", &["list"]).env_remove("AWS_ALLOW_HTTP").output().unwrap();
    assert!(printed(&refused).contains("set AWS_ALLOW_HTTP=true"), "{}", printed(&refused));
}

#[test]
fn an_object_whose_upload_was_never_recorded_is_deleted_with_its_run() {
    let cluster = Cluster::with("artifacts=s3://pins/unrecorded");
    let run = cluster.submit("shell", &["command=true"]);
    // The row that follows the upload is refused, which leaves what a crash at that moment would.
    cluster.sql("alter table objects add check (part <> 0)");
    assert!(run.store().put_object(&mut &b"content"[..]).is_err());
    assert_eq!((objects_under("unrecorded"), run.store().objects().unwrap().len()), (1, 0));
    run.store().delete().unwrap();
    assert_eq!(objects_under("unrecorded"), 0);
}
