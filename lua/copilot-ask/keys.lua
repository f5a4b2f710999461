-- The keys of the chat's buffers. The descriptions feed the list that `g?` shows.
local config = require("copilot-ask.config")
local transcript = require("copilot-ask.transcript")
local windows = require("copilot-ask.windows")

local M = {}

---@class copilot_ask.Action
---@field name string its key in the `keys` option
---@field description string
---@field in_insert_mode? boolean
---@field run fun(chat: copilot_ask.Chat)

---@param chat copilot_ask.Chat
local function send(chat)
  local ask = require("copilot-ask.ask")
  if windows.role(0) == "prompt" then
    return ask.submit(chat)
  end
  require("copilot-ask.chats").select(chat)
  ask.ask("", {})
end

---@param step 1|-1
---@return fun(chat: copilot_ask.Chat)
local function jump(step)
  return function(chat)
    local window = windows.role(0) == "chat" and vim.api.nvim_get_current_win() or windows.find("chat")
    if window and chat.view then
      transcript.jump_to_turn(chat, window, step)
    end
  end
end

---@param chat copilot_ask.Chat
local function stop(chat)
  if chat.in_turn or next(chat.outbox) then
    require("copilot-ask.backend").notify("stop", chat.id)
  else
    vim.cmd.stopinsert()
  end
end

local show_help

---@type copilot_ask.Action[]
local actions = {
  { name = "send", description = "Send the prompt; from the transcript, go to it", run = send },
  { name = "send_anywhere", description = "The same, in Insert mode too", in_insert_mode = true, run = send },
  { name = "stop", description = "Stop the answer", in_insert_mode = true, run = stop },
  {
    name = "hide",
    description = "Hide the chat",
    run = function()
      windows.hide()
    end,
  },
  { name = "next_turn", description = "Go to the next turn", run = jump(1) },
  { name = "previous_turn", description = "Go to the previous turn", run = jump(-1) },
  {
    name = "help",
    description = "List the keys and commands",
    run = function()
      show_help()
    end,
  },
}

function show_help()
  local keys, lines = config.get().keys, {}
  for _, action in ipairs(actions) do
    if keys[action.name] then
      table.insert(lines, (" %-9s %s "):format(keys[action.name], action.description))
    end
  end
  table.insert(lines, "")
  for name, command in vim.spairs(require("copilot-ask.commands").all) do
    table.insert(lines, (" /%-8s %s "):format(name, command.description))
  end
  require("copilot-ask.popup").open("Keys and commands", lines)
end

---@param chat copilot_ask.Chat
---@param buf integer
---@param role string?
function M.attach(chat, buf, role)
  local keys = config.get().keys
  for _, action in ipairs(actions) do
    local key = keys[action.name]
    if key then
      vim.keymap.set(action.in_insert_mode and role == "prompt" and { "n", "i" } or "n", key, function()
        action.run(chat)
      end, { buffer = buf, nowait = true, desc = action.description })
    end
  end
end

return M
