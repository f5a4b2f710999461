-- Draws a file's hunks over its buffer, which stays as it is.
local files = require("copilot-ask.files")
local groups = require("copilot-ask.highlights")
local plan = require("copilot-ask.review.plan")

local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("copilot-ask.review")
local MAX_LINE_CHARS = 2000

---@param buf integer
---@return integer
local function text_width(buf)
  local width = vim.o.columns
  for _, window in ipairs(vim.fn.win_findbuf(buf)) do
    -- Our signs may be about to open the sign column.
    width = math.min(width, api.nvim_win_get_width(window) - vim.fn.getwininfo(window)[1].textoff - 2)
  end
  return math.max(10, width)
end

---Virtual lines don't wrap, and the end of a long line must not escape review.
---@param rows table[] receives them
---@param line string
---@param group integer
---@param width integer
local function add_wrapped(rows, line, group, width)
  local shown = vim.fn.strcharpart((line:gsub("%z", "\n")), 0, MAX_LINE_CHARS)
  shown = vim.fn.strtrans(shown) .. (#shown < #line and "…" or "")
  repeat
    local piece = vim.fn.strcharpart(shown, 0, width)
    while api.nvim_strwidth(piece) > width do
      piece = vim.fn.slice(piece, 0, -1)
    end
    table.insert(rows, { { piece .. (" "):rep(width), group } })
    shown = shown:sub(#piece + 1)
  until shown == ""
end

---@param file copilot_ask.FilePlan
---@param hunk table as `hunks.follow` gives it
---@return string
local function describe(file, hunk)
  local to = (plan.operation(file) or {}).to
  local operations = { create = "New file", delete = "Delete this file", rename = "Rename to " .. files.name(to or "") }
  local state = hunk.is_conflict and "conflict: this text has changed" or hunk.accepted and "accepted" or nil
  return (operations[hunk.operation] or "Proposed change") .. (state and ", " .. state or "")
end

---@param buf integer
function M.erase(buf)
  if api.nvim_buf_is_valid(buf) then
    api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  end
end

---@param file copilot_ask.FilePlan
---@param hint string the keys that decide a hunk
function M.draw(file, hint)
  local buf, text = file.buf, files.lines(file.buf)
  local width, tab = text_width(buf), (" "):rep(vim.bo[buf].tabstop)
  for _, hunk in ipairs(plan.kept(file, text)) do
    local is_conflict = hunk --[[@as table]].is_conflict
    local after = hunk.operation == "create" and 0 or math.min(hunk.after, #text)
    if hunk.first < after and not is_conflict then
      local mark =
        { line_hl_group = groups.Removed, sign_text = "-", sign_hl_group = groups.Removed, end_row = after - 1 }
      api.nvim_buf_set_extmark(buf, namespace, hunk.first, 0, mark)
    end
    local rows = {}
    for _, line in ipairs(hunk.lines) do
      add_wrapped(rows, (line:gsub("\t", tab)), groups.Added, width)
    end
    local label = "└ " .. describe(file, hunk) .. (hunk.accepted and "" or hint)
    add_wrapped(rows, label, is_conflict and groups.Error or hunk.accepted and groups.Muted or groups.Waiting, width)
    api.nvim_buf_set_extmark(
      buf,
      namespace,
      math.max(0, after - 1),
      0,
      { virt_lines = rows, virt_lines_above = after == 0 }
    )
    -- Lines above the first are off screen until the window is told of them.
    for _, window in ipairs(after == 0 and vim.fn.win_findbuf(buf) or {}) do
      api.nvim_win_call(window, function()
        if vim.fn.line("w0") == 1 then
          vim.fn.winrestview({ topfill = math.min(#rows, vim.fn.winheight(0) - vim.fn.line(".")) })
        end
      end)
    end
  end
end

return M
