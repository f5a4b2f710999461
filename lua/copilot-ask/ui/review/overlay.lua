-- Draws a file's hunks over its buffer, which stays as it is.
local colours = require("copilot-ask.ui.review.colours")
local files = require("copilot-ask.host.files")
local groups = require("copilot-ask.ui.highlights")
local later = require("copilot-ask.later")

local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("copilot-ask.review")
local MAX_LINE_CHARS = 2000

---What the line under each hunk says. A hint names the keys that decide it. A change that `is_done` is in
---the buffer already, and its hunks hold the old text.
---@alias copilot_ask.HunkWords { name: string, hint: string, conflict_hint: string, is_one_change: boolean, is_done: boolean }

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

---Cuts a line wherever its colours change.
---@param line string
---@param base integer the group under all others
---@param marks any[] a start, an end and a group, repeated
---@return [string, any[]][] chunks
local function chunks_of(line, base, marks)
  local cuts = { [#line] = true }
  for index = 1, #marks, 3 do
    cuts[math.min(marks[index], #line)] = true
    cuts[math.min(marks[index + 1], #line)] = true
  end
  local chunks = {}
  local from = 0
  for to in vim.spairs(cuts) do
    local stack = { base }
    for index = 1, #marks, 3 do
      stack[#stack + 1] = marks[index] <= from and to <= marks[index + 1] and marks[index + 2] or nil
    end
    chunks[#chunks + 1] = from < to and { line:sub(from + 1, to), stack } or nil
    from = to
  end
  return chunks
end

---Virtual lines don't wrap, and the end of a long line must not escape review.
---@param rows table[] receives them
---@param line string
---@param group integer
---@param layout { width: integer, tab: string }
---@param marks? any[]
local function add_wrapped(rows, line, group, layout, marks)
  local shown = vim.fn.strcharpart((line:gsub("%z", "\n")), 0, MAX_LINE_CHARS)
  local row = {}
  local room = layout.width
  for _, chunk in ipairs(chunks_of(shown .. (#shown < #line and "…" or ""), group, marks or {})) do
    local text = vim.fn.strtrans((chunk[1]:gsub("\t", layout.tab)))
    while api.nvim_strwidth(text) > room do
      local piece = vim.fn.strcharpart(text, 0, room)
      while api.nvim_strwidth(piece) > room do
        piece = vim.fn.slice(piece, 0, -1)
      end
      table.insert(rows, vim.list_extend(row, { { piece, chunk[2] }, { (" "):rep(layout.width), group } }))
      text = text:sub(#piece + 1)
      row = {}
      room = layout.width
    end
    table.insert(row, { text, chunk[2] })
    room = room - api.nvim_strwidth(text)
  end
  table.insert(rows, vim.list_extend(row, { { (" "):rep(layout.width + 2), group } }))
end

---@param file copilot_ask.ReviewFile
---@param index integer
---@param words copilot_ask.HunkWords
---@return string
local function describe(file, index, words)
  local hunk = file.hunks[index]
  local new_name = files.name(file.new_name or "")
  local operations = { create = "New file", delete = "Delete this file", rename = "Rename to " .. new_name }
  if words.is_done then
    operations = { create = "Deleted file", delete = "New file", rename = "Renamed from " .. new_name }
  end
  local state = hunk.is_conflict and "conflict: this text has changed"
    or file.accepted[index] and (words.is_done and "to be reverted" or "accepted")
    or vim.list_contains(file.contested, index - 1) and "over text that has changed since"
  return (operations[hunk.operation] or words.name)
    .. (state and ", " .. state or "")
    .. (file.accepted[index] and "" or hunk.is_conflict and words.conflict_hint or words.hint)
end

---What a hunk's extmarks show, so that they are set again only if that changes.
---@class copilot_ask.DrawnHunk
---@field hunk copilot_ask.PlacedHunk
---@field look string
---@field colours copilot_ask.Marks?
---@field buf integer
---@field marks integer[]

---@param file copilot_ask.ReviewFile
---@param index integer
local function erase_hunk(file, index)
  local drawn = file.drawn[index]
  for _, mark in ipairs(drawn and api.nvim_buf_is_valid(drawn.buf) and drawn.marks or {}) do
    api.nvim_buf_del_extmark(drawn.buf, namespace, mark)
  end
  file.drawn[index] = nil
end

---@param file copilot_ask.ReviewFile
function M.erase(file)
  for index in pairs(file.drawn or {}) do
    erase_hunk(file, index)
  end
end

---@param drawn copilot_ask.DrawnHunk
---@param row integer
---@param column integer
---@param options vim.api.keyset.set_extmark
local function mark(drawn, row, column, options)
  table.insert(drawn.marks, api.nvim_buf_set_extmark(drawn.buf, namespace, row, column, options))
end

---@param drawn copilot_ask.DrawnHunk
---@param after integer
---@param side "Added"|"Removed"
local function draw_in_buffer(drawn, after, side)
  local hunk = drawn.hunk
  local lines = { end_row = after, hl_group = groups[side], hl_eol = true, strict = false }
  mark(drawn, hunk.first, 0, lines)
  mark(
    drawn,
    hunk.first,
    0,
    { sign_text = side == "Added" and "+" or "-", sign_hl_group = groups[side], end_row = after - 1 }
  )
  for _, span in ipairs(hunk.words.old) do
    local word = { end_col = span[3], hl_group = groups[side .. "Word"], priority = 4097, strict = false }
    mark(drawn, hunk.first + span[1], span[2], word)
  end
end

---@param file copilot_ask.ReviewFile
---@param index integer
---@param layout { width: integer, tab: string }
---@param words copilot_ask.HunkWords
local function draw_hunk(file, index, layout, words)
  local drawn = file.drawn[index]
  local buf = drawn.buf
  local hunk = drawn.hunk
  local after = hunk.operation == "create" and 0 or math.min(hunk.after, api.nvim_buf_line_count(buf))
  if hunk.first < after and not hunk.is_conflict then
    draw_in_buffer(drawn, after, words.is_done and "Added" or "Removed")
  end
  local side = words.is_done and "Removed" or "Added"
  local marks = vim.deepcopy(drawn.colours or {})
  for _, span in ipairs(hunk.words.new) do
    marks[span[1]] = vim.list_extend(marks[span[1]] or {}, { span[2], span[3], groups[side .. "Word"] })
  end
  local rows = {}
  for number, line in ipairs(hunk.lines) do
    add_wrapped(rows, line, groups[side], layout, marks[number - 1])
  end
  for _, warning in ipairs(file.warnings) do
    if warning[1] + 1 == index then
      add_wrapped(rows, "│ " .. warning[2], groups.Warning, layout)
    end
  end
  if hunk.is_conflict or index == #file.hunks or not words.is_one_change then
    local group = hunk.is_conflict and groups.Error or file.accepted[index] and groups.Muted or groups.Waiting
    add_wrapped(rows, "└ " .. describe(file, index, words), group, layout)
  end
  mark(drawn, math.max(0, after - 1), 0, { virt_lines = rows, virt_lines_above = after == 0 })
  -- Lines above the first are off screen until the window is told of them.
  for _, window in ipairs(after == 0 and vim.fn.win_findbuf(buf) or {}) do
    api.nvim_win_call(window, function()
      if vim.fn.line("w0") == 1 then
        vim.fn.winrestview({ topfill = math.min(#rows, vim.fn.winheight(0) - vim.fn.line(".")) })
      end
    end)
  end
end

---@param buf integer
---@return fun(hunk: copilot_ask.PlacedHunk): boolean whether it is within a screen of what a window shows
local function nearness(buf)
  local ranges = vim.tbl_map(function(window)
    local height = api.nvim_win_get_height(window)
    return { vim.fn.line("w0", window) - height, vim.fn.line("w$", window) + height }
  end, vim.fn.win_findbuf(buf))
  return function(hunk)
    for _, range in ipairs(ranges) do
      if hunk.after >= range[1] and hunk.first <= range[2] then
        return true
      end
    end
    return false
  end
end

---No event tells of every scroll, fold and search, but the screen is drawn after each.
---@param callback? function called when a window shows other rows than it did
function M.on_other_rows(callback)
  local last = {}
  local function on_win(_, window, buf, top, bottom)
    local rows = ("%d %d %d"):format(buf, top, bottom)
    if callback and last[window] ~= rows and vim.bo[buf].buftype == "" then
      last[window] = rows
      later.schedule(callback)
    end
    return false
  end
  api.nvim_set_decoration_provider(namespace, { on_win = callback and on_win })
end

---Draws the hunks near the screen. The first is always drawn, so that the sign column stays open.
---@param file copilot_ask.ReviewFile
---@param words copilot_ask.HunkWords
---@param redraw function called once there are more colours
function M.draw(file, words, redraw)
  file.drawn = file.drawn or {}
  local layout = { width = text_width(file.buf), tab = (" "):rep(vim.bo[file.buf].tabstop) }
  local is_near = nearness(file.buf)
  local wanted = {}
  for index, hunk in ipairs(file.hunks) do
    wanted[index] = file.accepted[index] ~= false and (not next(wanted) or is_near(hunk)) and hunk or nil
  end
  for index in pairs(file.drawn) do
    if not wanted[index] then
      erase_hunk(file, index)
    end
  end
  for index, hunk in vim.spairs(wanted) do
    local look = table.concat({ file.checked.tick, layout.width, layout.tab, describe(file, index, words) }, "\n")
    local new = { hunk = hunk, look = look, colours = colours.of(file.buf, hunk, redraw), buf = file.buf, marks = {} }
    local old = file.drawn[index] or {}
    if old.hunk ~= hunk or old.look ~= look or old.colours ~= new.colours or old.buf ~= new.buf then
      erase_hunk(file, index)
      file.drawn[index] = new
      draw_hunk(file, index, layout, words)
    end
  end
end

return M
