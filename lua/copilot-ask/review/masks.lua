-- Puts a selection's secret values back into code that the model wrote with their masks.
local M = {}

local MASK = "%f[*]%*%*%*%*%*%*%f[^*]"

---@param selection copilot_ask.Selection
---@return table<string, string|false> lines the real line for each masked one, or false if there are several
---@return string[] values
local function hidden(selection)
  local lines, values, real = {}, {}, vim.split(selection.text, "\n")
  for row, masked in ipairs(vim.split(selection.masked, "\n")) do
    local seen, line = vim.trim(masked), vim.trim(real[row] or "")
    local first, last = seen:find(MASK)
    if first then
      lines[seen] = (lines[seen] == nil or lines[seen] == line) and line
      values[line:sub(first, last - #seen - 1)] = true
    end
  end
  return lines, vim.tbl_keys(values)
end

---@param code string
---@param selection copilot_ask.Selection
---@return string? code nil if a mask could stand for several values
function M.restore(code, selection)
  if not selection.masked then
    return code
  end
  local lines, values = hidden(selection)
  local rows = vim.split(code, "\n")
  for row, line in ipairs(rows) do
    local real = lines[vim.trim(line)]
    if real then
      rows[row] = line:match("^%s*") .. real
    elseif line:find(MASK) and #values == 1 then
      rows[row] = line:gsub(MASK, (values[1]:gsub("%%", "%%%%")))
    elseif line:find(MASK) then
      return nil
    end
  end
  return table.concat(rows, "\n")
end

return M
