-- What a language server makes of an edit, for the model that made it.
local later = require("copilot-ask.later")
local lookups = require("copilot-ask.host.lookups")

local api = vim.api
local M = {}

local PATIENCE_MS = 1500
-- A server may first clear what it had.
local SETTLE_MS = 100
local MAX_ITEMS = 30

---@type table<integer, { before: table<string, integer>, is_fresh?: boolean }> by buffer
local watched = {}
---@type function?
local on_fresh

---@param diagnostic vim.Diagnostic
---@return string key that stays the same when its line moves
local function key(diagnostic)
  return ("%s %s"):format(diagnostic.source, diagnostic.message)
end

---To be called before the buffer changes.
---@param buf integer
---@return boolean has_server
function M.watch(buf)
  if not (package.loaded["vim.lsp"] and vim.lsp.get_clients({ bufnr = buf })[1]) then
    return false
  end
  local before = {}
  for _, it in ipairs(lookups.diagnostics(buf)) do
    before[key(it)] = (before[key(it)] or 0) + 1
  end
  watched[buf] = { before = before }
  return true
end

---A new write starts with none.
function M.forget()
  watched = {}
end

---Calls back with the errors and warnings that the watched buffers didn't have, once each has had news.
---@param found copilot_ask.Found
function M.collect(found)
  local own = watched
  local is_over = false
  local function finish()
    if is_over then
      return
    end
    is_over = true
    local items = {}
    for buf, it in vim.spairs(own) do
      for _, diagnostic in ipairs(api.nvim_buf_is_valid(buf) and lookups.diagnostics(buf) or {}) do
        local left = (it.before[key(diagnostic)] or 0) - 1
        it.before[key(diagnostic)] = left
        local is_new = left < 0 and diagnostic.severity <= vim.diagnostic.severity.WARN
        items[#items + 1] = is_new and #items < MAX_ITEMS and lookups.describe(diagnostic) or nil
      end
    end
    found(items)
  end
  function on_fresh()
    local is_ready = vim.iter(pairs(own)):all(function(_, it)
      return it.is_fresh
    end)
    if is_ready and not is_over then
      later.defer(finish, SETTLE_MS)
    end
  end
  later.defer(finish, PATIENCE_MS)
  on_fresh()
end

api.nvim_create_autocmd("DiagnosticChanged", {
  group = api.nvim_create_augroup("copilot-ask.new_diagnostics", {}),
  callback = function(event)
    if watched[event.buf] then
      watched[event.buf].is_fresh = true
      if on_fresh then
        on_fresh()
      end
    end
  end,
})

return M
