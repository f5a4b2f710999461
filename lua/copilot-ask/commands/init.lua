-- Slash commands, the same on the command line and in the prompt window.
local backend = require("copilot-ask.backend")
local buffers = require("copilot-ask.buffers")
local chats = require("copilot-ask.chats")
local config = require("copilot-ask.config")
local notify = require("copilot-ask.notify")
local prompt = require("copilot-ask.prompt")
local windows = require("copilot-ask.windows")

local M = {}

---@class copilot_ask.Command
---@field description string
---@field takes_argument? boolean
---@field takes_selection? boolean
---@field answers? boolean a pending request
---@field run? fun(chat: copilot_ask.Chat, argument: string, placement: copilot_ask.Placement)

---Connects at once, so that the CLI starts while the user types.
---@param chat copilot_ask.Chat
---@param placement copilot_ask.Placement
function M.focus_prompt(chat, placement)
  vim.api.nvim_set_current_win(buffers.show(chat, placement))
  chats.ensure_open(chat)
  vim.api.nvim_win_set_cursor(0, { vim.api.nvim_buf_line_count(0), 0 })
  vim.cmd("startinsert!")
end

---@param chat copilot_ask.Chat
---@param argument string
local function login(chat, argument)
  local command = config.login_command(chat.agent)
  if not command then
    buffers.show(chat)
    -- Connecting asks how to sign in, if that is what failed.
    if chat.status.connection ~= "connected" then
      return chats.connect(chat)
    end
    return chats.query(chat, { kind = "login" }, function()
      notify("info", "Signed in.")
    end)
  end
  vim.list_extend(command, vim.split(argument, "%s+", { trimempty = true }))
  if vim.fn.executable(command[1]) == 0 then
    return notify(
      "error",
      ("The Copilot CLI `%s` is missing. Run `npm install -g @github/copilot`."):format(command[1])
    )
  end
  windows.hide_floats()
  vim.cmd("botright 12new")
  local buf = vim.api.nvim_get_current_buf()
  vim.fn.jobstart(command, {
    term = true,
    on_exit = function(_, code)
      if code ~= 0 then
        return notify("error", "The login did not finish. Run /login to try again.")
      end
      pcall(vim.api.nvim_buf_delete, buf, { force = true })
      chats.connect(chat)
    end,
  })
  vim.cmd.startinsert()
end

---@type table<string, copilot_ask.Command>
M.all = {
  stop = {
    description = "Stop the answer",
    run = function(chat)
      if chats.installing then
        require("copilot-ask.install.jobs").stop()
      end
      backend.notify("stop", chat.id)
    end,
  },
  retry = {
    description = "Ask the last question again",
    run = function(chat, _, placement)
      buffers.show(chat, placement)
      chats.send(chat, "retry", { text = "", selections = {} })
    end,
  },
  new = { description = "Start a new chat" },
  toggle = {
    description = "Show or hide the chat",
    run = function(chat, _, placement)
      if windows.find("chat") then
        return windows.hide()
      end
      buffers.show(chat, placement)
      chats.ensure_open(chat)
    end,
  },
  withdraw = {
    description = "Take back the prompt that was queued last",
    run = function(chat)
      backend.notify("withdraw", chat.id)
    end,
  },
  preview = {
    description = "Review the edit that waits, or preview the last code block or denied edit",
    run = function(chat)
      require("copilot-ask.proposals").preview(chat)
    end,
  },
  apply = {
    description = "Apply the preview, or else that block or edit",
    answers = true,
    run = function(chat)
      local review = require("copilot-ask.review")
      local entered = review.entered()
      if entered then
        return review.decide(entered, "all", true)
      end
      require("copilot-ask.proposals").apply(chat)
    end,
  },
  discard = {
    description = "Close the preview, and clear the findings of /review",
    run = function()
      local review = require("copilot-ask.review")
      local entered = review.entered()
      if entered then
        review.decide(entered, "all", false)
      end
      require("copilot-ask.proposals").discard()
      require("copilot-ask.findings").show({})
    end,
  },
  drop = {
    description = "Drop the selections attached to the next prompt",
    run = function(chat)
      chat.selections = {}
      prompt.refresh_title(chat)
    end,
  },
  denied = {
    description = "List the denied tool calls in quickfix",
    run = function(chat)
      windows.hide_floats()
      require("copilot-ask.denied").open(chat)
    end,
  },
  connect = {
    description = "Connect again after an error",
    run = function(chat)
      if chat.status.connection == "connected" then
        return notify("info", "Already connected. A change of `cli` or `provider` takes a /new chat.")
      end
      chats.connect(chat)
    end,
  },
  login = { description = "Sign in to the agent", takes_argument = true, run = login },
  log = {
    description = "Open the backend's log",
    run = function()
      if not vim.uv.fs_stat(backend.log_file) then
        return notify("info", "Nothing is logged yet.")
      end
      windows.hide_floats()
      vim.cmd.sview({ backend.log_file, magic = { file = false, bar = false }, mods = { split = "botright" } })
      vim.cmd("stopinsert | $")
    end,
  },
}

