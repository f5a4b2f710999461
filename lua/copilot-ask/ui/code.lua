-- Highlights fenced code, but only the rows that are on screen.
local later = require("copilot-ask.later")
local syntax = require("copilot-ask.ui.syntax")
local syntax_files = require("copilot-ask.ui.syntax_files")

local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("copilot-ask.code")

-- Parsing all of a streaming block for each frame would cost more as it grows. So new rows are
-- parsed with a little of what is above them, and soon after the rows on screen are parsed with
-- much more. Once closed, the block is parsed whole.
local FIRST_LOOK = { rows = 10, bytes = 1000 }
local SECOND_LOOK = { rows = 150, bytes = 8000 }
local SECOND_LOOK_MS = 300
-- A longer row waits for the second look.
local LONG_ROW_BYTES = 300
-- How far above a row a syntax file starts reading.
local SYNTAX_FILE_ROWS = 30

---@class copilot_ask.Code
---@field buf integer
---@field roles table<integer, copilot_ask.Role>
---@field open_block? integer
---@field paused? boolean what is on screen won't stay there
---@field second_look? table the timer
---@field painted table<integer, { marks: string, final: boolean }> by row
---@field parsed? copilot_ask.Parsed the long block that was last on screen
---@field languages table<string, string|false> the parser for each fence's label
---@field autocmd integer

---@param code copilot_ask.Code
---@param first integer
---@param last integer
---@return integer
local function bytes_in(code, first, last)
  return api.nvim_buf_get_offset(code.buf, last + 1) - api.nvim_buf_get_offset(code.buf, first)
end

---The farthest row of the same block, up to row `limit`.
---@param code copilot_ask.Code
---@param row integer
---@param step 1|-1
---@param limit number
---@return integer
local function reach(code, row, step, limit)
  local roles = code.roles
  local block = code.roles[row].block
  while row ~= limit and roles[row + step] and roles[row + step].block == block do
    row = row + step
  end
  return row
end

---@param code copilot_ask.Code
---@param first integer
---@param last integer
---@return string[]
local function source_lines(code, first, last)
  local lines = api.nvim_buf_get_lines(code.buf, first, last + 1, true)
  for index, line in ipairs(lines) do
    lines[index] = line:sub(code.roles[first + index - 1].column + 1)
  end
  return lines
end

---@param code copilot_ask.Code
---@param marks_by_row copilot_ask.Marks
---@param final boolean
local function set_marks(code, marks_by_row, final)
  for row, marks in pairs(marks_by_row) do
    local key = table.concat(marks, " ")
    local before = code.painted[row]
    local column = code.roles[row].column
    code.painted[row] = { marks = key, final = final }
    if not before or before.marks ~= key then
      api.nvim_buf_clear_namespace(code.buf, namespace, row, row + 1)
      for index = 1, #marks, 3 do
        api.nvim_buf_set_extmark(code.buf, namespace, row, column + marks[index], {
          end_col = column + marks[index + 1],
          hl_group = marks[index + 2],
          priority = math.min(100 + index, 4000),
          strict = false,
        })
      end
    end
  end
end

---@param code copilot_ask.Code
local function drop_parsed(code)
  if code.parsed then
    syntax.release(code.parsed)
    code.parsed = nil
  end
end

---@param code copilot_ask.Code
---@param top integer
---@param bottom integer
---@param language string
local function paint_closed(code, top, bottom, language)
  local parsed = code.parsed
  if not (parsed and api.nvim_buf_is_loaded(parsed.buf) and parsed.first <= top and bottom <= parsed.last) then
    local first = reach(code, top, -1, -1)
    local last = reach(code, bottom, 1, -1)
    if bytes_in(code, first, last) <= SECOND_LOOK.bytes then
      return set_marks(code, syntax.marks(source_lines(code, first, last), first, language, top, bottom, true), true)
    end
    drop_parsed(code)
    parsed = syntax.prepare(source_lines(code, first, last), first, language)
    code.parsed = parsed
  end
  syntax.marks_in_slices(parsed, top, bottom, function(marks)
    set_marks(code, marks, true)
    -- Another long block on screen may have lost its turn to this one.
    later.schedule(function()
      M.paint(code)
    end)
  end)
end

