-- Completion of slash commands, on the command line and in the prompt window.
local commands = require("copilot-ask.commands")

local M = {}

---@param before string the prompt up to the cursor
---@return string word the part being completed
---@return { word: string, menu: string }[]
local function candidates(before)
  local word, items = before:match("^/%S*$"), {}
  for name, command in vim.spairs(word and commands.all or {}) do
    if vim.startswith("/" .. name, word) then
      table.insert(items, { word = "/" .. name, menu = command.description })
    end
  end
  return word or "", items
end

---@param line string
---@return string[]
function M.for_command_line(line)
  local _, items = candidates(line:match("Cop%a*!?%s+(.*)") or "")
  return vim.tbl_map(function(item)
    return item.word
  end, items)
end

---@param find_start 0|1
---@param base string
---@return integer|table
function M.omnifunc(find_start, base)
  local line, column = unpack(vim.api.nvim_win_get_cursor(0))
  local before = table.concat(vim.api.nvim_buf_get_text(0, 0, 0, line - 1, column, {}), "\n")
  if find_start == 0 then
    return (select(2, candidates(before .. base)))
  end
  local word, items = candidates(before)
  return items[1] and column - #word or -3
end

return M
