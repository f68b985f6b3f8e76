//! How Claude Code signs in, and which account the run says pays.

use crate::rig::Rig;
use serde_json::{Value, json};
use test_support::{assert_has, eventually};

/// A rig with no key, whose model answers only a request that has `key` in a header.
fn expecting(key: &str) -> Rig {
    let mut rig = Rig::new(
        "claude",
        "single",
        |call| json!([{"when_key": key, "tools": [call.bash("env")]}, {"when_key": key, "tools": [call.done()]}]),
    );
    rig.project.set("ANTHROPIC_API_KEY", "");
    rig
}

/// Stores a subscription's login, whose access token lasts until `expires_at`, in milliseconds since the epoch.
fn log_in(rig: &Rig, token: &str, expires_at: u64) {
    let login = json!({
        "accessToken": token,
        "refreshToken": format!("renews-{token}"),
        "expiresAt": expires_at,
        "scopes": ["user:inference"],
        "subscriptionType": "max",
    });
    rig.write("home/.claude/.credentials.json", json!({"claudeAiOauth": login}).to_string());
}

const YEAR_2100: u64 = 4_102_444_800_000;

/// Runs with the variables that `env` gives for the mock's URL in the user's settings. Gives stderr and the path called.
fn on_cloud(env: impl FnOnce(&str) -> Value) -> (String, String) {
    let mut rig = expecting("");
    rig.write("home/.claude/settings.json", json!({"env": env(&rig.url)}).to_string());
    // The clouds' libraries would look for credentials on a metadata server.
    rig.project.set("AWS_EC2_METADATA_DISABLED", true);
    rig.project.set("METADATA_SERVER_DETECTION", "none");
    let said = rig.exits(0, &[]).err;
    rig.assert_spent_on(2);
    (said, rig.last_path())
}

#[test]
fn claude_signs_in_with_the_users_key_helper() {
    let mut rig = expecting("from-the-helper");
    let env = json!({"ANTHROPIC_BASE_URL": rig.url, "GATEWAY_TOKEN": "made-up-0123456789"});
    rig.write("home/.claude/settings.json", json!({"apiKeyHelper": "echo from-the-helper", "env": env}).to_string());
    rig.project.set("ANTHROPIC_BASE_URL", format!("{}/elsewhere", rig.url));
    assert_has(&rig.exits(0, &[]).err, "claude is paid for by the API key from apiKeyHelper");
    assert!(!rig.requests()[1].contains("made-up-0123456789"));
}

#[test]
fn claude_uses_bedrock_if_the_users_settings_say_so() {
    let (said, path) = on_cloud(|url| {
        json!({
            "CLAUDE_CODE_USE_BEDROCK": "1",
            "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1",
            "ANTHROPIC_BEDROCK_BASE_URL": url,
            "AWS_REGION": "us-east-1",
        })
    });
    assert_has(&said, "claude is paid for by your Amazon Bedrock account");
    assert_has(&path, "/invoke-with-response-stream");
}

#[test]
fn claude_uses_vertex_if_the_users_settings_say_so() {
    let (said, path) = on_cloud(|url| {
        json!({
            "CLAUDE_CODE_USE_VERTEX": "1",
            "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
            "ANTHROPIC_VERTEX_BASE_URL": format!("{url}/v1"),
            "ANTHROPIC_VERTEX_PROJECT_ID": "made-up",
            "CLOUD_ML_REGION": "us-east5",
        })
    });
    assert_has(&said, "claude is paid for by your Google Vertex AI account");
    assert_has(&path, "/projects/made-up/locations/us-east5/");
}

#[test]
fn an_exported_key_replaces_a_subscription_only_openly_and_if_it_was_not_turned_down() {
    const KEY: &str = "exported-key-0123456789";
    for (rejected, used, payer) in [
        (json!([]), KEY, "the API key in $ANTHROPIC_API_KEY, and not by the subscription of test@localhost"),
        (json!([KEY[KEY.len() - 20..]]), "of-the-subscription", "the subscription of test@localhost"),
    ] {
        let mut rig = expecting(used);
        rig.project.set("ANTHROPIC_API_KEY", KEY);
        log_in(&rig, "of-the-subscription", YEAR_2100);
        let state = json!({"oauthAccount": {"emailAddress": "test@localhost"}, "customApiKeyResponses": {"rejected": rejected}});
        rig.write("home/.claude.json", state.to_string());
        assert_has(&rig.exits(0, &[]).err, &format!("claude is paid for by {payer}"));
    }
}

#[test]
fn a_login_that_another_claude_is_renewing_is_waited_for() {
    let rig = expecting("renewed");
    log_in(&rig, "expired", 1);
    // The lock of the other process, dated so that it never looks abandoned.
    rig.sh("mkdir ../.claude/.oauth_refresh.lock; touch -d tomorrow ../.claude/.oauth_refresh.lock");
    let running = rig.start(&[]);
    let (_, why) = eventually("the run waited", || rig.waits_until().pop());
    assert_has(&why, "process is refreshing");
    log_in(&rig, "renewed", YEAR_2100);
    rig.sh("rmdir ../.claude/.oauth_refresh.lock");
    running.exits(0);
}
