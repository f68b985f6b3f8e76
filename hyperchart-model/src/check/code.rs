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
    UnreachableState = "unreachable_state",
    DeadEnd = "dead_end",
    UnboundedLoop = "unbounded_loop",
    SharedArtifact = "shared_artifact",
}

impl Code {
    /// Whether a chart that breaks this rule can still run.
    pub const fn is_lint(self) -> bool {
        matches!(self, Self::UnreachableState | Self::DeadEnd | Self::UnboundedLoop | Self::SharedArtifact)
    }
}

impl std::fmt::Display for Code {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.name())
    }
}
