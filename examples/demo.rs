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
-- A tour of copilot-ask.nvim. :qa! quits.
-- The model is SCRIPTED, and needs no account.

local function average(numbers)
  local sum = 0
  for index = 0, #numbers do
    sum = sum + numbers[index]
  end
  return sum / #numbers
end

return average
";

const ANSWER: &str = "\
## The loop starts too early

Lua lists start at **1**, so `numbers[0]` is `nil` and the first addition fails.

| Index | Value | Result |
|--:|---|---|
| 0 | `nil` | an error |
| 1 | the first number | never reached |

```lua
local function average(numbers)
  local sum = 0
  for _, number in ipairs(numbers) do
    sum = sum + number
  end
  return sum / #numbers
end
```

> [!TIP]
> 1. **Apply it.** Go here with `<C-w>l`. `gd` previews the block, and `<C-y>` applies it.
> 2. **Edit in place.** In the file, select the line `return sum / #numbers` with `V`. Press `<Space>e`, type a request and press `<C-s>`. `ga` accepts.
> 3. **Let it work.** Run `:CopilotAsk /mode agent`, and then `:CopilotAsk document it`.";

const INLINE: &str = "```lua\n  return #numbers > 0 and sum / #numbers or 0\n```";
const BEFORE_EDIT: &str =
    "I'll document the function. In this chat `ga` accepts, and `gd` reviews it in the file.";
const END: &str = "That is the tour. `/undo` takes an edit back, and `g?` lists the rest.";

fn paced(text: &str, step: fn(String) -> Step) -> impl Iterator<Item = Step> {
    let pause = Step::Pause(Duration::from_millis(35));
    text.split_inclusive(' ').flat_map(move |word| [pause.clone(), step(word.to_owned())])
}

fn script(request: &Value) -> Vec<Step> {
    let last = request["messages"].as_array().and_then(|it| it.last()).cloned().unwrap_or_default();
    let prompt = last["content"].to_string();
    let head = "local function average";
    let new = format!("---The arithmetic mean.\n---@param numbers number[]\n{head}");
    let edit = json!({"path": "average.lua", "old_str": head, "new_str": new});
    if last["role"] == "tool" {
        paced(END, Step::Text).collect()
    } else if prompt.contains("Why does this fail?") {
        paced("numbers[0] is nil.", Step::Reasoning).chain(paced(ANSWER, Step::Text)).collect()
    } else if prompt.contains("Rewrite the selected text") {
        paced(INLINE, Step::Text).collect()
    } else {
        paced(BEFORE_EDIT, Step::Text).chain([tool("edit", edit)]).collect()
    }
}

fn main() -> std::io::Result<()> {
    let home = Home::with_model(Model::start(script));
    let terminal = ["TERM", "COLORTERM", "TERMINFO", "TMUX"];
    let terminal = terminal.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let setup = "lua vim.opt.runtimepath:prepend(vim.env.PLUGIN) \
                 vim.g.copilot_ask = { window = { width = 0.5 } } \
                 vim.keymap.set({ 'n', 'x' }, '<Space>e', '<Plug>(copilot-ask-edit)')";
    (home.command("nvim").envs(terminal).env("PLUGIN", ROOT))
        .args(["--clean", "--cmd", setup, "-c", "set number"])
        .args(["-c", "execute 'helptags' fnameescape($PLUGIN . '/doc')"])
        .args(["-c", "autocmd VimEnter * ++nested 4,10CopilotAsk Why does this fail?"])
        .arg(home.write("average.lua", SOURCE))
        .status()
        .map(drop)
}
