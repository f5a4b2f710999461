-- What `:CopilotAsk`, `ask()` and the send key do with a text.
local buffers = require("copilot-ask.ui.buffers")
local capture = require("copilot-ask.host.capture")
local chats = require("copilot-ask.chat.chats")
local commands = require("copilot-ask.commands")
local config = require("copilot-ask.config")
local notify = require("copilot-ask.ui.notify")
local prompt = require("copilot-ask.chat.prompt")
local windows = require("copilot-ask.ui.windows")

local M = {}

---@class copilot_ask.How: copilot_ask.Placement
---@field new_chat? boolean
---@field range? [integer, integer]
---@field visual? boolean the range came from Visual mode

---@param text string
---@param how copilot_ask.How
function M.ask(text, how)
  if vim.fn.getcmdwintype() ~= "" then
    return notify("error", "Close the command-line window first.")
  end
  local options, mistake = config.get()
  local reading = commands.parse(text)
  local problem = reading.problem
  local selection
  if capture.in_visual_mode() or how.range then
    local whole_lines = not (how.visual or capture.in_visual_mode()) and how.range or nil
    local refusal
    selection, refusal = capture.selection(whole_lines, options.max_bytes)
    problem = problem or refusal
  end
  if #text > options.max_bytes then
    problem = ("The prompt is over the limit of %d bytes. Shorten it, or raise `max_bytes`."):format(options.max_bytes)
  end

  local chat = not (how.new_chat or reading.new_chat) and chats.current or chats.new()
  local command = not problem and reading.command
  if selection and (not command or command.takes_selection) then
    chat.selections = vim.tbl_filter(function(other)
      return other.path ~= selection.path or other.first ~= selection.first or other.text ~= selection.text
    end, chat.selections)
    table.insert(chat.selections, selection)
    prompt.refresh_title(chat)
  end
  if command and command.answers and require("copilot-ask.chat.pending").is_overtaken(chat) then
    return prompt.restore(chat, { text = text, selections = {} })
  elseif command then
    prompt.restore(chat, { text = reading.text, selections = {} })
    return command.run(chat, reading.argument, how)
  end
  text = reading.command and text or reading.text
  problem = problem or chat.is_open and mistake or nil

  -- What was selected earlier belongs to the prompt window's text, and not to a question from elsewhere.
  local is_apart = not (selection or windows.role(0))
  local draft
  if not problem and vim.trim(text) ~= "" then
    draft, problem = prompt.draft(text, is_apart and {} or chat.selections, chat.files)
  end

  if problem then
    buffers.show(chat, how)
    prompt.restore(chat, { text = text, selections = {} })
    notify("error", problem)
  elseif not draft then
    buffers.focus_prompt(chat, how)
  else
    require("copilot-ask.chat.store").remember(text)
    buffers.show(chat, how)
    chat.selections = is_apart and prompt.trimmed(chat) ~= "" and chat.selections or {}
    chat.files = {}
    prompt.refresh_title(chat)
    chats.send(chat, "ask", draft)
  end
end

---@param names any[]
function M.add(names)
  local chat = chats.current or chats.new()
  for _, name in ipairs(names) do
    local path = type(name) == "string" and prompt.find_file(chat, name)
    if path then
      prompt.add_files(chat, { path })
    else
      notify(
        "error",
        ("Can't add %s: there is no such file."):format(type(name) == "string" and name or "a " .. type(name))
      )
    end
  end
  buffers.show(chat)
end

---@param command vim.api.keyset.create_user_command.command_args
---@param from_visual boolean
function M.from_command(command, from_visual)
  local modifiers = command.smods --[[@as table]]
  M.ask(command.args, {
    new_chat = command.bang,
    range = command.range > 0 and { command.line1, command.line2 } or nil,
    visual = from_visual and command.line1 == vim.fn.line("'<") and command.line2 == vim.fn.line("'>"),
    layout = modifiers.tab >= 0 and "tab" or modifiers.vertical and "side" or modifiers.horizontal and "bottom" or nil,
  })
end

---Sends what the prompt window holds.
---@param chat copilot_ask.Chat
---@param start? string goes before a text that is no command
function M.submit(chat, start)
  local text = commands.with_command_first(prompt.trimmed(chat))
  text = start and text:find("^[^/]") and start .. text or text
  local reading = commands.parse(text)
  if text ~= "" and not reading.command and require("copilot-ask.chat.pending").is_overtaken(chat) then
    return
  elseif text ~= "" and chat.typing_for and not start and not (reading.command or reading.new_chat) then
    if require("copilot-ask.chat.pending").answer_question(chat, text) then
      prompt.clear(chat)
    end
  elseif text ~= "" then
    chats.select(chat)
    prompt.clear(chat)
    M.ask(text, {})
  end
end

return M
