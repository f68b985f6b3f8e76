//! What an agent is given to work with: the project's knowledge, its limits and its sandbox.

use super::{Attempt, Conversation, Prompts, finish};
use crate::agents::call_policy::CallPolicy;
use crate::agents::drivers::{bash, tools};
use crate::agents::setup::{DenyList, ProjectFolders};
use crate::agents::{ConfinedShell, Setup};
use crate::blocking::blocking;
use crate::error::Error;
use crate::jobs::{GuardPrograms, JobResult};
use crate::sandbox::{Confinement, Mechanism, Step};
use crate::store::layout;
use std::path::PathBuf;
use std::sync::Arc;

pub(super) struct Surroundings {
    pub policy: Arc<CallPolicy>,
    pub guard_programs: GuardPrograms,
    pub confinement: Option<Confinement>,
    instructions: String,
    protected: Vec<PathBuf>,
    readable: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
}

impl Attempt<'_> {
    pub(super) async fn surroundings(&self) -> JobResult<Surroundings> {
        let Self { job, context, plan, .. } = self;
        let work_dir = context.workspace.dir();
        let project_dir = self.pool.project_copy.as_ref().unwrap_or(&context.resources.project_dir);
        let root = context.workspace.checkout().map_or(work_dir, |location| &location.root);
        let folders = ProjectFolders::new(project_dir, work_dir, root);
        let (rules, skills) = (self.pool.registry.deny_rules.clone(), plan.definition.skills.clone());
        let (denied_tools, with_project) = (plan.denied_tools.clone(), plan.has_project_context);
        let read = move || {
            let deny_list = DenyList::new(&rules, &denied_tools, &folders);
            let (hidden, unchangeable) = deny_list.files(&folders);
            (folders.knowledge(with_project, &skills, &hidden), deny_list, hidden, unchangeable)
        };
        let (knowledge, deny_list, hidden, unchangeable) = crate::blocking::blocking_briefly(read).await;

        let guard_programs = context.guard_programs(job).await?;
        let protected = [context.protected_files(), guard_programs.paths(work_dir)].concat();
        // The patches, and the other checkouts' artifacts, that steps are given.
        let exports = context.run_dir().join(layout::EXPORTS).canonicalize();
        let readable: Vec<_> = exports.into_iter().chain(knowledge.folders).collect();
        let more = ([protected.clone(), unchangeable].concat(), hidden.clone(), readable.clone());
        let clients_needs = self.choice().client.driver.sandbox_needs().unwrap_or_default();
        let adjust = move |step: &mut Step| {
            (step.protected, step.hidden, step.readable) = more;
            step.allowed = step.allowed.union(&clients_needs);
        };
        // Nothing says that a user's own driver runs commands, so a machine with no sandbox does not hold it up.
        let is_confined =
            plan.has_shell() && (self.choice().client.is_built_in || blocking(Mechanism::find).await.is_ok());
        let confinement = if is_confined { context.confine(job, adjust).await? } else { None };

        let mut env = context.variables(job);
        env.push(("CLAUDE_PROJECT_DIR".into(), project_dir.display().to_string()));
        let policy = Arc::new(CallPolicy {
            deny_list,
            mcp_tools: plan.tools.iter().flatten().filter(|tool| tools::mcp_server(tool).is_some()).cloned().collect(),
            hooks: plan.hooks.clone(),
            work_dir: work_dir.into(),
            supervisor: context.resources.supervisor.clone(),
            cancellation: context.cancellation.clone(),
            env,
        });
        Ok(Surroundings {
            policy,
            guard_programs,
            confinement,
            instructions: knowledge.text,
            protected,
            readable,
            hidden,
        })
    }

    /// The conversation's folder must exist.
    pub(super) fn setup(
        &self,
        around: &Surroundings,
        prompts: &Prompts<'_>,
        conversation: &Conversation,
        resume: bool,
    ) -> JobResult<Setup> {
        let (session_dir, work_dir) = (conversation.dir(self.context), self.context.workspace.dir());
        let mut shell = None;
        if let Some(confinement) = &around.confinement {
            let program = session_dir.join("bash");
            confinement
                .write_shell(&program, &bash())
                .map_err(Error::system(format!("write {}", program.display())))?;
            shell = Some(ConfinedShell { program, temp_dir: confinement.temp_dir().into() });
        }
        let project_dir = self.pool.project_dir.clone();
        let is_in_reach = |path: &&PathBuf| {
            path.starts_with(work_dir) || project_dir.as_ref().is_some_and(|dir| path.starts_with(dir))
        };
        Ok(Setup {
            conversation: conversation.id().into(),
            resume,
            session_dir,
            work_dir: work_dir.into(),
            protected: around.protected.iter().filter(is_in_reach).cloned().collect(),
            project_dir,
            readable: around.readable.clone(),
            system_prompt: self.plan.definition.system_prompt.clone(),
            appends_system_prompt: self.plan.definition.appends,
            instructions: around.instructions.clone(),
            brief: prompts.brief(),
            shell,
            mcp_servers: self.plan.mcp_servers.clone(),
            deny_rules: around.policy.deny_list.for_claude_code(),
            hidden: around.hidden.clone(),
            prices: self.pool.registry.prices.clone(),
            model: self.choice().model.clone(),
            thinking: self.plan.thinking.clone(),
            tools: self.plan.tools.clone(),
            denied_tools: self.plan.denied_tools.clone(),
            finish_description: finish::DESCRIPTION.into(),
            finish_schema: finish::schema(&self.job.contract),
            secret_variables: self.pool.secrets.variables(),
        })
    }
}
