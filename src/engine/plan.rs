//! `/plan`: one read-only turn, whose answer is then put to the user for approval.

use super::Engine;
use super::messages::MessageRoute;
use super::questions::CommandQuestion;
use crate::protocol::PlanDecision;
use crate::protocol::slash::TaskOptions;
use crate::session::conversation::{UserKind, UserMessage};

const ASK_FOR_PLAN: &str = "Don't change anything yet. Look into it, and reply with a plan for me to approve: the steps, \
    the files that they touch, and how you will check the result.";

/// A plan that waits for the user's decision.
pub struct OpenPlan {
    /// What the user asked for, and any feedback since.
    request: String,
    pub text: String,
    pub is_edited: bool,
}

impl Engine {
    /// `/plan`.
    pub(super) fn plan(&mut self, request: String) {
        self.plan_with(String::new(), request);
    }

    fn plan_with(&mut self, earlier: String, text: String) {
        let typed = format!("/plan {text}");
        self.compose(text, typed.clone(), move |engine, composed| match composed {
            Ok(_) if engine.session.foreground.is_some() => {
                engine.refuse(typed, "/plan needs an idle conversation. Wait, or press Esc.");
            }
            Ok(message) => {
                let request = format!("{earlier}\n\n{}", message.text).trim().to_owned();
                let message =
                    UserMessage { text: format!("{}\n\n{ASK_FOR_PLAN}", message.text), typed: Some(typed), ..message };
                let opening = engine.pending_message(message, MessageRoute::Direct);
                engine.start_turn(Some(opening));
                if let Some(turn) = &mut engine.session.foreground {
                    turn.only_plan(request);
                }
            }
            Err(reason) => engine.refuse(typed, reason),
        });
    }

    /// Called when a planning turn has ended with an answer. Without a terminal, the plan is all that there is.
    pub(super) fn offer_plan(&mut self, request: String, text: String) {
        // A turn that a task's end started would not be read-only.
        self.session.wakes.clear();
        if self.has_terminal() && !text.trim().is_empty() {
            self.ask(CommandQuestion::Plan(OpenPlan { request, text, is_edited: false }));
        }
    }

    pub(super) fn decide_plan(&mut self, plan: OpenPlan, decision: PlanDecision) {
        let edited = plan
            .is_edited
            .then(|| format!("I have edited the plan. This is the one that counts:\n\n{}\n\n", plan.text));
        match decision {
            PlanDecision::Drop => self.tell("The plan is dropped, and nothing was changed."),
            PlanDecision::Edited(text) if text.trim().is_empty() || text.trim() == plan.text.trim() => {
                self.ask(CommandQuestion::Plan(plan));
            }
            PlanDecision::Edited(text) => self.ask(CommandQuestion::Plan(OpenPlan { text, is_edited: true, ..plan })),
            PlanDecision::Feedback(text) => self.plan_with(plan.request, edited.unwrap_or_default() + &text),
            PlanDecision::GoAhead => {
                let text = format!("{}Go ahead and carry out the plan.", edited.unwrap_or_default());
                let message = UserMessage {
                    typed: Some("Go ahead with the plan.".into()),
                    ..UserMessage::new(UserKind::Prompt, text)
                };
                // A message from outside may have started a turn while the question was open.
                let pending = self.pending_message(message, MessageRoute::Direct);
                self.session.follow_ups.push_front(pending);
            }
            PlanDecision::Isolated => {
                let text = format!("{}\n\nCarry out this plan, which I have approved:\n\n{}", plan.request, plan.text);
                let message =
                    UserMessage { typed: Some(plan.request.clone()), ..UserMessage::new(UserKind::Prompt, text) };
                let options = TaskOptions { isolated: true, ..TaskOptions::default() };
                match self.start_agent(message, &options, true) {
                    Ok(_) => self.after_starting_tasks(),
                    Err(reason) => {
                        self.warn(reason);
                        self.ask(CommandQuestion::Plan(plan));
                    }
                }
            }
        }
    }
}
