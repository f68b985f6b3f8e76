//! The five real clients, against a scripted model. `.ci/suites/agent-clients` runs this with no network.

mod checkouts;
mod claude_only;
mod every_client;
mod installation;
mod knowledge;
mod pi_only;
mod protocol;
mod recovery;
mod rig;
mod safety;
mod sandbox;
mod several;
mod shell;
mod sign_in;
mod unattended;

/// Makes each case a test on Claude Code and on Pi.
macro_rules! on_both_clients {
    ($($file:ident::$case:ident),* $(,)?) => {
        mod claude { $(#[test] fn $case() { crate::$file::$case("claude") })* }
        mod pi { $(#[test] fn $case() { crate::$file::$case("pi") })* }
    };
}

on_both_clients! {
    protocol::a_rejected_finish_and_a_guards_feedback_lead_to_a_written_file,
    protocol::an_integer_of_64_bits_keeps_its_digits,
    protocol::no_tool_runs_after_an_accepted_finish,
    protocol::nested_and_recursive_schemas_reach_the_model,
    protocol::steering_arrives_after_the_current_tool,
    protocol::steering_reaches_an_agent_that_is_still_starting,
    protocol::steering_that_comes_too_late_starts_no_work_and_is_kept,
    protocol::the_terminal_shows_what_the_agent_is_doing,
    protocol::fix_tests_repairs_a_broken_crate,
    checkouts::a_backlog_lands_after_a_conflict_and_a_rejected_merge,
    recovery::stopping_ends_the_tool_and_resuming_goes_on,
    recovery::a_killed_runner_leaves_no_process_and_resumes_the_conversation,
    recovery::only_unread_steering_is_sent_again_after_a_killed_runner,
    recovery::a_429_a_500_and_a_cut_stream_are_waited_out,
    recovery::a_permanent_error_fails_with_its_text,
    recovery::a_spent_quota_parks_the_run,
    recovery::the_budget_stops_a_turn_and_spend_is_counted_once,
    recovery::a_client_that_is_killed_is_resumed,
    recovery::a_conversation_that_the_client_has_lost_begins_again,
    safety::file_tools_stay_in_the_working_directory,
    safety::an_agent_cannot_answer_for_a_person_or_give_itself_a_shell,
    safety::a_shell_rule_allows_no_other_command,
    safety::a_path_rule_allows_no_other_file,
    safety::keys_stay_out_of_the_run_directory,
    safety::a_key_that_a_provider_quotes_stays_out_of_the_run_directory,
    safety::an_agent_of_a_typescript_run_works_in_its_project,
    safety::long_prompts_and_commands_arrive_as_text,
    sandbox::a_shell_and_a_guard_can_do_only_what_their_entry_allows,
    sandbox::an_agent_that_could_change_its_guards_program_cannot_finish,
    sandbox::with_no_sandbox_on_the_machine_a_run_is_refused_and_told_the_ways_out,
    installation::an_old_version_is_refused_before_the_run,
    knowledge::hooks_and_the_notifier_are_unconfined_and_fixed_when_the_run_starts,
    unattended::a_client_whose_command_never_ends_is_started_again,
    unattended::a_client_whose_model_falls_silent_is_started_again,
    unattended::a_long_retry_after_is_waited_for,
    knowledge::the_projects_deny_rules_bind_every_tool,
}

/// Makes each case a test on all five.
macro_rules! on_every_client {
    ($($file:ident::$case:ident),* $(,)?) => {
        $(mod $case {
            on_every_client!(@each $file $case: claude pi codex opencode gemini);
        })*
    };
    (@each $file:ident $case:ident: $($client:ident)*) => {
        $(#[test] fn $client() { crate::$file::$case(stringify!($client)) })*
    };
}

on_every_client! {
    every_client::a_task_is_done_after_a_bad_answer_a_reminder_and_feedback,
    every_client::tools_stay_in_the_sandbox_and_keep_the_projects_rules,
    every_client::a_definition_gives_the_prompt_and_narrows_the_tools,
    every_client::steering_a_kill_and_the_budget_keep_one_conversation,
    every_client::a_signed_out_client_stops_the_run_and_a_bad_request_fails_it,
    protocol::a_silent_agent_is_reminded_twice_and_bad_answers_are_capped,
    knowledge::instructions_skills_and_mcp_servers_reach_the_agent,
    knowledge::a_definitions_hooks_and_max_turns_are_enforced,
    knowledge::what_a_definition_needs_is_given_or_named_as_missing,
    shell::ordinary_commands_work_with_the_default_tools,
    sandbox::a_denial_is_explained_counted_and_named,
    unattended::an_agent_that_repeats_itself_is_told_and_then_fails,
    unattended::the_task_and_its_files_outlast_a_compaction,
    unattended::a_conversation_that_no_longer_fits_begins_again,
    unattended::an_expired_login_and_a_spent_account_stop_the_run_and_keep_the_conversation,
    unattended::a_budget_stops_at_a_model_with_no_price_until_the_settings_give_one,
    sandbox::the_entries_of_a_chart_and_a_state_add_up_and_open_nothing_protected,
    sandbox::an_agent_commits_in_its_own_checkout_and_cannot_write_the_project,
}
