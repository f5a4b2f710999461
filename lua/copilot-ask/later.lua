-- Callbacks that run later, unless Neovim is ending by then. When its terminal closes, Neovim drops all
-- buffers and still runs what is due. An error there would leave it at a "-- More --" prompt for ever.
local M = {}

---@param callback function
---@return function
local function unless_exiting(callback)
  return function(...)
    if vim.v.exiting == vim.NIL then
      callback(...)
    end
  end
end

---@param callback function
function M.schedule(callback)
  vim.schedule(unless_exiting(callback))
end

---@param callback function
---@return function scheduler which passes its arguments on
function M.wrap(callback)
  return vim.schedule_wrap(unless_exiting(callback))
end

---@param callback function
---@param ms integer
---@return uv.uv_timer_t
function M.defer(callback, ms)
  -- The loop's clock stands still while Lua runs, so after a long hold a short timer would be due at once.
  vim.uv.update_time()
  return vim.defer_fn(unless_exiting(callback), ms)
end

return M