for _, module in ipairs({ "agent", "install", "models", "sessions" }) do
  M.all = vim.tbl_extend("error", M.all, require("copilot-ask.commands." .. module))
end

-- Their texts are in src/context/prompts.rs.
local BUILT_IN_PROMPTS = {
  explain = "Explain the code",
  review = "Review the code; findings become diagnostics",
  fix = "Fix the code, with its diagnostics",
  edit = "Rewrite the selection as you say, through a review",
  tests = "Write tests for the code",
  docs = "Document the code",
  commit = "Write a message for the staged changes",
}

---A prompt has no `run`: the backend expands it. Later entries here win over earlier ones.
---@return table<string, copilot_ask.Command>
function M.with_prompts()
  local all = {}
  for file in vim.fs.dir(chats.workspace() .. "/.github/prompts") do
    local name = file:match("^(%a[%w_-]*)%.prompt%.md$")
    if name then
      all[name] = { description = "A prompt of this repository" }
    end
  end
  for name, description in pairs(BUILT_IN_PROMPTS) do
    all[name] = { description = description }
  end
  for name, text in pairs(config.get().prompts or {}) do
    all[name] = { description = vim.fn.strcharpart(text:match("[^%c]*"), 0, 50) }
  end
  return vim.tbl_extend("force", all, M.all)
end

---Counts insertions, deletions, substitutions and swaps of neighbours.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local cost = {}
  for i = 0, #a do
    cost[i] = { [0] = i }
    for j = 1, #b do
      cost[i][j] = i == 0 and j
        or math.min(cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (a:byte(i) == b:byte(j) and 0 or 1))
      if i > 1 and j > 1 and a:sub(i - 1, i) == b:sub(j - 1, j):reverse() then
        cost[i][j] = math.min(cost[i][j], cost[i - 2][j - 2] + 1)
      end
    end
  end
  return cost[#a][#b]
end

---@param name string
---@param names string[]
---@return string
local function unknown(name, names)
  local best, least = nil, 3
  table.sort(names)
  for _, other in ipairs(names) do
    local edits = vim.startswith(other, name) and 1 or distance(name:sub(1, 40):lower(), other)
    -- Of two as close, one of the same length is likelier: /modle is /model, not /mode.
    edits = edits + (#other == #name and 0 or 0.5)
    if edits < least then
      best, least = other, edits
    end
  end
  local guess = best and (" Did you mean /%s?"):format(best) or ""
  return ("Unknown command /%s.%s To send it as text, put a word before it."):format(name, guess)
end

---@class copilot_ask.Reading
---@field command? copilot_ask.Command nil for a question, such as "/usr/bin/env fails, why?"
---@field argument? string
---@field text string what is left to send, or to keep in the prompt window
---@field new_chat? boolean
---@field problem? string

---A command takes the first line, or the last: the prompt window may hold a kept question too.
---@param text string
---@return copilot_ask.Reading
function M.parse(text)
  local name, argument, rest = text:match("^/(%a[%w_-]*)([^\n]*)\n?(.*)")
  if not name or argument:find("^%S") then
    local last = text:sub(-40):match("\n/([%l-]+)$")
    local command = last and M.all[last]
    if command and command.run then
      return { command = command, argument = "", text = vim.trim(text:sub(1, -#last - 2)) }
    end
    return { text = text }
  elseif name == "new" then
    local parsed = M.parse(vim.trim(argument .. "\n" .. rest))
    parsed.new_chat = true
    return parsed
  end
  local command = M.all[name] or M.with_prompts()[name]
  argument = vim.trim(argument)
  if not command then
    return { text = text, problem = unknown(name, vim.tbl_keys(M.with_prompts())) }
  elseif not command.run then
    return { text = text }
  elseif argument ~= "" and not command.takes_argument then
    return { text = text, problem = ("/%s takes no text after it."):format(name) }
  end
  return { command = command, argument = argument, text = rest }
end

return M
