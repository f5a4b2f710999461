-- Opens the file that an answer names, at its line.
local backend = require("copilot-ask.backend")
local prompt = require("copilot-ask.chat.prompt")

local M = {}

---@param line string
---@param column integer from 1
---@return string text from the start of the path or link target at that column
---@return string? before
local function text_at(line, column)
  for from, target, to in line:gmatch("()%b[]%(<?([^)>]+)>?%)()") do
    if from <= column and column < to then
      return vim.uri_decode((target:gsub("^file://", "")))
    end
  end
  -- A path may stand in CJK text with no blank before it.
  local start = #line:sub(1, column):gsub("[%w_./~+@:#\\-]*$", "")
  return (line:sub(start + 1):gsub("^[`*(%[<\"'@]+", "")), line:sub(1, start)
end

---@param chat copilot_ask.Chat
---@param name string
---@return string? path
local function find(chat, name)
  local path = prompt.find_file(chat, name)
  if not path and name:find("%.%w+$") then
    local all
    require("copilot-ask.ui.paths").find({ pattern = name, wants_folders = false, limit = 50 }, function(found)
      all = found
    end)
    backend.settle(function()
      return all ~= nil
    end)
    local same = vim.iter(all or {}):find(function(it)
      return vim.endswith("/" .. it, "/" .. name)
    end)
    path = same and vim.fs.joinpath(chat.workspace, same)
  end
  return path and vim.fn.isdirectory(path) == 0 and path or nil
end

---@param chat copilot_ask.Chat
---@return boolean has_opened
function M.open(chat)
  local text, before = text_at(vim.api.nvim_get_current_line(), vim.fn.col("."))
  if text:find("^https?://") then
    require("copilot-ask.ui.notify")("info", vim.fn.strtrans(text:match("^%S+")))
    return true
  end
  local name, rest = text:match("^([^%s`*:#()%]>\"',;]*)(.*)")
  name = name:gsub("%.+$", "")
  local path = name ~= "" and find(chat, name)
  if path then
    local line = rest:match("^[:#(]L?(%d+)")
      or rest:match('^[`*",]* %(?[Ll]ines? (%d+)')
      or (before or ""):match("[Ll]ines? (%d+)[%d-]* [oi][fn] [`*]*$")
    local buf = vim.fn.bufadd(path)
    vim.bo[buf].buflisted = true
    require("copilot-ask.ui.windows").go_to(buf, math.max(0, math.min(tonumber(line) or 1, 2 ^ 30) - 1))
  end
  return path and true or false
end

return M
