//! `make demo`: the real plugin and the real CLI against a scripted model on loopback.

#[allow(dead_code)]
#[path = "../tests/support/home.rs"]
mod home;
#[allow(dead_code)]
#[path = "../tests/support/model.rs"]
mod model;
#[allow(dead_code)]
#[path = "../tests/support/server.rs"]
mod server;
#[allow(dead_code)]
#[path = "../tests/support/wires.rs"]
mod wires;

use std::time::Duration;

use home::{Home, ROOT};
use model::{Model, Step, tool};
use serde_json::{Value, json};

const SOURCE: &str = "\
-- A demo of copilot-ask.nvim.
-- The model is SCRIPTED: no account, no network.
-- Select lines and run :CopilotAsk. :qa! quits.

local function average(numbers)
  local sum = 0
  for index = 0, #numbers do
    sum = sum + numbers[index]
  end
  return sum / #numbers
end

return average
";

const OPENING: &str = "\
*Scripted answer: no real model reads your question.*

The loop starts at **0**, but Lua lists start at **1**. I'll try to edit the file.";

const ANSWER: &str = "\
### The fix

The edit was denied, since no tool runs in passive mode. Here is the change:

```lua
local function average(numbers)
  local sum = 0
  for _, number in ipairs(numbers) do
    sum = sum + number
  end
  return sum / #numbers
end
```

- `:CopilotAsk /denied` lists the denied call
- `g?` in the chat lists the keys";

fn paced(text: &str, step: fn(String) -> Step) -> impl Iterator<Item = Step> {
    let pause = Step::Pause(Duration::from_millis(35));
    text.split_inclusive(' ').flat_map(move |word| [pause.clone(), step(word.to_owned())])
}

fn script(request: &Value) -> Vec<Step> {
    let last = request["messages"].as_array().and_then(|messages| messages.last());
    if last.is_some_and(|message| message["role"] == "tool") {
        return paced(ANSWER, Step::Text).collect();
    }
    let edit = json!({"path": "average.lua", "old_str": "index = 0", "new_str": "index = 1"});
    let thought = paced("numbers[0] is nil.\nSo the first addition fails.", Step::Reasoning);
    thought.chain(paced(OPENING, Step::Text)).chain([tool("edit", edit)]).collect()
}

fn main() -> std::io::Result<()> {
    let home = Home::with_model(Model::start(script));
    let terminal = ["TERM", "COLORTERM", "TERMINFO", "TMUX"];
    let terminal = terminal.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let setup = "lua vim.opt.runtimepath:prepend(vim.env.PLUGIN) \
                 vim.g.copilot_ask = { window = { width = 0.5 } } \
                 vim.diagnostic.config({ virtual_text = true })";
    (home.command("nvim").envs(terminal).env("PLUGIN", ROOT))
        .args(["--clean", "--cmd", setup, "-c", "set number"])
        .args(["-c", "execute 'helptags' fnameescape($PLUGIN . '/doc')"])
        .args(["-c", "autocmd VimEnter * ++nested 5,11CopilotAsk Why does this fail?"])
        .arg(home.write("average.lua", SOURCE))
        .status()
        .map(drop)
}
