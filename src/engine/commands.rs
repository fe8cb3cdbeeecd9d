//! Hands each command to the part of the engine that deals with it.

use super::lifecycle::Destination;
use super::{Engine, Presence};
use crate::protocol::{Command, Event, StopKey, exit};
use crate::store::undo::Direction;

/// What a slow look-up came back with.
pub enum Aside {
    Show(Event),
    Models(Vec<String>),
}

impl Engine {
    pub(super) async fn obey(&mut self, command: Command) {
        let is_urgent = matches!(command, Command::Cancel(_) | Command::Shutdown(_));
        if self.leaving.is_some() && !is_urgent {
            return self.deferred.push_back(command);
        }
        match command {
            Command::Submit(submission) => self.submit(submission).await,
            Command::Shell(command) => self.run_shell(command),
            Command::Cancel(key) => {
                self.asides = Default::default();
                // Ctrl+D only closes a question of the user's own, since a first one may have opened it.
                if !self.dismiss_question() || key != StopKey::CtrlD {
                    self.interrupt(Some(key));
                }
            }
            Command::Pause => self.pause(),
            Command::Continue => self.go_on(),

            Command::ListQueues => self.list_queues(),
            Command::ClearQueues => self.clear_queues(),
            Command::Unqueue(number) => self.unqueue(number),

            Command::Answer { id, text } => self.answer(id, text).await,
            Command::Typing(id) => self.restart_clock(id),
            Command::SkipSurvey => self.skip_survey(),
            Command::BackInSurvey => self.back_in_survey(),

            Command::FollowupBehavior(value) => self.set_followup_behavior(value).await,
            Command::Survey(value) => self.set_survey(value).await,
            Command::Mode(mode) => self.set_mode(mode),
            Command::Model(name) => self.set_model(name),

            Command::StartTask { prompt, agent } => self.start_for_user(prompt, agent).await,
            Command::MoveToBackground => self.move_to_background(),
            Command::Batch(file) => self.batch(file).await,
            Command::Tasks(id) => self.show_tasks(id),
            Command::Stop(which) => self.stop_tasks(&which),

            Command::Output(number) => self.outbox.push(self.session.outputs.show(number)),
            Command::Compact(keep) => self.compact(keep),
            Command::Usage => self.show_usage(),
            Command::Diff { whole_session } => self.show_diff(whole_session),
            Command::Undo => self.offer_undo(Direction::Undo).await,
            Command::Redo => self.offer_undo(Direction::Redo).await,
            Command::Mcp(arguments) => self.control_mcp(arguments),

            Command::New => self.ask_to_leave(Destination::New),
            Command::Resume(id) => self.resume(id).await,
            Command::Exit => self.ask_to_leave(Destination::Exit(exit::DONE)),
            Command::Shutdown(code) => self.leave(Destination::Exit(code)),
            Command::Finish => self.set_presence(Presence::Finished),
            Command::Detached => self.set_presence(Presence::Detached),
            Command::Attached => self.set_presence(Presence::Present),

            Command::Typed { .. } => {}
            Command::Sync => self.owed_syncs += 1,
        }
    }

    pub(super) fn finish_aside(&mut self, aside: Aside) {
        match aside {
            Aside::Show(event) => self.outbox.push(event),
            Aside::Models(names) => self.offer_models(names),
        }
    }

    fn control_mcp(&mut self, arguments: String) {
        match self.kit.plugins.tools.clone() {
            Some(servers) => {
                self.asides.spawn(async move { Aside::Show(Event::Listing(servers.control(&arguments).await)) });
            }
            None => self.list("No MCP servers. Add one under [mcp.NAME] in the config file, or in .mcp.json."),
        }
    }
}
