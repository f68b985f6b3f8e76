//! The name of each rule that a chart can break.

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// Which rule a chart breaks.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = concat!("`", $name, "`.")] $variant,)*
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// An error's name in capitals, or a lint's name as `#[allow(…)]` takes it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    InvalidChart = "INVALID_CHART",
    InvalidChartKind = "INVALID_CHART_KIND",
    InvalidChartId = "INVALID_CHART_ID",
    InvalidChartArgs = "INVALID_CHART_ARGS",
    InvalidChartArgument = "INVALID_CHART_ARGUMENT",
    InvalidStates = "INVALID_STATES",
    InvalidState = "INVALID_STATE",
    InvalidStateId = "INVALID_STATE_ID",
    InvalidInitial = "INVALID_INITIAL",
    UnknownInitialState = "UNKNOWN_INITIAL_STATE",
    MissingAction = "MISSING_ACTION",
    InvalidFinalState = "INVALID_FINAL_STATE",
    InvalidFinalOutcome = "INVALID_FINAL_OUTCOME",
    MissingFinal = "MISSING_FINAL",
    MissingOnDone = "MISSING_ON_DONE",
    InvalidOnDone = "INVALID_ON_DONE",
    UnknownOnDoneTarget = "UNKNOWN_ON_DONE_TARGET",
    OnDoneCycle = "ON_DONE_CYCLE",
    InvalidRegion = "INVALID_REGION",
    RegionOnDone = "REGION_ON_DONE",
    InvalidRegionTarget = "INVALID_REGION_TARGET",
    InvalidMap = "INVALID_MAP",
    InvalidTransitions = "INVALID_TRANSITIONS",
    InvalidTransitionTarget = "INVALID_TRANSITION_TARGET",
    UnknownTransitionTarget = "UNKNOWN_TRANSITION_TARGET",
    ReservedFailedTransition = "RESERVED_FAILED_TRANSITION",
    ReservedEventEmit = "RESERVED_EVENT_EMIT",
    InvalidAfter = "INVALID_AFTER",
    UnknownAfterTarget = "UNKNOWN_AFTER_TARGET",
    InvalidAction = "INVALID_ACTION",
    InvalidActionKind = "INVALID_ACTION_KIND",
    InvalidAgentName = "INVALID_AGENT_NAME",
    InvalidAgentOption = "INVALID_AGENT_OPTION",
    InvalidScript = "INVALID_SCRIPT",
    InvalidUserPrompt = "INVALID_USER_PROMPT",
    InvalidUserOption = "INVALID_USER_OPTION",
    InvalidGuard = "INVALID_GUARD",
    InvalidOnReject = "INVALID_ON_REJECT",
    InvalidRetries = "INVALID_RETRIES",
    InvalidOnReenter = "INVALID_ON_REENTER",
    InvalidSchema = "INVALID_SCHEMA",
    ConflictingSchemaContract = "CONFLICTING_SCHEMA_CONTRACT",
    InvalidInput = "INVALID_INPUT",
    InvalidBinding = "INVALID_BINDING",
    UnknownInput = "UNKNOWN_INPUT",
    MissingInput = "MISSING_INPUT",
    InvalidTemplate = "INVALID_TEMPLATE",
    UnknownInputResult = "UNKNOWN_INPUT_RESULT",
    InvalidVisitRef = "INVALID_VISIT_REF",
    InvalidMapRef = "INVALID_MAP_REF",
    InvalidArtifact = "INVALID_ARTIFACT",
    DuplicateGuardArtifact = "DUPLICATE_GUARD_ARTIFACT",
    UnknownFileSource = "UNKNOWN_FILE_SOURCE",
    UnknownArtifact = "UNKNOWN_ARTIFACT",
    AmbiguousArtifact = "AMBIGUOUS_ARTIFACT",
    NonDominatedRef = "NON_DOMINATED_REF",
    InvalidTerminalNotification = "INVALID_TERMINAL_NOTIFICATION",
    UnknownNotificationScope = "UNKNOWN_NOTIFICATION_SCOPE",
    InvalidActors = "INVALID_ACTORS",
    InvalidActorOwner = "INVALID_ACTOR_OWNER",
    InvalidActorName = "INVALID_ACTOR_NAME",
    InvalidActorDeclaration = "INVALID_ACTOR_DECLARATION",
    InvalidActorPoolConcurrency = "INVALID_ACTOR_POOL_CONCURRENCY",
    InvalidActorStates = "INVALID_ACTOR_STATES",
    InvalidActorState = "INVALID_ACTOR_STATE",
    ActorStateOutsideActor = "ACTOR_STATE_OUTSIDE_ACTOR",
    ActorInitialNotReceive = "ACTOR_INITIAL_NOT_RECEIVE",
    ReplyTargetNotReceive = "REPLY_TARGET_NOT_RECEIVE",
    InvalidReceive = "INVALID_RECEIVE",
    InvalidProtocol = "INVALID_PROTOCOL",
    InvalidProtocolMessage = "INVALID_PROTOCOL_MESSAGE",
    UnknownProtocolMessage = "UNKNOWN_PROTOCOL_MESSAGE",
    InvalidReplyContract = "INVALID_REPLY_CONTRACT",
    InvalidReplyEvent = "INVALID_REPLY_EVENT",
    UnreachableReply = "UNREACHABLE_REPLY",
    AmbiguousReplyPath = "AMBIGUOUS_REPLY_PATH",
    MissingReply = "MISSING_REPLY",
    InvalidVoidReply = "INVALID_VOID_REPLY",
    InvalidSingleReply = "INVALID_SINGLE_REPLY",
    InvalidNamedReply = "INVALID_NAMED_REPLY",
    InvalidActorTarget = "INVALID_ACTOR_TARGET",
    InvalidActorEvent = "INVALID_ACTOR_EVENT",
    InvalidSendInput = "INVALID_SEND_INPUT",
    EmptyActorBatch = "EMPTY_ACTOR_BATCH",
    InvalidCallTarget = "INVALID_CALL_TARGET",
    InvalidCallTransitions = "INVALID_CALL_TRANSITIONS",
    InvalidCallBatchReply = "INVALID_CALL_BATCH_REPLY",
    SelfOutsideActor = "SELF_OUTSIDE_ACTOR",
    SelfCallForbidden = "SELF_CALL_FORBIDDEN",
    ActorCallCycle = "ACTOR_CALL_CYCLE",
    ActorScopeViolation = "ACTOR_SCOPE_VIOLATION",
    UnusedActor = "UNUSED_ACTOR",
    InvalidActorInputRef = "INVALID_ACTOR_INPUT_REF",
    InvalidMessageInputRef = "INVALID_MESSAGE_INPUT_REF",
    ActorLocalRefOutsideActor = "ACTOR_LOCAL_REF_OUTSIDE_ACTOR",
    ActorIsolationViolation = "ACTOR_ISOLATION_VIOLATION",
    InvalidActorPlacementRef = "INVALID_ACTOR_PLACEMENT_REF",
    TooLarge = "TOO_LARGE",
    InvalidFunction = "INVALID_FUNCTION",
    InvalidCatch = "INVALID_CATCH",
    InvalidRetry = "INVALID_RETRY",
    InvalidLimit = "INVALID_LIMIT",
    LimitCycle = "LIMIT_CYCLE",
    InvalidOutput = "INVALID_OUTPUT",
    InvalidAsset = "INVALID_ASSET",
    UnknownAsset = "UNKNOWN_ASSET",
    UnknownArgument = "UNKNOWN_ARGUMENT",
    MissingArgument = "MISSING_ARGUMENT",
    MisplacedSelector = "MISPLACED_SELECTOR",
    ArtifactOutsideWorkDir = "ARTIFACT_OUTSIDE_WORK_DIR",
    InvalidCheckout = "INVALID_CHECKOUT",
    InvalidProtect = "INVALID_PROTECT",
    InvalidMerge = "INVALID_MERGE",
    MissingMergeVariant = "MISSING_MERGE_VARIANT",
    InvalidDiffRef = "INVALID_DIFF_REF",
    InvalidSandbox = "INVALID_SANDBOX",
    InvalidSignal = "INVALID_SIGNAL",
    UnknownSignal = "UNKNOWN_SIGNAL",
    UnusedSignal = "UNUSED_SIGNAL",
    InvalidWait = "INVALID_WAIT",
    InvalidCondition = "INVALID_CONDITION",
    InvalidExit = "INVALID_EXIT",
    UnwritableArtifact = "UNWRITABLE_ARTIFACT",
    NeedsJavascript = "NEEDS_JAVASCRIPT",
    UnknownField = "UNKNOWN_FIELD",
    UnreachableState = "unreachable_state",
    DeadEnd = "dead_end",
    UnboundedLoop = "unbounded_loop",
    SharedArtifact = "shared_artifact",
    SharedCheckout = "shared_checkout",
    LostChanges = "lost_changes",
}

impl Code {
    /// Whether a chart that breaks this rule can still run.
    pub const fn is_lint(self) -> bool {
        matches!(
            self,
            Self::UnreachableState
                | Self::DeadEnd
                | Self::UnboundedLoop
                | Self::SharedArtifact
                | Self::SharedCheckout
                | Self::LostChanges
        )
    }
}

impl std::fmt::Display for Code {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.name())
    }
}
