-- Syntax colours for the lines that a hunk adds, which are in no buffer yet.
local syntax = require("copilot-ask.ui.syntax")

local api = vim.api
local M = {}

local MAX_LINES = 300
local MAX_COLUMN = 400
-- The lines above a hunk show whether it starts inside a string or a comment.
local CONTEXT_LINES = 30
local SLICE_NS = 5e6

---@type table<string, copilot_ask.Marks|false> by file type and text; false while they are worked out
local known = {}
---@type table<string, string|false>
local languages = {}
---@type thread[]
local work = {}
local deadline = 0

---For a language with no parser. It yields when its time is up.
---@param lines string[]
---@param first integer the row of the first line to read
---@param name string of the syntax
---@return copilot_ask.Marks
local function by_syntax_file(lines, first, name)
  local buf = api.nvim_create_buf(false, true)
  api.nvim_buf_set_lines(buf, 0, -1, true, lines)
  api.nvim_buf_call(buf, function()
    vim.bo.syntax = name
  end)
  local marks = {}
  for row = first, #lines - 1 do
    local own = {}
    marks[row - first] = own
    api.nvim_buf_call(buf, function()
      for column = 1, math.min(#lines[row + 1], MAX_COLUMN) do
        local id = vim.fn.synID(row + 1, column, 1)
        if id == own[#own] and own[#own - 1] == column - 1 then
          own[#own - 1] = column
        elseif id ~= 0 then
          vim.list_extend(own, { column - 1, column, id })
        end
      end
    end)
    if vim.uv.hrtime() > deadline then
      coroutine.yield()
    end
  end
  api.nvim_buf_delete(buf, { force = true })
  return marks
end

---@param on_done function
local function run(on_done)
  deadline = vim.uv.hrtime() + SLICE_NS
  while work[1] and vim.uv.hrtime() < deadline do
    coroutine.resume(work[1])
    if coroutine.status(work[1]) == "dead" then
      table.remove(work, 1)
    end
  end
  if not work[1] then
    return on_done()
  end
  vim.defer_fn(function()
    run(on_done)
  end, 1)
end

---Has none at first: they are worked out between keys.
---@param buf integer
---@param hunk copilot_ask.PlacedHunk
---@param on_done function
---@return copilot_ask.Marks marks by the index of each line, from 0
function M.of(buf, hunk, on_done)
  local added = vim.list_slice(hunk.lines, 1, MAX_LINES)
  local filetype = vim.bo[buf].filetype
  local key = filetype .. "\n" .. table.concat(added, "\n")
  if known[key] == nil and added[1] and filetype ~= "" then
    known[key] = false
    local lines = api.nvim_buf_get_lines(buf, math.max(0, hunk.first - CONTEXT_LINES), hunk.first, false)
    local name = vim.bo[buf].syntax ~= "" and vim.bo[buf].syntax or filetype
    table.insert(
      work,
      coroutine.create(function()
        local first = #lines
        local language = syntax.language(filetype, languages)
        vim.list_extend(lines, added)
        known[key] = language and syntax.marks(lines, -first, language, 0, #added - 1)
          or by_syntax_file(lines, first, name)
      end)
    )
    if #work == 1 then
      vim.schedule(function()
        run(on_done)
      end)
    end
  end
  return known[key] or {}
end

function M.forget()
  known = {}
end

return M
