-- The keys of the chat's buffers. The descriptions feed the list that `g?` shows.
local config = require("copilot-ask.config")
local transcript = require("copilot-ask.ui.transcript")
local windows = require("copilot-ask.ui.windows")

local M = {}

---@class copilot_ask.Action
---@field name string its key in the `keys` option
---@field description string
---@field in_insert_mode? boolean
---@field in_quickfix? boolean
---@field answers? boolean a pending request
---@field only_in? string the role of the one buffer that has it
---@field run fun(chat: copilot_ask.Chat)

---@param chat copilot_ask.Chat
local function send(chat)
  local ask = require("copilot-ask.chat.ask")
  if windows.role(0) == "prompt" then
    return ask.submit(chat)
  elseif require("copilot-ask.ui.links").open(chat) then
    return
  end
  require("copilot-ask.chat.chats").select(chat)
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
  if chat.status.activity ~= "idle" or next(chat.outbox) then
    require("copilot-ask.backend").notify("stop", chat.id)
  else
    vim.cmd.stopinsert()
  end
end

---@param name "yank"|"preview"|"preview_all"|"apply"
---@return fun(chat: copilot_ask.Chat)
local function proposal(name)
  return function(chat)
    require("copilot-ask.ui.proposals")[name](chat)
  end
end

---@param step 1|-1
---@return fun(chat: copilot_ask.Chat)
local function recall(step)
  return function(chat)
    require("copilot-ask.chat.prompt").recall(chat, step)
  end
end

---Allows the denied call under the cursor and has it made again.
---@param chat copilot_ask.Chat
local function accept(chat)
  local denied = require("copilot-ask.ui.denied")
  local denial = denied.under_cursor(chat) or denied.in_transcript(chat)
  if not denial then
    return require("copilot-ask.chat.pending").answer_first(chat, "allow")
  end
  require("copilot-ask.ui.buffers").show(chat)
  require("copilot-ask.chat.chats").send(chat, "allow_and_retry", { text = "", selections = {} }, denial.part)
end

---@param answer "always"|"remember"|"deny"
---@return fun(chat: copilot_ask.Chat)
local function answer_with(answer)
  return function(chat)
    require("copilot-ask.chat.pending").answer_first(chat, answer)
  end
end

---@param chat copilot_ask.Chat
local function deny_with_reason(chat)
  if not chat.pending[1] then
    return answer_with("deny")(chat)
  end
  require("copilot-ask.chat.prompt").start_command(chat, "/deny ")
end

---@type copilot_ask.Action[]
local actions = {
  { name = "send", description = "Send the prompt; in the transcript, open a path or go to the prompt", run = send },
  { name = "send_anywhere", description = "Send the prompt, in Insert mode too", in_insert_mode = true, run = send },
  {
    name = "steer",
    description = "Send the prompt into the answer that is under way",
    in_insert_mode = true,
    only_in = "prompt",
    run = function(chat)
      require("copilot-ask.chat.ask").submit(chat, "/steer ")
    end,
  },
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
  { name = "yank", description = "Yank the code block", in_quickfix = true, run = proposal("yank") },
  {
    name = "preview",
    description = "Review the edit that waits, or preview a code block or denied edit",
    in_quickfix = true,
    run = proposal("preview"),
  },
  { name = "preview_all", description = "Preview all of the answer's code", run = proposal("preview_all") },
  {
    name = "apply",
    description = "Apply the code block or edit",
    in_quickfix = true,
    answers = true,
    run = proposal("apply"),
  },
  {
    name = "accept",
    description = "Allow or answer what waits; on a denied call, allow and retry",
    in_quickfix = true,
    answers = true,
    run = accept,
  },
  {
    name = "accept_more",
    description = "Allow it always in this chat; for an edit, all later ones",
    answers = true,
    run = answer_with("always"),
  },
  {
    name = "remember",
    description = "Allow it, and save its rules for this workspace",
    answers = true,
    run = answer_with("remember"),
  },
  { name = "reject", description = "Deny what waits", answers = true, run = answer_with("deny") },
  { name = "reject_more", description = "Deny it, and say why", run = deny_with_reason },
  { name = "older_prompt", description = "Recall an older prompt", only_in = "prompt", run = recall(1) },
  { name = "newer_prompt", description = "Recall a newer prompt", only_in = "prompt", run = recall(-1) },
  {
    name = "open",
    description = "Open the path under the cursor, at its line",
    only_in = "chat",
    run = function(chat)
      if not require("copilot-ask.ui.links").open(chat) then
        require("copilot-ask.ui.notify")("error", "There is no file of that name in the workspace.")
      end
    end,
  },
  {
    name = "help",
    description = "List the keys and commands",
    run = function(chat)
      require("copilot-ask.ui.help").show(chat)
    end,
  },
}

M.actions = actions

---@param parts (string|false)[] each key, then what it does
---@return string[]
function M.hints(parts)
  local words = {}
  for index = 1, #parts, 2 do
    words[#words + 1] = parts[index] and parts[index] .. " " .. parts[index + 1] or nil
  end
  return words
end

---@param parts (string|false)[]
---@return string
function M.hint(parts)
  return table.concat(M.hints(parts), "  ")
end

---@param listed { name: string, description: string }[]
---@return string[]
function M.describe(listed)
  local keys = config.get().all_keys
  local lines = {}
  for _, action in ipairs(listed) do
    if keys[action.name][1] then
      table.insert(lines, (" %-13s %s "):format(table.concat(keys[action.name], " or "), action.description))
    end
  end
  return lines
end

---@param chat copilot_ask.Chat
---@param buf integer
---@param role string? "chat", "prompt" or "quickfix"
---@return string[] keys
function M.attach(chat, buf, role)
  local keys = config.get().all_keys
  local mapped = {}
  for _, action in ipairs(actions) do
    local is_here = (action.only_in or role) == role and (role ~= "quickfix" or action.in_quickfix)
    for _, key in ipairs(is_here and keys[action.name] or {}) do
      vim.keymap.set(action.in_insert_mode and role == "prompt" and { "n", "i" } or "n", key, function()
        if action.answers and chat.pending[1] and require("copilot-ask.chat.pending").is_overtaken(chat, true) then
          return
        end
        action.run(role == "quickfix" and require("copilot-ask.chat.chats").current or chat)
      end, { buffer = buf, nowait = true, desc = action.description })
      table.insert(mapped, key)
    end
  end
  return mapped
end

---@param buf integer
---@param chat? copilot_ask.Chat nil when the buffer shows a list that is not ours
function M.set_in_quickfix(buf, chat)
  for _, key in ipairs(vim.b[buf].copilot_ask_keys or {}) do
    pcall(vim.keymap.del, "n", key, { buffer = buf })
  end
  vim.b[buf].copilot_ask_keys = chat and M.attach(chat, buf, "quickfix") or nil
end

return M
