-- A read-only float for text that the user asked to see.
local later = require("copilot-ask.later")

local api = vim.api
local M = {}

---@param title string
---@param lines string[]
function M.open(title, lines)
  local buf = api.nvim_create_buf(false, true)
  local width = #title + 4
  lines = vim.split(table.concat(lines, "\n"), "\n", { plain = true })
  api.nvim_buf_set_lines(buf, 0, -1, true, lines)
  vim.bo[buf].bufhidden = "wipe"
  vim.bo[buf].modifiable = false
  vim.bo[buf].modeline = false
  for _, line in ipairs(lines) do
    width = math.max(width, #line)
  end
  width = math.max(1, math.min(width, 100, vim.o.columns - 4))
  local height = math.max(1, math.min(#lines, vim.o.lines - 5))
  vim.cmd.stopinsert()
  local window = api.nvim_open_win(buf, true, {
    relative = "editor",
    row = (vim.o.lines - height - 3) / 2,
    col = (vim.o.columns - width - 2) / 2,
    width = width,
    height = height,
    style = "minimal",
    border = "rounded",
    title = " " .. title .. " ",
    footer = " q closes ",
    footer_pos = "right",
    zindex = 60,
  })
  vim.wo[window][0].winbar = ""
  vim.wo[window][0].foldenable = false
  vim.wo[window][0].wrap = true
  vim.wo[window][0].linebreak = true
  vim.wo[window][0].breakindent = true
  local wrapped = api.nvim_win_text_height(window, { end_row = math.min(#lines, height) - 1 }).all
  api.nvim_win_set_height(window, math.max(height, math.min(wrapped, vim.o.lines - 5)))
  for _, key in ipairs({ "q", "<Esc>" }) do
    vim.keymap.set("n", key, "<Cmd>close<CR>", { buffer = buf, nowait = true })
  end
  api.nvim_create_autocmd("WinLeave", {
    buffer = buf,
    once = true,
    callback = later.wrap(function()
      pcall(api.nvim_win_close, window, true)
    end),
  })
end

return M
