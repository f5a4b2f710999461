-- The buffer in which the user changes a proposal before accepting it.
local files = require("copilot-ask.host.files")

local api = vim.api
local M = {}

---@param file copilot_ask.ReviewFile
---@param on_change fun(text: string)
function M.open(file, on_change)
  if file.draft then
    pcall(api.nvim_buf_delete, file.draft, { force = true })
  end
  local kept = {}
  for index, hunk in ipairs(file.hunks) do
    local is_kept = file.accepted[index] ~= false and not hunk.is_conflict and hunk.operation ~= "rename"
    kept[#kept + 1] = is_kept and hunk or nil
  end
  local draft = api.nvim_create_buf(false, true)
  local cursor = vim.fn.line(".")
  file.draft = draft
  api.nvim_buf_set_name(draft, ("copilot-ask://proposal/%d/%s"):format(draft, vim.fs.basename(file.path)))
  if files.text(file.buf) ~= "" then
    api.nvim_buf_set_lines(draft, 0, -1, true, files.lines(file.buf))
  end
  files.set_lines(draft, kept)
  vim.bo[draft].buftype = "acwrite"
  vim.bo[draft].modified = false
  vim.bo[draft].filetype = vim.bo[file.buf].filetype
  api.nvim_open_win(draft, true, { split = "below" })
  api.nvim_win_set_cursor(0, { math.min(cursor, api.nvim_buf_line_count(draft)), 0 })
  api.nvim_create_autocmd({ "TextChanged", "TextChangedI", "BufWriteCmd" }, {
    buffer = draft,
    callback = function()
      if vim.bo[draft].modified then
        vim.bo[draft].modified = false
        on_change(files.text(draft))
      end
    end,
  })
  local has_conflict = vim.iter(file.hunks):any(function(hunk)
    return hunk.is_conflict
  end)
  local left_out = has_conflict and " Hunks in conflict are left out." or ""
  require("copilot-ask.ui.notify")("info", "Change the proposal here. :q goes back to the review." .. left_out)
end

return M
