-- Marks the references and the command in a prompt. In code they are only text.
require("copilot-ask.ui.highlights")

local START = [=[\%(^\|[[:space:](,[]\)\@1<=]=]
local PATH = [=[\%("[^"]*"\%(:[0-9-]\+\)\=\|\%(\\ \|\S\)*[^[:space:].,;:?!)\]]\)]=]
local PLAIN = [=[\%(buffers\=\|diagnostics\|gitdiff\|quickfix\|selection\|terminal\)\>\%([[(/]\|\.\w\)\@!]=]
local NAMED = [=[\%(file\|folder\|secret\|symbol\|gitdiff\):]=]

for _, pattern in ipairs({
  START .. "#" .. PLAIN,
  START .. "#" .. NAMED .. PATH,
  START .. [[#{\%(]] .. PLAIN .. [[\|]] .. NAMED .. "[^}]\\+\\)}",
  [=[\%^/\a[[:alnum:]_.-]*\ze\%(\s\|$\)]=],
}) do
  vim.cmd(("syntax match CopilotAskReference ~%s~"):format(pattern))
end
vim.cmd("syntax match CopilotAskCode ~`[^`]\\+`~")
vim.cmd([[syntax region CopilotAskCode start=~^\s*\z(```\+\)~ end=~^\s*\z1\s*$~]])
vim.b.current_syntax = "copilot-ask-prompt"