---@param code copilot_ask.Code
---@param top integer
---@param bottom integer
---@param language string
---@param second_look? boolean
local function paint_open(code, top, bottom, language, second_look)
  if not second_look and bytes_in(code, top, bottom) > LONG_ROW_BYTES * (bottom - top + 1) then
    return
  end
  local context = second_look and SECOND_LOOK or FIRST_LOOK
  local first = reach(code, top, -1, top - context.rows)
  while first < top and bytes_in(code, first, top - 1) > context.bytes do
    first = math.ceil((first + top) / 2)
  end
  local lines = source_lines(code, first, reach(code, bottom, 1, bottom + FIRST_LOOK.rows))
  set_marks(code, syntax.marks(lines, first, language, top, bottom, second_look), false)
end

---A row that is still growing waits, and so each is read once.
---@param code copilot_ask.Code
---@param top integer
---@param bottom integer
---@param is_open boolean
local function paint_by_syntax_file(code, top, bottom, is_open)
  bottom = is_open and top <= bottom and reach(code, bottom, 1, bottom + 1) - 1 or bottom
  local name = top <= bottom and syntax_files.name(code.roles[top].language)
  if not name then
    return
  end
  local pending = { marks = "", final = true }
  for row = top, bottom do
    code.painted[row] = pending
  end
  local first = reach(code, top, -1, top - SYNTAX_FILE_ROWS)
  syntax_files.marks(source_lines(code, first, bottom), first, name, top, function(marks)
    for row in pairs(marks) do
      marks[row] = code.painted[row] == pending and api.nvim_buf_is_loaded(code.buf) and marks[row] or nil
    end
    set_marks(code, marks, true)
  end)
end

---@param code copilot_ask.Code
---@param top integer
---@param bottom integer
---@param second_look? boolean
local function paint_block(code, top, bottom, second_look)
  local role = code.roles[top]
  local painted = code.painted
  local is_open = role.block == code.open_block
  while top <= bottom and painted[top] and (painted[top].final or is_open and not second_look) do
    top = top + 1
  end
  local language = top <= bottom and syntax.language(role.language, code.languages)
  if not language then
    return paint_by_syntax_file(code, top, bottom, is_open)
  elseif not is_open then
    return paint_closed(code, top, bottom, language)
  end
  paint_open(code, top, bottom, language, second_look)
  if not second_look and not code.second_look then
    code.second_look = later.defer(function()
      code.second_look = nil
      M.paint(code, true)
    end, SECOND_LOOK_MS)
  end
end

---@param code copilot_ask.Code
---@param second_look? boolean also redo the open block's rows that are painted already
function M.paint(code, second_look)
  local ranges = {}
  for _, window in ipairs(code.paused and {} or vim.fn.win_findbuf(code.buf)) do
    api.nvim_win_call(window, function()
      local row = vim.fn.line("w0") - 1
      local bottom = vim.fn.line("w$")
      local has_folds = bottom - row > api.nvim_win_get_height(0)
      while row <= bottom do
        local fold_end = has_folds and vim.fn.foldclosedend(row + 1) or -1
        if fold_end > 0 then
          row = fold_end - 1
        elseif code.roles[row] and code.roles[row].kind == "code" then
          local last = reach(code, row, 1, math.min(bottom, row + api.nvim_win_get_height(0)))
          table.insert(ranges, { row, last })
          row = last
        end
        row = row + 1
      end
    end)
  end
  for _, range in ipairs(ranges) do
    paint_block(code, range[1], range[2], second_look)
  end
end

---To be called before rows `from` up to `to` are replaced.
---@param code copilot_ask.Code
---@param from integer
---@param to integer
function M.forget(code, from, to)
  if code.parsed and from <= code.parsed.last + 1 then
    drop_parsed(code)
  end
  if from < to then
    api.nvim_buf_clear_namespace(code.buf, namespace, from, to)
  end
  for row = from, to - 1 do
    code.painted[row] = nil
  end
end

---@param buf integer
---@param roles table<integer, copilot_ask.Role>
---@return copilot_ask.Code
function M.attach(buf, roles)
  local code = { buf = buf, roles = roles, painted = {}, languages = { [""] = false } }
  api.nvim_buf_clear_namespace(buf, namespace, 0, -1)
  code.autocmd = api.nvim_create_autocmd({ "WinScrolled", "WinResized" }, {
    callback = function()
      M.paint(code)
    end,
  })
  return code
end

---@param code copilot_ask.Code
function M.detach(code)
  code.paused = true
  drop_parsed(code)
  api.nvim_del_autocmd(code.autocmd)
end

return M
