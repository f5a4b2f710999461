-- The public API. Modules load on first use, so a statusline or `setup()` starts nothing.
local M = {}

---@param options? table see `:help copilot-ask-options`
function M.setup(options)
  require("copilot-ask.config").setup(options)
end

---As `:CopilotAsk text`.
---@param text? string
function M.ask(text)
  vim.validate("text", text, "string", true)
  require("copilot-ask.chat.ask").ask(text or "", {})
end

---Attaches files or folders to the next prompt, and shows the chat.
---@param paths string|string[]
function M.add(paths)
  vim.validate("paths", paths, { "string", "table" })
  require("copilot-ask.chat.ask").add(type(paths) == "table" and paths or { paths })
end

---@return copilot_ask.ShownStatus
function M.status()
  return vim.deepcopy(require("copilot-ask.chat.status").current())
end

---@return copilot_ask.Pending[] requests of every chat, oldest first within each
function M.pending()
  return vim.deepcopy(require("copilot-ask.chat.pending").list())
end

---@param id string
---@param value string one of the request's choices
---@param reason? string why it is denied, for the model
---@return boolean was_taken
---@return string? problem
function M.answer(id, value, reason)
  vim.validate("reason", reason, "string", true)
  return require("copilot-ask.chat.pending").answer(id, value, reason)
end

---@return string
function M.statusline()
  local status = require("copilot-ask.chat.status")
  local current = status.current()
  return status.escape(current.agent:gsub("^%l", string.upper) .. " " .. table.concat(status.words(current), " · "))
end

return M
