//! Events in, lines out.

use super::*;
use crate::protocol::{
    ApprovalRequest, ApprovalSubject, Call, CallDetail, CallNumber, Delivery, Event, Origin, Question, QuestionBody,
    QuestionId, SendId, ToolStatus, ToolView, Waiting,
};

fn on_screen(events: &[Event]) -> String {
    let mut renderer = Renderer::new(OutputStyle::Screen { colour: false }, false);
    events.iter().map(|event| renderer.render(event)).collect::<String>() + &renderer.finish()
}

fn call(number: usize, subject: &str) -> Call {
    Call { number: CallNumber(number), tool: "t".into(), detail: CallDetail::Command(subject.into()) }
}

fn ended(number: usize, subject: &str) -> Event {
    let view = ToolView::Summary(format!("result {number}"));
    Event::ToolEnded { call: call(number, subject), status: ToolStatus::Done, view }
}

fn approval(command: &str) -> Event {
    let subject = ApprovalSubject::Run { command: command.into() };
    let request = ApprovalRequest { subject, reason: String::new(), always: None };
    let body = QuestionBody::Approval { call: crate::protocol::CallRef::Foreground(CallNumber(1)), request };
    Event::Asked(Question { id: QuestionId(1), body, expected: false, timeout: None })
}

const KEYS: &str = "y yes, e edit the command, n no (or say why not), ? help";

#[test]
fn a_result_stands_under_its_own_call_in_whatever_order_calls_end() {
    let [a, b] = [call(1, "a"), call(2, "b")].map(Event::ToolStarted);
    for [first, second] in [[ended(1, "a"), ended(2, "b")], [ended(2, "b"), ended(1, "a")]] {
        assert_eq!(on_screen(&[a.clone(), b.clone(), first, second]), "▸ t a  result 1\n▸ t b  result 2\n");
    }
}

#[test]
fn a_result_never_shares_the_last_line_of_a_script() {
    let script = "cat <<EOF\nEOF";
    let shown = on_screen(&[Event::ToolStarted(call(1, script)), ended(1, script)]);
    assert_eq!(shown, "▸ t cat <<EOF\n  │ EOF\n  result 1\n");
}

#[test]
fn an_approval_repeats_its_command_only_if_the_calls_lines_cut_it() {
    let asked = |command: &str| on_screen(&[Event::ToolStarted(call(1, command)), approval(command)]);
    assert_eq!(asked("ls -l"), format!("▸ t ls -l\nRun this command?\n{KEYS}\n"));
    assert_eq!(asked("echo a\nrm b"), format!("▸ t echo a\n  │ rm b\nRun this command?\n{KEYS}\n"));
    let long = format!("{}rm b", "echo a\n".repeat(30));
    assert!(asked(&long).ends_with(&format!("Run this command?\n{long}\n{KEYS}\n")));
}

#[test]
fn an_approval_names_its_command_when_something_stands_between_it_and_the_call() {
    let events = [Event::ToolStarted(call(1, "ls")), Event::Listing("No tasks.".into()), approval("ls")];
    assert_eq!(on_screen(&events), format!("▸ t ls\nNo tasks.\nRun this command?\nls\n{KEYS}\n"));
}

#[test]
fn an_answer_keeps_its_first_indent_however_it_is_split() {
    let events = ["\n", " \n ", " ", "  code"].map(|piece| Event::Text(piece.into()));
    assert_eq!(on_screen(&events), "    code\n");
    assert_eq!(on_screen(&[Event::Text(" \n ".into()), Event::ReplyEnded, Event::Text("next".into())]), "next\n");
}

#[test]
fn a_message_from_outside_says_so() {
    let (origin, waiting) = (Origin::Outside(SendId(1)), Waiting { steered: 0, queued: 1 });
    let event =
        Event::Accepted { text: "make \x1b[31mfailed".into(), origin, waits: Some(Delivery::FollowUp), waiting };
    assert_eq!(on_screen(&[event]), "(from outside) > make failed (1 queued)\n");
}

#[test]
fn a_reply_under_way_carries_on_after_what_was_missed() {
    assert_eq!(on_screen(&[Event::History(vec![Event::Text("hel".into())]), Event::Text("lo".into())]), "hello\n");
}

#[test]
fn tabs_list_fills_its_rows_and_keeps_each_name_whole() {
    let mut renderer = Renderer::new(OutputStyle::Screen { colour: false }, false);
    renderer.resize(21);
    assert_eq!(renderer.choices("one.md  two.md  to do.md  six.md"), "one.md  two.md\nto do.md  six.md\n");
}
