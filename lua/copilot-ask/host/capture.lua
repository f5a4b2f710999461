-- Reads selections and buffers as they are now, saved or not.
local windows = require("copilot-ask.ui.windows")

local api = vim.api
local M = {}

-- The backend sends only a little of it.
local MAX_SURROUNDING_BYTES = 2 ^ 20
local MAX_DIAGNOSTICS = 20

---@type integer?
local last_window

---@param window integer
---@return boolean
local function shows_file(window)
  return vim.bo[api.nvim_win_get_buf(window)].buftype == ""
end

api.nvim_create_autocmd("WinLeave", {
  group = api.nvim_create_augroup("copilot-ask.capture", {}),
  callback = function()
    if shows_file(0) then
      last_window = api.nvim_get_current_win()
    end
  end,
})

---The window that a question is about: from inside the chat, the file the user was last in.
---@return integer?
function M.source_window()
  if not windows.role(0) then
    return api.nvim_get_current_win()
  end
  local beside = vim.tbl_filter(function(window)
    return not windows.role(api.nvim_win_get_buf(window)) and not windows.is_float(window)
  end, api.nvim_tabpage_list_wins(0))
  -- A chat that has a tab page to itself is about the tab page that the user came from.
  if
    last_window
    and api.nvim_win_is_valid(last_window)
    and (#beside == 0 or vim.list_contains(beside, last_window))
  then
    return last_window
  end
  return vim.iter(beside):find(shows_file)
end

---@param buf integer
---@param first integer
---@param last integer
---@param text string
---@return copilot_ask.Excerpt
local function excerpt(buf, first, last, text)
  return { path = api.nvim_buf_get_name(buf), language = vim.bo[buf].filetype, first = first, last = last, text = text }
end

---@param buf integer
---@param first integer
---@param last integer
---@return integer
local function size(buf, first, last)
  return first > last and 0 or api.nvim_buf_get_offset(buf, last) - api.nvim_buf_get_offset(buf, first - 1) - 1
end

---@return boolean
function M.in_visual_mode()
  return vim.fn.mode():find("^[vV\22]") ~= nil
end

---@param path string
---@return integer? buf
function M.loaded_buffer(path)
  return path ~= "" and vim.fn.bufloaded(path) == 1 and vim.fn.bufadd(path) or nil
end

---@param buf integer
---@param first integer
---@param last integer
---@param text string
---@return copilot_ask.Excerpt
local function with_text_above(buf, first, last, text)
  local above = table.concat(api.nvim_buf_get_lines(buf, math.max(0, first - 101), first - 1, true), "\n")
  return vim.tbl_extend("error", excerpt(buf, first, last, text), { above = above:sub(-8000) .. "\n" })
end

---@param buf integer
---@param first integer
---@param last integer
---@param max_bytes integer
---@return copilot_ask.Excerpt? lines nil if they are too large
function M.lines(buf, first, last, max_bytes)
  if size(buf, first, last) <= max_bytes then
    return with_text_above(buf, first, last, table.concat(api.nvim_buf_get_lines(buf, first - 1, last, true), "\n"))
  end
end

---Leaves Visual mode.
---@param max_bytes integer
---@return copilot_ask.Excerpt? selection nil if it is too large
---@return integer? column where it starts
---@return ("characters"|"block")? shape unless it is whole lines
local function take_visual(max_bytes)
  local at_line_ends = vim.fn.winsaveview().curswant == vim.v.maxcol
  vim.cmd("normal! \27")
  local buf = api.nvim_get_current_buf()
  local from = vim.fn.getpos("'<")
  local to = vim.fn.getpos("'>")
  local kind = vim.fn.visualmode()
  local first = from[2]
  local last = to[2]
  local to_line_ends = kind == "\22" and at_line_ends
  if kind == "V" then
    return M.lines(buf, first, last, max_bytes)
  elseif size(buf, first + 1, last - 1) > 16 * max_bytes then
    -- A block may be a thin slice of its lines, so they are measured only to refuse the absurd.
    return nil
  end
  local width = to_line_ends and vim.fn.max(vim.fn.map(vim.fn.range(first, last), "virtcol([v:val, '$'])")) or ""
  -- Vimscript spells NUL as a newline.
  local text = table.concat(
    vim.tbl_map(function(line)
      return (line:gsub("\n", "\0"))
    end, vim.fn.getregion(from, to, { type = kind .. width })),
    "\n"
  )
  if #text <= max_bytes then
    return with_text_above(buf, first, last, text), from[3] - 1, kind == "v" and "characters" or "block"
  end
end

---@param range? [integer, integer] whole lines; without it, the live or the last Visual selection
---@param max_bytes integer
---@return copilot_ask.Excerpt?
---@return string? problem
function M.selection(range, max_bytes)
  local buf = api.nvim_get_current_buf()
  local view = vim.fn.winsaveview()
  local selection, column, shape
  if range then
    selection = M.lines(buf, range[1], range[2], max_bytes)
  else
    if not M.in_visual_mode() then
      vim.cmd("normal! gv")
    end
    selection, column, shape = take_visual(max_bytes)
  end
  vim.fn.winrestview(view)
  if not selection then
    return nil, ("The selection is over the limit of %d bytes. Select less, or raise `max_bytes`."):format(max_bytes)
  end
  selection.anchor = require("copilot-ask.host.anchors").drop(buf, selection, column or 0, shape or "lines")
  return selection
end

---The whole buffer, or as many lines around the cursor as fit.
---@param buf integer
---@param cursor [integer, integer]
---@param max_bytes integer
---@return copilot_ask.Excerpt
function M.buffer(buf, cursor, max_bytes)
  local count = api.nvim_buf_line_count(buf)
  local line = math.min(cursor[1], count)
  local low = 0
  local high = count
  while low < high do
    local radius = math.ceil((low + high) / 2)
    if size(buf, math.max(1, line - radius), math.min(count, line + radius)) < max_bytes then
      low = radius
    else
      high = radius - 1
    end
  end
  local first = math.max(1, line - low)
  local last = math.min(count, line + low)
  local text = table.concat(api.nvim_buf_get_lines(buf, first - 1, last, true), "\n")
  local is_cut = last - first + 1 < count or #text > max_bytes
  if #text > max_bytes then
    local start = math.max(1, math.min(cursor[2] - math.floor(max_bytes / 2), #text - max_bytes + 1))
    text = text:sub(start, start + max_bytes - 1)
  end
  local result = excerpt(buf, first, last, text)
  result.cut_from = is_cut and count or nil
  return result
end

---The buffers that these selections are in.
---@param selections copilot_ask.Excerpt[]
---@return copilot_ask.Excerpt[]
function M.surroundings(selections)
  local all = {}
  local seen = {}
  for _, selection in ipairs(selections) do
    local buf = require("copilot-ask.host.anchors").buffer(selection.anchor)
    if buf and not seen[buf] and M.is_ordinary_file(buf) then
      seen[buf] = true
      table.insert(all, M.buffer(buf, { selection.first, 0 }, MAX_SURROUNDING_BYTES))
    end
  end
  return all
end

---@param window integer
---@return copilot_ask.Focus
function M.focus(window)
  local buf = api.nvim_win_get_buf(window)
  local line = api.nvim_win_get_cursor(window)[1]
  local top = vim.fn.line("w0", window)
  local bottom = vim.fn.line("w$", window)
  local lookups = require("copilot-ask.host.lookups")
  local visible = vim.tbl_filter(function(it)
    return it.lnum < bottom and it.end_lnum + 1 >= top
  end, lookups.diagnostics(buf))
  table.sort(visible, function(a, b)
    return math.abs(a.lnum + 1 - line) < math.abs(b.lnum + 1 - line)
  end)
  local diagnostics = vim.tbl_map(function(it)
    local item = lookups.describe(it)
    return ("%d: %s"):format(item.line, vim.fn.strcharpart((item.text:gsub("%z", "")), 0, 500))
  end, vim.list_slice(visible, 1, MAX_DIAGNOSTICS))
  return { path = api.nvim_buf_get_name(buf), line = line, visible = { top, bottom }, diagnostics = diagnostics }
end

---@param buf integer
---@return boolean
function M.is_ordinary_file(buf)
  local name = api.nvim_buf_get_name(buf)
  return vim.bo[buf].buftype == "" and name ~= "" and not name:find("^%a[%w+.-]+://") and vim.fn.isdirectory(name) == 0
end

return M
