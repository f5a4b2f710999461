-- A sign of life beside the row that stands for an answer. Its timer runs only while there is such a row.
local groups = require("copilot-ask.ui.highlights")
local later = require("copilot-ask.later")

local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("copilot-ask.spinner")
local STEP_MS = 250
local DOTS = { "·  ", "·· ", "···", "   " }

---@param chat copilot_ask.Chat
---@param row integer
function M.start(chat, row)
  local view = assert(chat.view, "no transcript")
  local is_running = view.activity ~= nil
  local began = vim.uv.now()
  view.activity = row
  local function tick()
    if chat.view ~= view or not view.activity then
      return
    end
    local elapsed = vim.uv.now() - began
    local text = DOTS[math.floor(elapsed / STEP_MS) % #DOTS + 1]
      .. (elapsed < 3000 and "" or (" %d s"):format(elapsed / 1000))
    api.nvim_buf_set_extmark(view.buf, namespace, view.activity, 0, { id = 1, virt_text = { { text, groups.Muted } } })
    view.spinner = later.defer(tick, STEP_MS)
  end
  if not is_running then
    tick()
  end
end

---@param view copilot_ask.View
function M.stop(view)
  view.activity = nil
  api.nvim_buf_del_extmark(view.buf, namespace, 1)
  if not view.spinner:is_closing() then
    view.spinner:close()
  end
end

return M
