-- Colours from Neovim's syntax files, for a language with no Tree-sitter parser. They are read between keys.
local later = require("copilot-ask.later")

local api = vim.api
local M = {}

local SLICE_NS = 4e6
local MAX_COLUMN = 400
local ALIASES = { bash = "sh", shell = "sh", console = "sh", golang = "go", ["c++"] = "cpp", ["c#"] = "cs" }

---@type table<string, string|false> the syntax for each label
local names = { [""] = false, text = false }
---@type table<string, integer> a scratch buffer for each syntax, since loading one is slow
local buffers = {}
---@type thread[]
local work = {}
local deadline = 0

---@param label string a file type, or what follows a fence
---@return string|false
function M.name(label)
  if names[label] == nil then
    local guesses = { ALIASES[label] or label, (vim.filetype.match({ filename = "file." .. label })) }
    names[label] = vim.iter(guesses):find(function(name)
      return name:find("^[%w_]+$") ~= nil and api.nvim_get_runtime_file(("syntax/%s.vim"):format(name), false)[1] ~= nil
    end) or false
  end
  return names[label]
end

---@param name string
---@return integer
local function buffer_for(name)
  if not (buffers[name] and api.nvim_buf_is_loaded(buffers[name])) then
    buffers[name] = api.nvim_create_buf(false, true)
    vim.bo[buffers[name]].undolevels = -1
    api.nvim_buf_call(buffers[name], function()
      vim.b.is_bash = 1
      vim.bo.syntax = name
    end)
  end
  return buffers[name]
end

---Asks only where a word or a sign starts, since each question is slow.
---@param line string
---@param number integer of that line in the current buffer
---@return any[] marks
local function read_line(line, number)
  local marks = {}
  local column = line:find("%S")
  while column and column <= MAX_COLUMN do
    local _, last = line:find("^[%w_\128-\255]*", column)
    last = math.max(column, last or column)
    local id = vim.fn.synID(number, column, 1)
    if id == marks[#marks] then
      marks[#marks - 1] = last
    else
      vim.list_extend(marks, { column - 1, last, id })
    end
    column = line:find("%S", last + 1)
  end
  return vim.iter(marks):enumerate():fold({}, function(kept, index)
    return index % 3 == 0 and marks[index] ~= 0 and vim.list_extend(kept, marks, index - 2, index) or kept
  end)
end

local function run()
  deadline = vim.uv.hrtime() + SLICE_NS
  while work[1] and vim.uv.hrtime() < deadline do
    coroutine.resume(work[1])
    if coroutine.status(work[1]) == "dead" then
      table.remove(work, 1)
    end
  end
  if work[1] then
    later.defer(run, 1)
  end
end

---@param lines string[]
---@param first integer the row of the first of them
---@param name string
---@param top integer the first row to read; those above only give the context
---@param callback fun(marks: copilot_ask.Marks)
function M.marks(lines, first, name, top, callback)
  local function read()
    local buf = buffer_for(name)
    local marks = {}
    api.nvim_buf_set_lines(buf, 0, -1, true, lines)
    local row = top
    while row < first + #lines do
      if vim.uv.hrtime() > deadline then
        coroutine.yield()
      end
      api.nvim_buf_call(buf, function()
        repeat
          marks[row] = read_line(lines[row - first + 1], row - first + 1)
          row = row + 1
        until row == first + #lines or vim.uv.hrtime() > deadline
      end)
    end
    callback(marks)
  end
  table.insert(work, coroutine.create(read))
  if #work == 1 then
    later.schedule(run)
  end
end

return M
