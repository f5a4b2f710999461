-- Notes what the editor saves, so that it is not taken for the work of a command that ran meanwhile.
local disk = require("copilot-ask.host.disk")

local M = {}

---@type table<string, string> each file's stamp just after it was saved
local stamps = {}

---@return string[] paths that nothing else has written since
function M.unchanged()
  for path, saved in pairs(stamps) do
    stamps[path] = disk.stamp(path) == saved and saved or nil
  end
  return vim.tbl_keys(stamps)
end

vim.api.nvim_create_autocmd("BufWritePost", {
  group = vim.api.nvim_create_augroup("copilot-ask.saves", {}),
  callback = function(event)
    stamps[event.match] = disk.stamp(event.match)
  end,
})

return M
