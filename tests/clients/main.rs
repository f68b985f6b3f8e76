//! The real Claude Code and Pi, against a scripted model. `.ci/suites/agent-clients` runs this with no network.

mod cases;
#[allow(dead_code, reason = "the stand-in's tests use the rest")]
#[path = "../agents/suite/project.rs"]
mod project;
mod rig;

/// Makes each case a test on each client.
macro_rules! on_both_clients {
    ($($case:ident),* $(,)?) => {
        mod claude { $(#[test] fn $case() { crate::cases::$case("claude") })* }
        mod pi { $(#[test] fn $case() { crate::cases::$case("pi") })* }
    };
}

on_both_clients! {
    a_rejected_finish_and_a_guards_feedback_lead_to_a_written_file,
    a_silent_agent_is_reminded_twice_and_bad_answers_are_capped,
    nested_and_recursive_schemas_reach_the_model,
    steering_arrives_after_the_current_tool,
    steering_reaches_an_agent_that_is_still_starting,
    steering_that_comes_too_late_starts_no_work_and_is_kept,
    stopping_ends_the_tool_and_resuming_goes_on,
    a_killed_runner_leaves_no_process_and_resumes_the_conversation,
    a_429_a_500_and_a_cut_stream_are_waited_out,
    a_permanent_error_fails_with_its_text,
    a_spent_quota_parks_the_run,
    the_budget_stops_a_turn_and_spend_is_counted_once,
    file_tools_stay_in_the_working_directory,
    the_shell_is_sandboxed_or_absent_by_default,
    a_shell_with_no_sandbox_is_offered_only_when_asked_for,
    a_shell_rule_allows_no_other_command,
    the_terminal_shows_what_the_agent_is_doing,
    keys_stay_out_of_the_run_directory,
    long_prompts_and_commands_arrive_as_text,
    fix_tests_repairs_a_broken_crate,
}
