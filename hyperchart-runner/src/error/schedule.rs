//! Why a schedule cannot be added, found or started.

/// The most bytes that a schedule's name can have.
pub(crate) const MAX_NAME_BYTES: usize = 100;

/// Why a schedule cannot be added, found or started.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ScheduleError {
    /// The name is blank, too long, or has a control character.
    #[error(
        "a schedule's name must not be blank, longer than {MAX_NAME_BYTES} bytes, or have a control character in it"
    )]
    BadName,
    /// The times cannot be read, or never come.
    #[error(
        "the cron line `{cron}` is not valid: {problem}; give five fields (minute, hour, day, month, weekday) as in \
         '30 6 * * MON-FRI', or six with seconds first"
    )]
    BadCron {
        /// What was given.
        cron: String,
        /// What is wrong with it.
        problem: String,
    },
    /// There is no time zone of this name.
    #[error("there is no time zone `{0}`; give a name such as Europe/Berlin, America/New_York or UTC")]
    BadZone(String),
    /// The machine's own time zone has no name that could be stored.
    #[error("this machine's time zone has no name, so choose one, such as Europe/Berlin or UTC")]
    UnnamedZone,
    /// The project has a schedule of this name.
    #[error("there is already a schedule `{0}`; remove it first, or choose another name")]
    Exists(String),
    /// The project has no schedule of this name.
    #[error("this project has no schedule `{0}`")]
    Unknown(String),
    /// This process has no way to start the schedule's chart.
    #[error("the chart of the schedule `{0}` is not at hand; start it on the machine where the schedule was added")]
    NoChart(String),
}
