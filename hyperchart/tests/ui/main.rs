//! What an author sees when a chart does not compile. `TRYBUILD=overwrite` records new messages.

#[test]
fn each_mistake_is_one_error_on_its_token() {
    trybuild::TestCases::new().compile_fail("tests/ui/cases/*.rs");
}
