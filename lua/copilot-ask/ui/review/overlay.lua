-- Draws a file's hunks over its buffer, which stays as it is.
local files = require("copilot-ask.host.files")
local groups = require("copilot-ask.ui.highlights")

local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("copilot-ask.review")
local MAX_LINE_CHARS = 2000

---What the line under each hunk says. A hint names the keys that decide it.
---@alias copilot_ask.HunkWords { name: string, hint: string, conflict_hint: string }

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

---@param file copilot_ask.ReviewFile
---@param index integer
---@param words copilot_ask.HunkWords
---@return string
local function describe(file, index, words)
  local hunk = file.hunks[index]
  local new_name = files.name(file.new_name or "")
  local operations = { create = "New file", delete = "Delete this file", rename = "Rename to " .. new_name }
  local state = hunk.is_conflict and "conflict: this text has changed"
    or file.accepted[index] and "accepted"
    or vim.list_contains(file.contested, index - 1) and "over text that has changed since"
  return (operations[hunk.operation] or words.name)
    .. (state and ", " .. state or "")
    .. (file.accepted[index] and "" or hunk.is_conflict and words.conflict_hint or words.hint)
end

---@param buf integer
function M.erase(buf)
  if api.nvim_buf_is_valid(buf) then
    api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  end
end

---@param file copilot_ask.ReviewFile
---@param index integer
---@param width integer
---@param words copilot_ask.HunkWords
local function draw_hunk(file, index, width, words)
  local buf = file.buf
  local hunk = file.hunks[index]
  local is_accepted = file.accepted[index]
  local after = hunk.operation == "create" and 0 or math.min(hunk.after, api.nvim_buf_line_count(buf))
  if hunk.first < after and not hunk.is_conflict then
    local mark =
      { line_hl_group = groups.Removed, sign_text = "-", sign_hl_group = groups.Removed, end_row = after - 1 }
    api.nvim_buf_set_extmark(buf, namespace, hunk.first, 0, mark)
  end
  local rows = {}
  local tab = (" "):rep(vim.bo[buf].tabstop)
  for _, line in ipairs(hunk.lines) do
    add_wrapped(rows, (line:gsub("\t", tab)), groups.Added, width)
  end
  local label = "└ " .. describe(file, index, words)
  add_wrapped(rows, label, hunk.is_conflict and groups.Error or is_accepted and groups.Muted or groups.Waiting, width)
  local mark = { virt_lines = rows, virt_lines_above = after == 0 }
  api.nvim_buf_set_extmark(buf, namespace, math.max(0, after - 1), 0, mark)
  -- Lines above the first are off screen until the window is told of them.
  for _, window in ipairs(after == 0 and vim.fn.win_findbuf(buf) or {}) do
    api.nvim_win_call(window, function()
      if vim.fn.line("w0") == 1 then
        vim.fn.winrestview({ topfill = math.min(#rows, vim.fn.winheight(0) - vim.fn.line(".")) })
      end
    end)
  end
end

---@param file copilot_ask.ReviewFile
---@param words copilot_ask.HunkWords
function M.draw(file, words)
  M.erase(file.buf)
  local width = text_width(file.buf)
  for index in ipairs(file.hunks) do
    if file.accepted[index] ~= false then
      draw_hunk(file, index, width, words)
    end
  end
end

return M
