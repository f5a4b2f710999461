-- Asks Tree-sitter how some rows of code are highlighted.
local later = require("copilot-ask.later")

local api = vim.api
local M = {}

-- As with 'synmaxcol', the rest of a line is not highlighted.
local MAX_COLUMN = 3000
-- Labels that are neither a parser's name nor a file extension of it.
local ALIASES = { vimscript = "vim", viml = "vim", h = "c", shell = "bash", zsh = "bash", golang = "go", ["c#"] = "cs" }

---By row: a start, an end and a group, repeated.
---@alias copilot_ask.Marks table<integer, any[]>

---@class copilot_ask.Parsed
---@field first integer the row of its first line
---@field last integer
---@field buf? integer the scratch buffer that holds the lines, until it is released
---@field parser vim.treesitter.LanguageTree

---@param label string what follows the fence
---@param known table<string, string|false> earlier answers, since looking for a parser is slow
---@return string|false
function M.language(label, known)
  if known[label] == nil then
    local names = { label, vim.filetype.match({ filename = "file." .. label }) or label, ALIASES[label] }
    known[label] = vim.iter(names):map(vim.treesitter.language.get_lang):find(function(language)
      local ok, query = pcall(function()
        return vim.treesitter.language.add(language) and vim.treesitter.query.get(language, "highlights")
      end)
      return ok and query
    end) or false
  end
  return known[label]
end

---@param root vim.treesitter.LanguageTree
---@param first integer
---@param top integer
---@param bottom integer
---@return copilot_ask.Marks
local function captures(root, first, top, bottom)
  local marks = {}
  for row = top, bottom do
    marks[row] = {}
  end
  root:for_each_tree(function(tree, parser)
    local query = vim.treesitter.query.get(parser:lang(), "highlights")
    if not query then
      return
    end
    local to = bottom - first + 1
    local restart = top - first
    while restart < to do
      local from = restart
      restart = to
      for id, node in query:iter_captures(tree:root(), root:source(), from, to) do
        local name, start_row, start_column, end_row, end_column = query.captures[id], node:range()
        if start_column > MAX_COLUMN and start_row >= from then
          -- A minified line may hold many thousands more.
          restart = start_row + 1
          break
        elseif not (name:find("^_") or name:find("spell$") or name == "conceal") then
          local group = "@" .. name .. "." .. parser:lang()
          for row = math.max(start_row, from), math.min(end_row, to - 1) do
            local mark = { row == start_row and start_column or 0, row == end_row and end_column or MAX_COLUMN, group }
            vim.list_extend(marks[row + first], mark)
          end
        end
      end
    end
  end)
  return marks
end

---@param lines string[]
---@param first integer the row of the first of them
---@param language string
---@param top integer
---@param bottom integer
---@param with_injections? boolean also highlight languages inside the code, which is slower
---@return copilot_ask.Marks
function M.marks(lines, first, language, top, bottom, with_injections)
  local parser = vim.treesitter.get_string_parser(table.concat(lines, "\n") .. "\n", language)
  parser:parse(with_injections and { top - first, bottom - first + 1 })
  return captures(parser, first, top, bottom)
end

---For a long block. Neovim can parse a buffer in slices between keys, but not a string.
---@param lines string[]
---@param first integer
---@param language string
---@return copilot_ask.Parsed
function M.prepare(lines, first, language)
  local buf = api.nvim_create_buf(false, true)
  vim.bo[buf].undolevels = -1
  api.nvim_buf_set_lines(buf, 0, -1, true, lines)
  local parser = assert(vim.treesitter.get_parser(buf, language), "no parser")
  return { first = first, last = first + #lines - 1, buf = buf, parser = parser }
end

---@param parsed copilot_ask.Parsed
---@param top integer
---@param bottom integer
---@param callback fun(marks: copilot_ask.Marks) not called if `parsed` is released first
function M.marks_in_slices(parsed, top, bottom, callback)
  parsed.parser:parse({ top - parsed.first, bottom - parsed.first + 1 }, function(failure)
    if not failure and parsed.buf then
      callback(captures(parsed.parser, parsed.first, top, bottom))
    end
  end)
end

---@param parsed copilot_ask.Parsed
function M.release(parsed)
  local buf = parsed.buf
  parsed.buf = nil
  -- This may run inside another buffer's unloading.
  later.schedule(function()
    pcall(api.nvim_buf_delete, buf, { force = true })
  end)
end

return M
