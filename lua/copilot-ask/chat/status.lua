-- The current chat's status, cached so that a statusline costs no RPC.
local later = require("copilot-ask.later")

local M = {}

---@class copilot_ask.ShownStatus: copilot_ask.Status
---@field custom_agent? string
---@field installing? string how far /install is

---@type copilot_ask.ShownStatus?
local current
local is_redraw_due = false

---It draws the whole screen at once, and so waits until the changes under way are made.
local function redraw()
  is_redraw_due = false
  vim.cmd("redrawstatus! | redrawtabline")
end

---The status of a chat that has not connected yet.
---@return copilot_ask.ShownStatus
function M.initial()
  local options = require("copilot-ask.config").get()
  return {
    connection = "disconnected",
    activity = "idle",
    stalled = false,
    agent = options.agent,
    mode = options.mode,
    model = options.model,
    denied = 0,
  }
end

---@return copilot_ask.ShownStatus
function M.current()
  return current or M.initial()
end

---@param status copilot_ask.ShownStatus
function M.publish(status)
  if not vim.deep_equal(status, M.current()) then
    current = status
    vim.api.nvim_exec_autocmds("User", { pattern = "CopilotAskStatus", modeline = false, data = status })
    if not is_redraw_due then
      is_redraw_due = true
      later.schedule(redraw)
    end
  end
end

---Makes text from a model or a file name safe in a statusline or winbar.
---@param text string
---@return string
function M.escape(text)
  return (text:gsub("%c", " "):gsub("%%", "%%%%"))
end

---@param status copilot_ask.ShownStatus
---@param in_full? boolean for the winbar, with the reasoning effort and the context's fill
---@return string[] words the most important first
function M.words(status, in_full)
  local state = status.connection ---@type string
  if status.activity == "waiting" or state == "connected" and status.activity ~= "idle" then
    state = status.stalled and "stalled" or status.activity
  end
  local words = { status.installing or state, status.mode }
  if status.custom_agent then
    table.insert(words, vim.fn.strcharpart(status.custom_agent, 0, 32))
  end
  if status.model then
    local model = status.model .. (status.answered_by and ": " .. status.answered_by or "")
    table.insert(words, vim.fn.strcharpart((model:gsub("%z", "")), 0, 32))
  end
  if in_full and status.model and status.effort then
    words[#words] = ("%s (%s)"):format(words[#words], status.effort)
  end
  if in_full and status.context and status.context.limit > 0 then
    table.insert(words, ("%d%%"):format(math.ceil(100 * status.context.used / status.context.limit)))
  end
  if status.denied > 0 then
    table.insert(words, status.denied .. " denied")
  end
  return words
end

return M
