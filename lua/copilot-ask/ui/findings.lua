-- The findings of `/review`, as diagnostics and in quickfix.
local capture = require("copilot-ask.host.capture")

local M = {}

local namespace = vim.api.nvim_create_namespace("copilot-ask.review-findings")
local MAX_DRIFT = 500
local TITLE = "Copilot: review"

---The line that the model saw, which may have moved while it answered.
---@param buf integer
---@param finding copilot_ask.Finding
---@return integer row
local function row_of(buf, finding)
  for distance = 0, vim.trim(finding.text) == "" and -1 or MAX_DRIFT do
    for _, row in ipairs({ finding.first - 1 + distance, finding.first - 1 - distance }) do
      local line = row >= 0 and vim.api.nvim_buf_get_lines(buf, row, row + 1, false)[1]
      if line and line:find(finding.text, 1, true) then
        return row
      end
    end
  end
  return finding.first - 1
end

---A new list goes on top of the user's own, which `:colder` brings back.
---@param items vim.quickfix.entry[]
local function list(items)
  local is_current = vim.fn.getqflist({ title = 0 }).title == TITLE
  if is_current or items[1] then
    vim.fn.setqflist(
      {},
      is_current and "r" or " ",
      { title = TITLE, items = items, nr = not is_current and "$" or nil }
    )
  end
end

---@param findings copilot_ask.Finding[]
function M.show(findings)
  local by_buffer = {}
  for _, finding in ipairs(findings) do
    local loaded = capture.loaded_buffer(finding.path)
    local buf = loaded or finding.path ~= "" and vim.fn.bufadd(finding.path)
    local row = loaded and row_of(loaded, finding) or finding.first - 1
    if buf then
      by_buffer[buf] = by_buffer[buf] or {}
      table.insert(by_buffer[buf], {
        lnum = row,
        end_lnum = row + finding.last - finding.first,
        col = 0,
        severity = vim.diagnostic.severity[finding.severity == "warning" and "WARN" or finding.severity:upper()],
        source = "Copilot review",
        message = finding.message,
      })
    end
  end
  vim.diagnostic.reset(namespace)
  for buf, diagnostics in pairs(by_buffer) do
    vim.diagnostic.set(namespace, buf, diagnostics)
  end
  list(vim.diagnostic.toqflist(vim.diagnostic.get(nil, { namespace = namespace })))
end

return M
