//! The clock is paused, so each time here is exact and none is waited for.

use std::sync::Arc;

use tokio::sync::mpsc::unbounded_channel;

use super::*;
use crate::agent::SessionSpec;
use crate::agent::scripted::{Act, Script};
use crate::context::{Gate, Workspace};
use crate::domain::{Message, Mode};
use crate::headless::Disk;
use crate::tools::Toolbox;

/// Gives each command at its second, and returns the events of the first 70 with theirs.
async fn play(failed_starts: u32, turns: Vec<Vec<Act>>, commands: Vec<(u64, Command)>) -> String {
    let (sender, mut received) = unbounded_channel();
    let start = Instant::now();
    let events = EventBus::new(move |event| drop(sender.send((start.elapsed(), event))));
    let gate = Gate::new(Workspace::new("/work".into(), "/state".as_ref()), Settings::default());
    let toolbox = Toolbox::new(gate.clone(), events.clone(), Arc::new(Disk::new(0)), "s");
    let script = Script::default();
    script.lines().turns = turns.into();
    script.lines().failed_starts = failed_starts;
    let session = script.agents().open(SessionSpec {
        id: "s".to_owned(),
        resume: false,
        directory: "/work".into(),
        model: None,
        mode: Mode::Passive,
        custom_agent: None,
        attach: None,
        turn: Default::default(),
        toolbox: Arc::new(toolbox),
        gate,
        events,
    });
    for (second, command) in commands {
        if second > 0 {
            sleep_until(start + Duration::from_secs(second)).await;
        }
        let _ = session.send(command);
    }
    sleep_until(start + Duration::from_secs(70)).await;
    let describe = |(time, event): (Duration, Event)| match event {
        Event::Connected { mode, .. } => format!("{time:?} Connected({mode:?})"),
        Event::Whole(chunk) => format!("{time:?} {:?}", chunk.text),
        event => format!("{time:?} {event:?}"),
    };
    std::iter::from_fn(|| received.try_recv().ok()).map(describe).collect::<Vec<_>>().join(", ")
}

#[tokio::test(start_paused = true)]
async fn it_restarts_reports_a_stall_and_ends_what_wont_stop() {
    use Act::*;
    let send = |second| (second, Command::Send(Message::default()));
    let stop =
        |second| (second, Command::Stop(crate::approval::CurrentTurn::default().begin_stop()));
    let cases = [
        ("a plain turn", 0, vec![], vec![send(1)]),
        ("a prompt from before the connection is dropped", 0, vec![], vec![send(0)]),
        ("a stop with no turn does nothing", 0, vec![], vec![stop(1)]),
        ("the pause doubles", 3, vec![], vec![]),
        ("the fourth death in a row is the last", 4, vec![], vec![]),
        ("a whole turn starts the count again", 3, vec![vec![], vec![Die]], vec![send(2), send(3)]),
        ("a long life does too", 3, vec![vec![Die]], vec![send(65)]),
        ("silence is a stall", 0, vec![vec![Say("a"), Hang]], vec![send(1)]),
        ("a lost end is found", 0, vec![vec![LoseEnd]], vec![send(1)]),
        ("a stop ends the turn", 0, vec![vec![Hang]], vec![send(1), stop(2)]),
        (
            "a second stop gives no more time",
            0,
            vec![vec![Freeze]],
            vec![send(1), stop(2), stop(6)],
        ),
        (
            "a new mode waits for the turn",
            0,
            vec![vec![Hang]],
            vec![send(1), (2, Command::SetMode(Mode::Read)), stop(3)],
        ),
    ];
    let mut table = String::new();
    for (name, failed_starts, turns, commands) in cases {
        table += &format!("{name}\n  {}\n", play(failed_starts, turns, commands).await);
    }
    insta::assert_snapshot!(table);
}
