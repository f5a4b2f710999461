-- Highlights fenced code with Tree-sitter, but only the rows that are on screen.
local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("copilot-ask.code")

-- Parsing all of a streaming block for each frame would cost more as it grows. So a new row is
-- parsed with the few rows above it, and a little later the rows on screen are parsed with many
-- more. Once closed, the block is parsed whole.
local NEAR_CONTEXT, WIDE_CONTEXT, SECOND_LOOK_MS = 10, 150, 300
local LONG_BLOCK_ROWS = 200
local MAX_COLUMN = 2000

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

---@class copilot_ask.Parsed
---@field first integer
---@field last integer
---@field source string|integer the text, or a scratch buffer that holds it
---@field parser vim.treesitter.LanguageTree

---@param code copilot_ask.Code
---@param label string
---@return string|false
local function language_for(code, label)
  if code.languages[label] == nil then
    local names = { label, vim.filetype.match({ filename = "file." .. label }) }
    code.languages[label] = vim.iter(names):map(vim.treesitter.language.get_lang):find(function(language)
      local ok, query = pcall(function()
        return vim.treesitter.language.add(language) and vim.treesitter.query.get(language, "highlights")
      end)
      return ok and query
    end) or false
  end
  return code.languages[label]
end

---The farthest row of the same block, at most `limit` rows away.
---@param code copilot_ask.Code
---@param row integer
---@param step 1|-1
---@param limit number
---@return integer
local function reach(code, row, step, limit)
  local roles, block = code.roles, code.roles[row].block
  while limit > 0 and roles[row + step] and roles[row + step].block == block do
    row, limit = row + step, limit - 1
  end
  return row
end

---@param code copilot_ask.Code
---@param first integer
---@param last integer
---@param language string
---@param in_buffer? boolean Neovim can parse a buffer in slices between keys, but not a string
---@return copilot_ask.Parsed
local function prepare(code, first, last, language, in_buffer)
  local lines = api.nvim_buf_get_lines(code.buf, first, last + 1, true)
  for index, line in ipairs(lines) do
    lines[index] = #line > MAX_COLUMN and "" or line:sub(code.roles[first + index - 1].column + 1)
  end
  if in_buffer then
    local buf = api.nvim_create_buf(false, true)
    vim.bo[buf].undolevels = -1
    api.nvim_buf_set_lines(buf, 0, -1, true, lines)
    return {
      first = first,
      last = last,
      source = buf,
      parser = assert(vim.treesitter.get_parser(buf, language), "no parser"),
    }
  end
  local source = table.concat(lines, "\n") .. "\n"
  return { first = first, last = last, source = source, parser = vim.treesitter.get_string_parser(source, language) }
end

---@param parsed copilot_ask.Parsed
---@param top integer
---@param bottom integer
---@return table<integer, any[]> marks by row: start, end (-1 for the line's) and group, repeated
local function captures(parsed, top, bottom)
  local marks = {}
  for row = top, bottom do
    marks[row] = {}
  end
  parsed.parser:for_each_tree(function(tree, parser)
    local query = vim.treesitter.query.get(parser:lang(), "highlights")
    if not query then
      return
    end
    for id, node in query:iter_captures(tree:root(), parsed.source, top - parsed.first, bottom - parsed.first + 1) do
      local name = query.captures[id]
      if not (name:find("^_") or name:find("spell$") or name == "conceal") then
        local start_row, start_column, end_row, end_column = node:range()
        start_row, end_row = start_row + parsed.first, end_row + parsed.first
        for row = math.max(start_row, top), math.min(end_row, bottom) do
          local group = "@" .. name .. "." .. parser:lang()
          vim.list_extend(
            marks[row],
            { row == start_row and start_column or 0, row == end_row and end_column or -1, group }
          )
        end
      end
    end
  end)
  return marks
end

---@param code copilot_ask.Code
---@param marks_by_row table<integer, any[]>
---@param final boolean
local function set_marks(code, marks_by_row, final)
  for row, marks in pairs(marks_by_row) do
    local key, before, column = table.concat(marks, " "), code.painted[row], code.roles[row].column
    code.painted[row] = { marks = key, final = final }
    if not before or before.marks ~= key then
      api.nvim_buf_clear_namespace(code.buf, namespace, row, row + 1)
      for index = 1, #marks, 3 do
        api.nvim_buf_set_extmark(code.buf, namespace, row, column + marks[index], {
          end_col = marks[index + 1] < 0 and column + MAX_COLUMN or column + marks[index + 1],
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
  local buf = code.parsed and code.parsed.source
  code.parsed = nil
  if buf then
    -- This may run inside another buffer's unloading.
    vim.schedule(function()
      pcall(api.nvim_buf_delete, buf, { force = true })
    end)
  end
end

---@param code copilot_ask.Code
---@param top integer
---@param bottom integer
---@param language string
local function paint_closed(code, top, bottom, language)
  local parsed = code.parsed
  if not (parsed and parsed.first <= top and bottom <= parsed.last) then
    local first, last = reach(code, top, -1, math.huge), reach(code, bottom, 1, math.huge)
    parsed = prepare(code, first, last, language, last - first > LONG_BLOCK_ROWS)
    if type(parsed.source) == "string" then
      parsed.parser:parse(true)
      return set_marks(code, captures(parsed, top, bottom), true)
    end
    drop_parsed(code)
    code.parsed = parsed
  end
  parsed.parser:parse({ top - parsed.first, bottom - parsed.first + 1 }, function(failure)
    if not failure and code.parsed == parsed then
      set_marks(code, captures(parsed, top, bottom), true)
      -- Another long block on screen may have lost its turn to this one.
      vim.schedule(function()
        M.paint(code)
      end)
    end
  end)
end

---@param code copilot_ask.Code
---@param top integer
---@param bottom integer
---@param language string
---@param second_look? boolean
local function paint_open(code, top, bottom, language, second_look)
  local context = second_look and WIDE_CONTEXT or NEAR_CONTEXT
  local parsed = prepare(code, reach(code, top, -1, context), reach(code, bottom, 1, context), language)
  -- Languages inside the code can wait for the second look.
  parsed.parser:parse(second_look and { top - parsed.first, bottom - parsed.first + 1 })
  set_marks(code, captures(parsed, top, bottom), false)
end

---@param code copilot_ask.Code
---@param top integer
---@param bottom integer
---@param second_look? boolean
local function paint_block(code, top, bottom, second_look)
  local role, painted = code.roles[top], code.painted
  local is_open = role.block == code.open_block
  while top <= bottom and painted[top] and (painted[top].final or is_open and not second_look) do
    top = top + 1
  end
  local language = top <= bottom and language_for(code, role.language)
  if not language then
    return
  elseif not is_open then
    return paint_closed(code, top, bottom, language)
  end
  paint_open(code, top, bottom, language, second_look)
  if not second_look and not code.second_look then
    code.second_look = vim.defer_fn(function()
      code.second_look = nil
      M.paint(code, true)
    end, SECOND_LOOK_MS)
  end
end

---@param code copilot_ask.Code
---@param second_look? boolean also redo the open block's rows that are painted already
function M.paint(code, second_look)
  for _, window in ipairs(code.paused and {} or vim.fn.win_findbuf(code.buf)) do
    local row, bottom = vim.fn.line("w0", window) - 1, vim.fn.line("w$", window)
    while row <= bottom do
      if code.roles[row] and code.roles[row].kind == "code" then
        local last = reach(code, row, 1, bottom - row)
        paint_block(code, row, last, second_look)
        row = last
      end
      row = row + 1
    end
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
