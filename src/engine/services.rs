//! What the wiring hands the engine: everything that outlives a conversation.

use std::sync::Arc;

use crate::agent::Toolbox;
use crate::agent::plugin::{NamedAgent, Plugins};
use crate::config::Config;
use crate::model::{Catalog, Model};
use crate::session::log::Sessions;
use crate::tools::Tool;
use crate::tools::ask_user::AskUser;
use crate::tools::shell::Shell;
use crate::tools::task::TaskTool;
use crate::workspace::guard::Guard;
use crate::workspace::process::Supervisor;

/// The parts that outlive a conversation, which the wiring builds once and hands to the engine.
pub struct Services {
    pub config: Config,
    pub limits: RunLimits,
    pub flags: super::GivenFlags,
    pub catalog: Arc<Catalog>,
    pub model: Model,
    pub guard: Arc<Guard>,
    pub supervisor: Supervisor,
    pub shell: Arc<Shell>,
    /// Those that turns and tasks share.
    pub tools: Vec<Arc<dyn Tool>>,
    pub plugins: Plugins,
    pub sessions: Sessions,
    /// Whether a person is there to answer approvals and surveys.
    pub attended: bool,
    /// Whether the front end can show a turn that no message started. If not, a turn waits for the model's sub-agents.
    pub can_wake: bool,
}

/// The limits that `--max-rounds` and `--max-cost` set.
#[derive(Clone, Copy, Default)]
pub struct RunLimits {
    /// Requests a turn.
    pub max_rounds: Option<u32>,
    /// US dollars for the whole process.
    pub max_cost: Option<f64>,
}

impl RunLimits {
    /// A cost limit can't be kept on a model whose price is unknown.
    pub fn admit(&self, model: Model) -> Result<Model, String> {
        if self.max_cost.is_some() && !model.is_priced() {
            let name = model.name();
            return Err(format!(
                "--max-cost needs the price of {name}, which is unknown. Give `input` and `output`, in US dollars a \
                 million tokens, under [prices.{name:?}] in the config file."
            ));
        }
        Ok(model)
    }
}

impl Services {
    pub(super) fn resolve(&self, name: &str) -> Result<Model, String> {
        self.limits.admit(self.catalog.resolve(name).map_err(|error| error.to_string())?)
    }

    pub(super) fn can_survey(&self) -> bool {
        self.attended && self.config.survey.enabled
    }

    pub(super) fn turn_tools(&self) -> Toolbox {
        let mut toolbox = self.shared_tools();
        toolbox.offered.push(self.task_tool());
        toolbox.task = Some(self.task_tool());
        if self.can_survey() { &mut toolbox.offered } else { &mut toolbox.withheld }.push(Arc::new(AskUser));
        toolbox
    }

    pub(super) fn task_tools(&self, agent: Option<&NamedAgent>) -> Toolbox {
        let only = agent.and_then(|agent| agent.tools.clone());
        Toolbox { withheld: vec![self.task_tool(), Arc::new(AskUser)], only, ..self.shared_tools() }
    }

    fn shared_tools(&self) -> Toolbox {
        Toolbox {
            offered: self.tools.clone(),
            withheld: Vec::new(),
            source: self.plugins.tools.clone(),
            only: None,
            skills: self.plugins.skills.clone(),
            task: None,
        }
    }

    fn task_tool(&self) -> Arc<TaskTool> {
        let agents = self.plugins.agents.iter().map(|agent| (agent.name.clone(), agent.description.clone()));
        Arc::new(TaskTool { agents: agents.collect(), shell: self.shell.clone() })
    }
}
