-- The work that the backend gives the editor. It runs in order, and keys get their turn within each frame.
local later = require("copilot-ask.later")

local M = {}

local BUDGET_NS = 5e6
local LOCKED_MS = 20

---@type function[]
local queue = {}
local is_busy = false

---Neovim also delivers notifications while it forbids changes to text.
---@return boolean
local function is_locked()
  -- Buffer -1 does not exist, so this fails either way, and the lock is checked first.
  local _, failure = pcall(vim.api.nvim_buf_set_lines, -1, 0, 0, false, {})
  return not tostring(failure):find("Invalid buffer")
end

local function drain()
  is_busy = true
  local deadline = vim.v.exiting == vim.NIL and vim.uv.hrtime() + BUDGET_NS or math.huge
  while queue[1] do
    local pause = is_locked() and LOCKED_MS or vim.uv.hrtime() > deadline and 1
    if pause then
      later.defer(drain, pause)
      return
    end
    local ok, failure = pcall(table.remove(queue, 1))
    if not ok then
      require("copilot-ask.ui.notify")("error", tostring(failure))
    end
  end
  is_busy = false
end

---@param place integer
---@param task function
local function insert(place, task)
  table.insert(queue, place, task)
  if not is_busy then
    drain()
  end
end

---Runs it after the others, once the editor allows that.
---@param task function
function M.add(task)
  insert(#queue + 1, task)
end

---Splits the rest of the current task into steps, which come before any other task.
---@generic T
---@param items T[]
---@param step fun(item: T, index: integer)
---@param done? function
function M.each(items, step, done)
  local index = 0
  local function take_step()
    index = index + 1
    if index <= #items then
      table.insert(queue, 1, take_step)
      step(items[index], index)
    elseif done then
      done()
    end
  end
  insert(1, take_step)
end

-- A review that is half written must be finished.
vim.api.nvim_create_autocmd("VimLeavePre", {
  group = vim.api.nvim_create_augroup("copilot-ask.tasks", {}),
  callback = drain,
})

return M
