use proptest::prelude::*;

use super::*;
use crate::chat::Transcript;
use crate::domain::{Control, Event, Mode, Stream, TextChunk};
use crate::editor::layout::ShownRow;

/// Plays a turn, and returns the buffer that its frames build. `true` asks for a frame.
fn buffer_after(events: Vec<(Event, bool)>) -> Vec<ShownRow> {
    let mut chat = Chat::new(Transcript::default(), Mode::Passive, Control::Modes, "copilot");
    chat.handle(Event::Connected {
        instructions: Vec::new(),
        resumed: false,
        mode: Mode::Passive,
        control: Control::Modes,
    });
    chat.enqueue(1, "Why?");
    chat.prepared(1, Ok(Prompt { text: "Why?".to_owned(), ..Prompt::default() }));
    let mut view = View::default();
    view.fit(Some(12), None);
    let mut buffer = Vec::new();
    for (event, draw) in events.into_iter().chain([(Event::Idle, true)]) {
        chat.handle(event);
        if draw {
            view.note(&chat.transcript.take_changes(), &chat);
            view.render(&chat);
            while let Some(Frame { first, rows, total, .. }) = view.next_frame() {
                let end = buffer.len().min(first + rows.len());
                buffer.splice(first..end, rows);
                buffer.truncate(total);
            }
        }
    }
    buffer
}

fn piece(id: usize, text: &str) -> TextChunk {
    let stream = if id == 0 { Stream::Reasoning } else { Stream::Text };
    TextChunk { stream, id: id.to_string(), text: text.to_owned() }
}

/// A delta's text, how often it arrives (never, once, repeated), and whether a frame follows.
type Delivery = (String, usize, bool);

fn message() -> impl Strategy<Value = (Vec<Delivery>, Vec<Delivery>)> {
    let text = prop_oneof!["(?s).{1,4}", "[\n\r`*|#>a -]{1,6}"];
    prop::collection::vec((text, 0..3usize, any::<bool>()), 1..20).prop_flat_map(|in_order| {
        (Just(in_order.clone()), prop_oneof![Just(in_order.clone()), Just(in_order).prop_shuffle()])
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_split_with_repeats_and_gaps_ends_as_the_same_buffer(
        messages in prop::collection::vec(message(), 1..4),
    ) {
        let mut whole = Vec::new();
        let mut split = Vec::new();
        let mut texts = Vec::new();
        for (id, (in_order, arriving)) in messages.iter().enumerate() {
            let text: String = in_order.iter().map(|(text, ..)| text.as_str()).collect();
            for (delta, times, draw) in arriving {
                split.extend((0..*times).map(|_| (Event::Delta(piece(id, delta)), *draw)));
            }
            whole.push((Event::Whole(piece(id, &text)), false));
            split.push((Event::Whole(piece(id, &text)), arriving[0].2));
            split.push((Event::Delta(piece(id, "straggler")), true));
            texts.push(text);
        }
        let buffer = buffer_after(split);
        let shown: String = buffer.iter().map(|row| row.text.clone() + "\n").collect();
        for text in texts {
            prop_assert!(shown.contains(text.replace("\r\n", "\n").trim_end_matches('\r')));
        }
        prop_assert_eq!(buffer, buffer_after(whole));
    }
}
