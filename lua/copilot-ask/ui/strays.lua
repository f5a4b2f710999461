-- `:cnext` and `:edit` use whichever window is current. A file that lands in a chat's window is
-- moved out of it, and a transcript that lands in a file's window is moved to the chat's.
local later = require("copilot-ask.later")
local windows = require("copilot-ask.ui.windows")

local api = vim.api

---@param window integer
---@param own integer the chat's buffer that belongs there
local function move_file_out(window, own)
  local home = windows.file_window()
  if home and api.nvim_buf_is_valid(own) then
    local cursor = api.nvim_win_get_cursor(window)
    api.nvim_win_set_buf(home, api.nvim_win_get_buf(window))
    api.nvim_win_set_buf(window, own)
    api.nvim_set_current_win(home)
    api.nvim_win_set_cursor(home, cursor)
    windows.hide_floats()
  end
end

---@param window integer
---@param previous integer the buffer that it showed before
local function move_transcript_out(window, previous)
  local role, id = windows.role(0)
  local chat = require("copilot-ask.chat.chats").all[id]
  if role == "chat" and chat and api.nvim_buf_is_valid(previous) and not windows.role(previous) then
    local cursor = api.nvim_win_get_cursor(window)
    api.nvim_win_set_buf(window, previous)
    require("copilot-ask.ui.buffers").show(chat)
    vim.fn.win_gotoid(windows.find("chat") or window)
    api.nvim_win_set_cursor(0, cursor)
  end
end

api.nvim_create_autocmd("BufWinEnter", {
  group = api.nvim_create_augroup("copilot-ask.strays", {}),
  callback = function(event)
    local window = api.nvim_get_current_win()
    local previous = vim.fn.bufnr("#")
    if not (vim.w.copilot_ask_buffer or windows.role(event.buf)) then
      return
    end
    -- Scheduled, so that the jump has placed its cursor.
    later.schedule(function()
      if window ~= api.nvim_get_current_win() then
        return
      elseif not vim.w.copilot_ask_buffer then
        move_transcript_out(window, previous)
      elseif not windows.role(0) then
        move_file_out(window, vim.w.copilot_ask_buffer)
      end
    end)
  end,
})
