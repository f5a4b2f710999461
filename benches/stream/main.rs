//! `make bench`: the cost of streaming, beside a plain baseline. Linux only.
//! `doc/performance.md` explains the figures. Arguments pick sections: stream, shapes, startup,
//! headless, tools, calls, features.

mod calls;
mod features;
mod headless;
mod session;
mod startup;
#[path = "../../tests/support/mod.rs"]
mod support;
mod tools;

use std::time::Duration;

use session::{Figures, Session, percentile, resident_mb, wake_ups};

const PACE: Duration = Duration::from_millis(5);

/// 25 lines of everything that is highlighted.
const SECTION: &str = "\
## Part §: evicting from the cache

A lookup § first checks `entries`, and **only on a miss** does it call the *loader*, whose result \
is kept until its [time to live](docs/ttl.md) runs out — or until the cache is full (満杯).

- Count § each hit, so that the coldest entry goes first
- Never § evict an entry that is **being loaded**
  - its waiters § would ask twice

```lua
local function §(cache, now)
  for key, entry in pairs(cache.entries) do
    local § = now - entry.loaded_at
    if entry.hits == 0 or cache.§ > cache.limit then
      cache.entries[key] = nil -- the loader can fetch it again
    end
  end
end
```

1. Warm § the cache with `make warm`.
2. Read § the hit rate.

> Beware §: a limit of zero turns the cache off.

";

fn main() {
    let picked: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    let sections: [(_, &dyn Fn()); 7] = [
        ("stream", &stream),
        ("shapes", &shapes),
        ("startup", &startup::report),
        ("headless", &headless::report),
        ("tools", &tools::report),
        ("calls", &calls::report),
        ("features", &|| features::report(&picked)),
    ];
    for (name, section) in sections {
        if picked.is_empty() || picked.iter().any(|it| it == name) {
            section();
        }
    }
}

/// About this many chunks of four characters.
fn prose(chunks: usize) -> String {
    SECTION.repeat(chunks * 4 / SECTION.replace('§', "mk000000").len())
}

/// A session that has started its processes, and holds this many lines.
fn chat(command: &'static str, lines: usize) -> Session {
    let mut session = Session::start(command);
    session.answer(SECTION, usize::MAX, Duration::ZERO);
    for _ in 0..lines / 500 {
        session.answer(&SECTION.repeat(20), usize::MAX, Duration::ZERO);
    }
    session
}

fn heading(title: &str) {
    println!(
        "\n| {title} | CPU, ms | CPU per frame | lag p99 | probe p99 | worst probe | exact | backend | CLI |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
}

fn row(name: &str, figures: &Figures) {
    let Figures { cpu, frames, lags, probes, exact, others_cpu: [backend, cli], .. } = figures;
    let (lag, probe, worst) =
        (percentile(lags, 0.99), percentile(probes, 0.99), percentile(probes, 1.0));
    let per_frame = cpu / *frames as f64;
    println!(
        "| {name} | {cpu:.0} | {per_frame:.2} | {lag:.0} | {probe:.1} | {worst:.1} | {exact} | {backend:.0} | {cli:.0} |"
    );
}

fn stream() {
    heading("Workload");
    let (mut backend, mut ratios) = (String::new(), String::new());
    for (name, lines, chunks, gap) in [
        ("paced", 0, 2_000, PACE),
        ("long", 5_000, 2_000, PACE),
        ("fast", 0, 20_000, PACE / 10),
        ("burst", 0, 20_000, Duration::ZERO),
    ] {
        let plain = chat("Plain", lines).answer(&prose(chunks), 4, gap);
        let mut ours = chat("CopilotAsk", lines);
        let figures = ours.answer(&prose(chunks), 4, gap);
        row(&format!("{name}, plain"), &plain);
        row(&format!("{name}, ours"), &figures);
        ratios += &format!(" {name} 1/{:.0};", plain.cpu / figures.cpu);
        // Skipping the work would score well.
        for namespace in ["markdown", "code"] {
            let marks = format!(
                "return #vim.api.nvim_buf_get_extmarks(vim.fn.bufnr('://chat/1'), \
                 vim.api.nvim_create_namespace('copilot-ask.{namespace}'), 0, -1, {{}})"
            );
            assert!(ours.nvim.lua(&marks).as_u64() > Some(0), "no {namespace} highlighting");
        }
        if name == "long" {
            let pid = ours.nvim.backend().pid;
            // Until then, the runtime's spare threads are still winding down.
            std::thread::sleep(Duration::from_secs(11));
            let before = wake_ups(pid);
            std::thread::sleep(Duration::from_secs(10));
            let (memory, wake_ups) = (resident_mb(pid), wake_ups(pid) - before);
            backend = format!("{memory:.1} MB resident, {wake_ups} wake-ups in 10 idle seconds");
        }
    }
    println!("\nOur share of the plain CPU time:{ratios}");
    println!("The backend after long: {backend}");
}

/// Each shape at two sizes. The chunks and their pace stay the same.
fn shapes() {
    heading("Shape");
    for (name, size, start, unit, end) in [
        ("lines of code", 500, "```lua\n", "local § = total(items, 'kind') + 1 -- why\n", "```"),
        ("KB in a line", 20, "", &*format!("§ {}", "some **words** ".repeat(66)), ""),
        ("dense lines of code", 4, "```lua\n", &*format!("§ = {{{}}}\n", "1,".repeat(900)), "```"),
        (
            "table rows",
            200,
            "| a | b |\n|---|---|\n",
            "| § | **bold** and `code` in a cell of some length |\n",
            "",
        ),
    ] {
        for size in [size, size * 10] {
            let text = format!("{start}{}{end}", unit.repeat(size));
            row(&format!("{size} {name}"), &chat("CopilotAsk", 0).answer(&text, 40, PACE));
        }
    }
    let mut session = chat("CopilotAsk", 0);
    session.answer(&"some **words** ".repeat(13_400), usize::MAX, Duration::ZERO);
    row("a short answer after a 200 KB line", &session.answer(&prose(300), 4, PACE));
    for lines in [5_000, 50_000] {
        let mut session = chat("CopilotAsk", lines);
        row(&format!("paced after {lines} lines"), &session.answer(&prose(2_000), 4, PACE));
        let buffer = "return vim.fn.getbufline('://chat/1', 1, '$')";
        let before = session.nvim.lua(buffer);
        session.nvim.command("bwipeout copilot-ask://chat/1");
        session.nvim.until("an empty screen", |nvim| !nvim.screen.text().contains("mk0"));
        let (mut figures, _) = session.watch("CopilotAsk /toggle");
        figures.exact = session.nvim.lua(buffer) == before;
        row(&format!("redrawing {lines} lines"), &figures);
    }
}
