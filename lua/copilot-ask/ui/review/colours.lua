-- Syntax colours for the lines that a hunk adds, which are in no buffer yet.
local later = require("copilot-ask.later")
local syntax = require("copilot-ask.ui.syntax")
local syntax_files = require("copilot-ask.ui.syntax_files")

local M = {}

local MAX_LINES = 300
-- The lines above a hunk show whether it starts inside a string or a comment.
local CONTEXT_LINES = 30

---@type table<string, copilot_ask.Marks|false> by file type and text; false while they are worked out
local known = {}
---@type table<string, string|false>
local languages = {}
local waiting = 0

---Has none at first: they are worked out between keys.
---@param buf integer
---@param hunk copilot_ask.PlacedHunk
---@param on_done function called once no hunk waits for its colours
---@return copilot_ask.Marks? marks by the index of each line, from 0
function M.of(buf, hunk, on_done)
  local added = vim.list_slice(hunk.lines, 1, MAX_LINES)
  local filetype = vim.bo[buf].filetype
  local key = filetype .. "\n" .. table.concat(added, "\n")
  if known[key] ~= nil or not added[1] then
    return known[key] or nil
  end
  known[key] = false
  local lines = vim.api.nvim_buf_get_lines(buf, math.max(0, hunk.first - CONTEXT_LINES), hunk.first, false)
  local first = -#lines
  vim.list_extend(lines, added)
  ---@param marks copilot_ask.Marks
  local function take(marks)
    known[key] = marks
    waiting = waiting - 1
    if waiting == 0 then
      later.schedule(on_done)
    end
  end
  waiting = waiting + 1
  -- One at a time, so that keys get their turn.
  later.defer(function()
    local language = filetype ~= "" and syntax.language(filetype, languages)
    local name = not language and syntax_files.name(filetype)
    if name then
      return syntax_files.marks(lines, first, name, 0, take)
    end
    take(language and syntax.marks(lines, first, language, 0, #added - 1) or {})
  end, 2 * (waiting - 1))
  return nil
end

function M.forget()
  known = {}
end

return M
