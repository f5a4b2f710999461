//! Each case is a list of steps. Its snapshot has each step's effects, and then the transcript.

use tokio::sync::oneshot;

use super::*;
use crate::domain::{
    Answer, Call, Event, Outcome, Prompt, Request, RequestKind, Stream, TextChunk,
};

#[derive(Clone, Debug)]
enum Step {
    /// The agent is connected, in the mode that the chat wants.
    Connect,
    Unmanaged,
    Ask(&'static str),
    Say(&'static str),
    /// One of the agent's own tools. `view` only reads.
    Tool(&'static str),
    Ended(&'static str, Outcome),
    Approval(&'static str),
    Reserved(&'static str),
    /// To the first request, with any reason.
    Choose(&'static str, Option<&'static str>),
    Channel(&'static str),
    RoundEnded,
    Idle,
    Died,
    GaveUp,
    RanUnasked,
    Stop,
    SetMode(Mode),
    /// The last call.
    Retry,
    Undo,
}

fn call(tool: &str) -> Call {
    Call {
        tool: tool.to_owned(),
        target: "x".to_owned(),
        only_reads: tool == "view",
        ..Call::default()
    }
}

fn take(chat: &mut Chat, step: Step, ticket: Ticket, asked: &mut Vec<oneshot::Receiver<Answer>>) {
    let connected = |control| Event::Connected {
        instructions: Vec::new(),
        resumed: true,
        mode: chat.mode,
        control,
    };
    let first = chat.pending().next().map(|it| it.id.clone()).unwrap_or_default();
    let event = match step {
        Step::Connect => connected(Control::Modes),
        Step::Unmanaged => connected(Control::Unmanaged),
        Step::Say(text) => Event::Delta(TextChunk {
            stream: Stream::Text,
            id: ticket.to_string(),
            text: text.into(),
        }),
        Step::Tool(tool) => Event::Call {
            id: tool.into(),
            call: call(tool),
            ours: false,
            parent: None,
            arguments: ().into(),
        },
        Step::Ended(tool, outcome) => Event::CallEnded { id: tool.into(), outcome },
        Step::Approval(tool) | Step::Reserved(tool) => {
            let mut request = Request::new(RequestKind::Approval, "Run".into(), tool.into());
            request.call = Some((tool.into(), call(tool)));
            request.lifetime = Lifetime::Turn;
            let (reply, answer) = oneshot::channel();
            asked.push(answer);
            let request =
                if matches!(step, Step::Reserved(_)) { request.reserved() } else { request };
            Event::Asked(Pending { request, reply })
        }
        Step::Channel(answer) => {
            Event::Answered { id: first, answer: answer.into(), by: "phone".into() }
        }
        Step::RoundEnded => Event::RoundEnded,
        Step::Idle => Event::Idle,
        Step::Died => Event::Disconnected,
        Step::GaveUp => Event::ConnectFailed("It is broken.".into()),
        Step::RanUnasked => Event::RanWithoutConsent,
        Step::Ask(text) => {
            chat.enqueue(ticket, text);
            return chat.prepared(ticket, Ok(Prompt { text: text.into(), ..Prompt::default() }));
        }
        Step::Choose(choice, reason) => return chat.answer(&first, Some(choice), reason),
        Step::Stop => return chat.stop(),
        Step::SetMode(mode) => return chat.set_mode(mode),
        Step::Undo => return chat.undo(),
        Step::Retry => {
            let last =
                chat.transcript.parts().iter().rposition(|it| matches!(it, Part::Call { .. }));
            return chat.allow_and_retry(ticket, last.unwrap());
        }
    };
    chat.handle(event);
}

fn play(name: &str, mode: Mode, steps: &[Step]) -> String {
    let mut chat = Chat::new(Transcript::default(), mode, Control::Modes, "agent");
    let mut asked = Vec::new();
    let mut log = format!("# {name}\n");
    for (ticket, step) in (0..).zip(steps) {
        take(&mut chat, step.clone(), ticket, &mut asked);
        let describe = |effect| match effect {
            Effect::Agent(Command::Send(message)) => Some(format!("Send({:?})", message.body)),
            Effect::Agent(command) => Some(format!("{command:?}")),
            Effect::Stop => Some("Stop".to_owned()),
            Effect::Tell(News::FilesTouched) => None,
            Effect::Tell(News::Message { text, .. }) => Some(format!("{text:?}")),
            Effect::Tell(news) => Some(format!("{news:?}")),
            Effect::Offer(proposal) => Some(format!("Offer({proposal:?})")),
        };
        let mut effects: Vec<_> = chat.take_effects().into_iter().filter_map(describe).collect();
        effects
            .extend(asked.iter_mut().filter_map(|it| Some(format!("{:?}", it.try_recv().ok()?))));
        if !effects.is_empty() {
            log += &format!("{ticket} {step:?} -> {}\n", effects.join(", "));
        }
    }
    let describe = |part: &Part| match part {
        Part::Prompt(prompt) => format!("> {}", prompt.text),
        Part::Call { call, outcome, .. } => format!("{} {outcome:?}", call.tool),
        Part::Text(text)
        | Part::Reasoning(text)
        | Part::Aside(text)
        | Part::Note(text)
        | Part::Notice { text, .. } => text.clone(),
    };
    let parts: Vec<_> = chat.transcript.parts().iter().map(describe).collect();
    log + &format!(
        "{} mode, {} waiting: {}\n",
        chat.control.label(chat.mode),
        chat.pending().count(),
        parts.join(" | ")
    )
}

fn table(mode: Mode, cases: &[(&str, &[Step])]) -> String {
    cases.iter().map(|(name, steps)| play(name, mode, steps)).collect::<Vec<_>>().join("\n")
}

#[test]
fn prompts() {
    use Step::*;
    let denied_rounds = [Connect, Ask("a")]
        .into_iter()
        .chain(vec![vec![Tool("bash"), RoundEnded]; 5].concat())
        .collect::<Vec<_>>();
    insta::assert_snapshot!(table(
        Mode::Passive,
        &[
            (
                "they wait for the connection, and for each other",
                &[Ask("a"), Ask("b"), Connect, Say("1"), Idle, Idle]
            ),
            (
                "a stop returns the queue and drops late text",
                &[Connect, Ask("a"), Ask("b"), Say("1"), Stop, Say("late"), Ask("c"), Idle]
            ),
            (
                "a death keeps the text and the queue",
                &[Connect, Ask("a"), Ask("b"), Say("1"), Died, Connect]
            ),
            ("a failure returns each", &[Ask("a"), GaveUp, Ask("b")]),
            ("a call that ran unasked stops the turn", &[Connect, Ask("a"), RanUnasked]),
            ("so do five rounds of denials", &denied_rounds),
            ("an undo waits for the turn", &[Connect, Ask("a"), Undo, Say("1"), Idle, Undo]),
        ]
    ));
}

#[test]
fn requests() {
    use Step::*;
    let after = |steps: &[Step]| [&[Connect, Ask("a"), Tool("bash")], steps].concat();
    insta::assert_snapshot!(table(
        Mode::Agent,
        &[
            (
                "once is once",
                &after(&[Approval("bash"), Choose("once", None), RoundEnded, Approval("bash")])
            ),
            (
                "the agent may ask twice about one call",
                &after(&[Reserved("bash"), Choose("once", None), Reserved("bash")])
            ),
            (
                "always covers the same scope",
                &after(&[
                    Approval("bash"),
                    Approval("bash"),
                    Approval("sql"),
                    Choose("always", None)
                ])
            ),
            (
                "but not what is reserved",
                &after(&[
                    Approval("bash"),
                    Choose("always", None),
                    RoundEnded,
                    Reserved("bash"),
                    Choose("always", None)
                ])
            ),
            (
                "a denial has its reason",
                &after(&[Approval("bash"), Choose("deny", Some(" not now "))])
            ),
            (
                "the first answer wins",
                &after(&[
                    Approval("bash"),
                    Channel("always"),
                    Channel("deny"),
                    Choose("once", None)
                ])
            ),
            (
                "a stop refuses, and so does lateness",
                &after(&[Approval("bash"), Stop, Approval("bash")])
            ),
            ("a death refuses", &after(&[Approval("bash"), Died])),
            ("a change of mode refuses", &after(&[Approval("bash"), SetMode(Mode::Read)])),
        ]
    ));
}

#[test]
fn allow_and_retry() {
    use Step::*;
    let denied = |tool| [Connect, Ask("a"), Tool(tool), Idle];
    let denied_by = |denial| {
        [Unmanaged, Ask("a"), Tool("bash"), Ended("bash", Outcome::Denied(denial)), Idle, Retry]
    };
    let rule = Denial::Rule("read(a)".into());
    insta::assert_snapshot!(table(
        Mode::Passive,
        &[
            (
                "a read borrows read mode",
                &[&denied("view")[..], &[Retry, Connect, Say("1"), Idle]].concat()
            ),
            (
                "a command borrows agent mode, for that call once",
                &[
                    &denied("bash")[..],
                    &[Retry, Connect, Approval("sql"), Approval("bash"), Approval("bash")]
                ]
                .concat()
            ),
            ("a rule is not lifted", &denied_by(rule.clone())),
            (
                "nor behind a search",
                &denied_by(Denial::Search { file: "a".into(), cause: Box::new(rule) })
            ),
            ("nor is a policy", &denied_by(Denial::Policy("no".into()))),
            (
                "the user's words are no rule",
                &denied_by(Denial::User(Some("by the rule of thumb".into())))
            ),
            ("an unmanaged agent has no modes", &[Unmanaged, SetMode(Mode::Read)]),
        ]
    ));
}
