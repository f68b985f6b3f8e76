//! A bucket's credentials from a role. One mock plays S3 and every service that gives credentials out.

use crate::http::MockServer;
use crate::support::*;

const CREDENTIALS: &str =
    r#"{"AccessKeyId": "ROLE", "SecretAccessKey": "secret", "Token": "session", "Expiration": "2200-01-01T00:00:00Z"}"#;

const TOKEN: &str = "the-pods-own-token";

/// Pins a file with these variables. In a value, `MOCK` is the mock's URL and `TOKEN_FILE` holds [`TOKEN`].
/// Gives what the program said, and the mock's requests.
fn pin_with(variables: &[(&str, &str)]) -> (String, Vec<String>) {
    let mock = MockServer::start(|request| match request.split(' ').nth(1).unwrap() {
        "/pod" | "/latest/meta-data/iam/security-credentials/word" => CREDENTIALS.into(),
        _ => "word".into(),
    });
    let machine = Cluster::with("artifacts=s3://pins/roles").machine();
    let token_file = machine.root.path().join("token");
    std::fs::write(&token_file, TOKEN).unwrap();
    let mut command = machine.command("maker", &["command=echo x > made", "--no-wait"]);
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED", "no_proxy"] {
        command.env_remove(name);
    }
    // Whichever source the program chooses, its requests go to the mock and nowhere else.
    command.envs(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map(|name| (name, &mock.url)));
    let has_own = variables.iter().any(|(name, _)| name.starts_with("HYPERCHART_"));
    let prefix = if has_own { "HYPERCHART_AWS" } else { "AWS" };
    command.envs(["ENDPOINT", "METADATA_ENDPOINT"].map(|name| (format!("{prefix}_{name}"), &mock.url)));
    command.env(format!("{prefix}_ALLOW_HTTP"), "true");
    for (name, value) in variables {
        command.env(name, value.replace("MOCK", &mock.url).replace("TOKEN_FILE", token_file.to_str().unwrap()));
    }
    (printed(&command.output().unwrap()), mock.take_requests())
}

const OWN_REGION: (&str, &str) = ("HYPERCHART_AWS_REGION", "eu-west-3");

#[test]
fn a_role_is_used_with_or_without_settings_of_the_stores_own() {
    let uri = ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "MOCK/pod");
    let token = ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "TOKEN_FILE");
    let for_steps = [("AWS_ACCESS_KEY_ID", "STEPS"), ("AWS_PROFILE", "steps")];
    for (variables, first_request, region) in [
        (&[uri, token][..], "GET /pod ", "us-east-1"),
        (&[uri, token, OWN_REGION, for_steps[0], for_steps[1]], "GET /pod ", "eu-west-3"),
        (&[OWN_REGION], "PUT /latest/api/token ", "eu-west-3"),
    ] {
        let (said, requests) = pin_with(variables);
        assert!(requests.first().is_some_and(|first| first.starts_with(first_request)), "{said} {requests:?}");
        let upload = requests.iter().find(|request| request.starts_with("PUT /pins/roles/")).expect(&said);
        assert!(upload.contains("Credential=ROLE/") && upload.contains(region), "{upload}");
    }
}

#[test]
fn a_profile_is_refused_before_the_machines_role_is_tried() {
    let (said, requests) = pin_with(&[("AWS_PROFILE", "work")]);
    assert!(said.contains("AWS_PROFILE is set") && requests.is_empty(), "{said} {requests:?}");
}

#[test]
fn a_web_identity_is_tried_in_place_of_the_machines_role_and_its_token_is_not_shown() {
    let role = [("AWS_ROLE_ARN", "role"), ("AWS_WEB_IDENTITY_TOKEN_FILE", "TOKEN_FILE")];
    // The client sends a token only over TLS, so this fails at once.
    let (said, requests) = pin_with(&[role[0], role[1], ("AWS_ENDPOINT_URL_STS", "MOCK/sts"), OWN_REGION]);
    assert!(said.contains("performing POST") && requests.is_empty() && !said.contains(TOKEN), "{said} {requests:?}");
}
