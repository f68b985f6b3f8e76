//! Where a store finds its credentials, and which variables its steps inherit.

use crate::support::*;

/// Has a worker with these variables pin a file, and gives those of them that its step inherited.
fn inherited<'a>(cluster: &Cluster, url: &str, variables: &[(&'a str, &str)]) -> (Vec<&'a str>, String) {
    let (machine, run) = (cluster.machine(), cluster.submit("maker", &["command=env | cut -d= -f1 > made"]));
    let mut command = machine.command("maker", &["worker"]);
    command.env("HYPERCHART_STORE", url).envs(variables.iter().copied());
    let worker = machine.spawn(command);
    asks(&run, "ask");
    let (seen, said) = (pinned(&run, "made"), worker.said());
    worker.terminate();
    (variables.iter().map(|(name, _)| *name).filter(|name| seen.lines().any(|line| line == *name)).collect(), said)
}

#[test]
fn pgpassword_opens_the_store_and_then_reaches_no_step() {
    let (cluster, secret) = (Cluster::new(), password());
    let url = cluster.url.replace(&format!(":{secret}"), "");
    let refusal = cluster.machine().command("hyperchart", &["list", "--store", &url]).env_remove("PGPASSWORD").output();
    assert!(printed(&refusal.unwrap()).contains("set PGPASSWORD"));

    let (seen, said) = inherited(&cluster, &url, &[("PGPASSWORD", &secret), ("WITHOUT_PASSWORD", &url)]);
    assert_eq!(seen, ["WITHOUT_PASSWORD"]);
    assert!(said.contains("do not inherit the store's credentials: PGPASSWORD"), "{said}");
}

#[test]
fn steps_keep_the_passwords_of_other_databases() {
    let (cluster, ours) = (Cluster::new(), setting("TEST_DATABASE_URL"));
    let other = format!("{}/shop", ours.strip_suffix("/postgres").unwrap());
    let for_an_orm = format!("{}?pool=5", ours.replacen("postgres", "postgresql+psycopg", 1));
    let by_another_name = ours.replace("127.0.0.1", "localhost");
    let variables = [
        ("PGPASSWORD", "the shop's"),
        ("DATABASE_URL", &ours),
        ("SHOP_URL", &other),
        ("ORM_URL", &for_an_orm),
        ("DIRECT_URL", &by_another_name),
    ];
    assert_eq!(inherited(&cluster, &cluster.url, &variables).0, ["PGPASSWORD", "SHOP_URL"]);
}

#[test]
fn steps_get_aws_keys_unless_the_bucket_uses_them() {
    let cluster = Cluster::new();
    let with_bucket = format!("{}&artifacts=s3://pins/credentials", cluster.url);
    let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION", "AWS_ENDPOINT", "AWS_ALLOW_HTTP"];
    let values = names.map(setting);
    let usual: Vec<_> = names.into_iter().zip(values.iter().map(String::as_str)).collect();
    assert_eq!(inherited(&cluster, &cluster.url, &usual).0, names);
    assert_eq!(inherited(&cluster, &with_bucket, &usual).0, names[2..]);

    let own_names = names.map(|name| format!("HYPERCHART_{name}"));
    let mut both: Vec<_> = own_names.iter().zip(&values).map(|(name, value)| (&**name, &**value)).collect();
    both.extend([("AWS_SECRET_ACCESS_KEY", "the steps' own"), ("AWS_SESSION_TOKEN", "theirs too")]);
    assert_eq!(inherited(&cluster, &with_bucket, &both).0, ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]);
}
