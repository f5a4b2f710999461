-- Highlights fenced code with Tree-sitter, but only the rows that are on screen.
local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("copilot-ask.code")

-- A block that is still streaming is parsed anew for each frame, so only this far from the rows
-- to paint. Once closed, it is parsed whole.
local CONTEXT_ROWS = 40
local MAX_COLUMN = 2000

---@class copilot_ask.Code
---@field buf integer
---@field roles table<integer, copilot_ask.Role>
---@field open_block? integer
---@field catching_up? boolean more frames follow, so what is on screen won't stay there
---@field painted table<integer, { marks: string, final: boolean }> by row
---@field parsed? copilot_ask.Parsed the closed block that was last on screen
---@field languages table<string, string|false> the parser for each fence's label
---@field autocmd integer

---@class copilot_ask.Parsed
---@field first integer
---@field last integer
---@field source string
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
---@return copilot_ask.Parsed
local function prepare(code, first, last, language)
  local lines = api.nvim_buf_get_lines(code.buf, first, last + 1, true)
  for index, line in ipairs(lines) do
    lines[index] = #line > MAX_COLUMN and "" or line:sub(code.roles[first + index - 1].column + 1)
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
---@param top integer
---@param bottom integer
local function paint_block(code, top, bottom)
  local role, done = code.roles[top], true
  local is_open = role.block == code.open_block
  for row = top, bottom do
    done = done and code.painted[row] ~= nil and (is_open or code.painted[row].final)
  end
  local language = not done and language_for(code, role.language)
  if not language then
    return
  end

  local parsed, limit = code.parsed, is_open and CONTEXT_ROWS or math.huge
  if is_open or not (parsed and parsed.first <= top and bottom <= parsed.last) then
    parsed = prepare(code, reach(code, top, -1, limit), reach(code, bottom, 1, limit), language)
  end
  ---@cast parsed -nil
  local rows = { top - parsed.first, bottom - parsed.first + 1 }
  if is_open then
    parsed.parser:parse(rows)
    return set_marks(code, captures(parsed, top, bottom), false)
  end
  code.parsed = parsed
  -- With a callback, Neovim parses a long block in slices between keys.
  parsed.parser:parse(rows, function(failure)
    if not failure and code.parsed == parsed then
      set_marks(code, captures(parsed, top, bottom), true)
    end
  end)
end

---@param code copilot_ask.Code
function M.paint(code)
  for _, window in ipairs(code.catching_up and {} or vim.fn.win_findbuf(code.buf)) do
    local row, bottom = vim.fn.line("w0", window) - 1, vim.fn.line("w$", window)
    while row <= bottom do
      if code.roles[row] and code.roles[row].kind == "code" then
        local last = reach(code, row, 1, bottom - row)
        paint_block(code, row, last)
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
    code.parsed = nil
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
  code.parsed = nil
  api.nvim_del_autocmd(code.autocmd)
end

return M
