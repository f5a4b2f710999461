-- What `g?` and `/help` show: first what applies now, and then all the rest.
local keys = require("copilot-ask.ui.keys")

local M = {}

---@param chat copilot_ask.Chat
---@return string[] names of actions
local function applying(chat)
  local kind = (chat.pending[1] or {}).kind
  local has_code = vim.iter(pairs(chat.view and chat.view.roles or {})):any(function(_, role)
    return role.kind == "fence"
  end)
  return kind == "approval" and { "accept", "accept_more", "remember", "reject", "reject_more", "stop" }
    or kind == "edit" and { "accept", "accept_more", "preview", "reject", "reject_more", "stop" }
    or kind and { "accept", "reject" }
    or chat.status.activity == "working" and { "stop", "steer", "send_anywhere", "hide" }
    or has_code and { "apply", "preview", "preview_all", "yank", "send_anywhere" }
    or { "send_anywhere", "older_prompt", "hide" }
end

---@param chat copilot_ask.Chat
function M.show(chat)
  local names = applying(chat)
  local now = vim.tbl_map(function(name)
    return vim.iter(keys.actions):find(function(action)
      return action.name == name
    end)
  end, names)
  local others = vim.tbl_filter(function(action)
    return not vim.list_contains(names, action.name)
  end, keys.actions)
  local references = vim.tbl_map(function(it)
    return (" %-15s %s "):format(it.word, it.menu)
  end, require("copilot-ask.ui.completion").REFERENCES)
  local commands = {}
  for name, command in vim.spairs(require("copilot-ask.commands").with_prompts()) do
    table.insert(commands, (" /%-12s %s "):format(name, command.description))
  end
  local lines = {}
  for _, section in ipairs({
    { "Now", keys.describe(now) },
    { "Other keys", keys.describe(others) },
    { "References", references },
    { "Commands", commands },
  }) do
    vim.list_extend(vim.list_extend(lines, lines[1] and { "", section[1] } or { section[1] }), section[2])
  end
  require("copilot-ask.ui.popup").open("Keys and commands", lines)
  vim.wo[0][0].breakindentopt = "shift:14"
  vim.fn.matchadd("CopilotAskHeading", [[^\u.*]])
  vim.fn.matchadd("CopilotAskReference", [[^ \S\+]])
end

return M
