-- The small floating window in which an inline edit is asked for.
local config = require("copilot-ask.config")
local later = require("copilot-ask.later")

local api = vim.api
local M = {}

local MAX_WIDTH = 72
local MAX_HEIGHT = 8

---What was typed and came to nothing. The next input starts with it.
M.unsent = ""

---@param buf integer
---@return string
local function text_of(buf)
  return vim.trim(table.concat(api.nvim_buf_get_lines(buf, 0, -1, true), "\n"))
end

---Above the line if there is room, so that it covers nothing of what it is about.
---@param line integer
---@return vim.api.keyset.win_config
local function place_at(line)
  local info = vim.fn.getwininfo(api.nvim_get_current_win())[1]
  line = math.max(line, vim.fn.line("w0"))
  local is_above = vim.fn.screenpos(0, line, 1).row - info.winrow >= 4
  return {
    relative = "win",
    bufpos = { line - 1, 0 },
    anchor = is_above and "SW" or "NW",
    row = is_above and 0 or 1,
    col = 0,
    width = math.max(10, math.min(MAX_WIDTH, info.width - info.textoff - 2)),
  }
end

---@param title string
---@param line integer of the current window
---@param on_done fun(text?: string) with no text if it was closed instead
function M.open(title, line, on_done)
  local keys = config.get().keys
  local origin = api.nvim_get_current_win()
  local buf = api.nvim_create_buf(false, true)
  api.nvim_buf_set_lines(buf, 0, -1, true, vim.split(M.unsent, "\n"))
  vim.bo[buf].bufhidden = "wipe"
  local hint = require("copilot-ask.ui.keys").hint({ keys.send_anywhere or keys.send, "sends", keys.stop, "closes" })
  local window = api.nvim_open_win(
    buf,
    true,
    vim.tbl_extend("error", place_at(line), {
      height = 1,
      style = "minimal",
      border = config.get().window.border == "none" and "solid" or config.get().window.border,
      title = (" %s "):format(title),
      footer = { { (" %s "):format(hint), "CopilotAskMuted" } },
      footer_pos = "right",
    })
  )
  vim.wo[window][0].winbar = ""
  vim.wo[window][0].wrap = true
  require("copilot-ask.chat.prompt").set_type(buf)

  local is_over = false
  ---@param sends boolean
  local function finish(sends)
    local text = not is_over and api.nvim_buf_is_loaded(buf) and text_of(buf)
    if not text or sends and text == "" then
      return
    end
    is_over = true
    M.unsent = sends and "" or text
    if api.nvim_get_current_win() == window then
      -- Leaving Insert mode in the file would move its cursor.
      local cursor = api.nvim_win_is_valid(origin) and vim.fn.mode() == "i" and api.nvim_win_get_cursor(origin)
      vim.cmd.stopinsert()
      api.nvim_create_autocmd("InsertLeave", {
        once = true,
        callback = function()
          return cursor and pcall(api.nvim_win_set_cursor, origin, cursor)
        end,
      })
    end
    pcall(api.nvim_win_close, window, true)
    on_done(sends and text or nil)
  end
  local all = config.get().all_keys
  for _, it in ipairs({
    { all.send_anywhere, { "n", "i" }, true },
    { all.send, "n", true },
    { all.stop, { "n", "i" }, false },
    { { "<Esc>", unpack(all.hide) }, "n", false },
  }) do
    for _, key in ipairs(it[1]) do
      vim.keymap.set(it[2], key, function()
        finish(it[3])
      end, { buffer = buf, nowait = true })
    end
  end
  local function fit()
    api.nvim_win_set_height(window, math.min(MAX_HEIGHT, api.nvim_win_text_height(window, {}).all))
    vim.fn.winrestview({ topline = api.nvim_win_get_height(window) < MAX_HEIGHT and 1 or nil, skipcol = 0 })
  end
  api.nvim_create_autocmd({ "TextChanged", "TextChangedI" }, { buffer = buf, callback = fit })
  api.nvim_create_autocmd("WinLeave", {
    buffer = buf,
    callback = function()
      local text = not is_over and text_of(buf)
      is_over = true
      M.unsent = text or M.unsent
      later.schedule(function()
        pcall(api.nvim_win_close, window, true)
        if text then
          on_done(nil)
        end
      end)
    end,
  })
  api.nvim_win_set_cursor(window, { api.nvim_buf_line_count(buf), 0 })
  fit()
  vim.cmd("startinsert!")
end

return M
