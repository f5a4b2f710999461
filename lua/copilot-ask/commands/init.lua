-- Reads slash commands, the same on the command line and in the prompt window.
local chats = require("copilot-ask.chat.chats")
local config = require("copilot-ask.config")

local M = {}

---@class copilot_ask.Command
---@field description string
---@field takes_argument? boolean
---@field takes_selection? boolean
---@field choices? string[]|"path"|fun(chat: copilot_ask.Chat, callback: fun(items: copilot_ask.Candidate[])) of its argument
---@field answers? boolean a pending request
---@field run? fun(chat: copilot_ask.Chat, argument: string, placement: copilot_ask.Placement)

local MODULES = { "agent", "chat", "connection", "context", "install", "models", "search", "sessions", "work" }
---@type table<string, copilot_ask.Command>?
local loaded

---They load on first use, which a plain question never needs.
---@return table<string, copilot_ask.Command>
function M.all()
  loaded = loaded
    or vim.iter(MODULES):fold({}, function(all, module)
      return vim.tbl_extend("error", all, require("copilot-ask.commands." .. module))
    end)
  return loaded
end

---A prompt has no `run`: the backend expands it. Later entries here win over earlier ones.
---@return table<string, copilot_ask.Command>
function M.with_prompts()
  local all = {}
  -- The agent names its skills once it has connected. Until then their folders do.
  local home = vim.fs.normalize("~")
  local own = { vim.env.COPILOT_HOME or home .. "/.copilot", home .. "/.claude", home .. "/.agents" }
  local root = chats.workspace()
  for _, folder in ipairs(vim.list_extend(own, { root .. "/.github", root .. "/.claude", root .. "/.agents" })) do
    for name in vim.fs.dir(folder .. "/skills") do
      all[name] = vim.uv.fs_stat(("%s/skills/%s/SKILL.md"):format(folder, name)) and { description = "A skill" } or nil
    end
  end
  local offered = {}
  for _, it in ipairs(chats.current and chats.current.commands or {}) do
    offered[it.name] = { description = vim.fn.strcharpart(it.description:match("[^%c]*"), 0, 60) }
    all[it.name] = offered[it.name]
  end
  for file in vim.fs.dir(chats.workspace() .. "/.github/prompts") do
    local name = file:match("^(%a[%w_.-]*)%.prompt%.md$")
    if name then
      all[name] = { description = "A prompt of this repository" }
    end
  end
  for name, description in pairs(require("copilot-ask.config.generated").prompts) do
    all[name] = { description = description }
  end
  for name, it in pairs(config.get().prompts or {}) do
    local text = type(it) == "table" and (it.description or it.prompt) or it
    all[name] =
      { description = type(text) == "string" and vim.fn.strcharpart(text:match("[^%c]*"), 0, 60) or "Your prompt" }
  end
  all = vim.tbl_extend("force", all, M.all())
  -- Where we have taken the name of another agent's command, it gets the agent's name before it.
  local chat = chats.current
  if chat and chat.status.agent ~= "copilot" then
    for _, it in ipairs(chat.commands or {}) do
      if all[it.name] ~= offered[it.name] then
        all[chat.status.agent .. "-" .. it.name] = offered[it.name]
      end
    end
  end
  return all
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
  local best
  local least = 3
  table.sort(names)
  for _, other in ipairs(names) do
    local edits = vim.startswith(other, name) and 1 or distance(name:sub(1, 40):lower(), other)
    -- Of two as close, one of the same length is likelier: /modle is /model, not /mode.
    edits = edits + (#other == #name and 0 or 0.5)
    if edits < least then
      best = other
      least = edits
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

---A command takes the first line.
---@param text string
---@return copilot_ask.Reading
function M.parse(text)
  local name, argument, rest = text:match("^/(%a[%w_-]*)([^\n]*)\n?(.*)")
  if not name or argument:find("^%S") then
    return { text = text }
  elseif name == "new" then
    local parsed = M.parse(vim.trim(argument .. "\n" .. rest))
    parsed.new_chat = true
    return parsed
  end
  local command = M.all()[name] or M.with_prompts()[name]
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

---The prompt window may hold a kept question, with a command typed under it.
---@param text string
---@return string
function M.with_command_first(text)
  local rest, last = text:match("^(.*)\n(/[^\n]*)$")
  ---@param line string
  local function is_command(line)
    local reading = M.parse(line)
    return reading.command or reading.new_chat
  end
  return last and is_command(last) and not is_command(text) and last .. "\n" .. vim.trim(rest) or text
end

return M
