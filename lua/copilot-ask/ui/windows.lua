-- Where a chat is shown: a transcript window with a prompt window under it, in each tab page.
local config = require("copilot-ask.config")
local status = require("copilot-ask.chat.status")

local api = vim.api
local M = {}

---@class copilot_ask.Placement
---@field layout? string

local OPTIONS = {
  wrap = true,
  linebreak = true,
  breakindent = true,
  smoothscroll = true,
  number = false,
  relativenumber = false,
  cursorline = false,
  cursorcolumn = false,
  list = false,
  spell = false,
  diff = false,
  scrollbind = false,
  cursorbind = false,
  scrolloff = 0,
  colorcolumn = "",
  signcolumn = "no",
  statuscolumn = "",
  foldcolumn = "0",
  foldmethod = "manual",
  foldenable = true,
  foldminlines = 1,
  foldtext = "'▸ ' . getline(v:foldstart) . ' …'",
  fillchars = "eob: ,fold: ",
  winhighlight = "Normal:Normal,Folded:CopilotAskReasoning",
}

---@param buf integer
---@return string? role "chat" or "prompt", if the buffer is ours
---@return integer? chat
function M.role(buf)
  local role, id = api.nvim_buf_get_name(buf):match("^copilot%-ask://(%l+)/(%d+)$")
  if role == "chat" or role == "prompt" then
    return role, tonumber(id)
  end
end

---@param role string
---@param tab? integer
---@return integer?
function M.find(role, tab)
  return vim.iter(api.nvim_tabpage_list_wins(tab or 0)):find(function(window)
    return M.role(api.nvim_win_get_buf(window)) == role
  end)
end

---Local to the buffer in that window, so that a file opened there later looks as usual.
---@param window integer
function M.set_options(window)
  for name, value in pairs(OPTIONS) do
    api.nvim_set_option_value(name, value, { win = window, scope = "local" })
  end
  -- The winbar has the status, and a user's statusline would be evaluated for every frame.
  if vim.o.laststatus ~= 3 and not M.is_float(window) then
    api.nvim_set_option_value("statusline", "%f", { win = window, scope = "local" })
  end
end

---@param buf integer?
---@param winbar string
function M.set_winbar(buf, winbar)
  for _, window in ipairs(buf and vim.fn.win_findbuf(buf) or {}) do
    -- A window of one line has no room for it.
    if vim.wo[window].winbar ~= winbar and api.nvim_win_get_height(window) > 1 then
      api.nvim_set_option_value("winbar", winbar, { win = window, scope = "local" })
    end
  end
end

---@param chat copilot_ask.Chat
---@param shown copilot_ask.ShownStatus
function M.set_title(chat, shown)
  M.set_winbar(chat.view and chat.view.buf, status.describe(shown, true))
end

---@param size number a share of the screen up to 1, else cells
---@param screen integer
---@return integer
local function cells(size, screen)
  return math.max(1, math.min(screen - 2, math.floor(size <= 1 and size * screen or size)))
end

---@param prompt_height integer
---@return vim.api.keyset.win_config transcript
---@return vim.api.keyset.win_config prompt
local function float_places(prompt_height)
  local width = cells(0.8, vim.o.columns)
  local height = math.max(2, cells(0.85, vim.o.lines) - prompt_height - 4)
  local place = { relative = "editor", border = "rounded", width = width, col = (vim.o.columns - width - 2) / 2 }
  local row = math.max(0, math.floor((vim.o.lines - height - prompt_height - 5) / 2))
  return vim.tbl_extend("force", place, { row = row, height = height }),
    vim.tbl_extend("force", place, { row = row + height + 2, height = prompt_height })
end

---@param buf integer
---@param layout string
---@return integer window
local function open_transcript(buf, layout)
  local size = config.get().window
  if layout == "tab" then
    vim.cmd("tab sbuffer " .. buf)
    return api.nvim_get_current_win()
  elseif layout == "float" then
    return api.nvim_open_win(buf, false, (float_places(size.prompt_height + 1)))
  end
  local place = layout == "side" and { win = -1, split = "right", width = cells(size.width, vim.o.columns) }
    or { win = -1, split = "below", height = cells(size.height, vim.o.lines) + size.prompt_height }
  local window = api.nvim_open_win(buf, false, place)
  vim.wo[window].winfixwidth = layout == "side"
  vim.wo[window].winfixheight = layout == "bottom"
  return window
end

---@param window integer
---@return boolean
function M.is_float(window)
  return api.nvim_win_get_config(window).relative ~= ""
end

---@param buf integer
---@param above integer
---@return integer window
local function open_prompt(buf, above)
  local height = config.get().window.prompt_height + 1 -- with its winbar
  if M.is_float(above) then
    return api.nvim_open_win(buf, false, select(2, float_places(height)))
  end
  local window = api.nvim_open_win(buf, false, { win = above, split = "below", height = height })
  vim.wo[window].winfixheight = true
  return window
end

---Shows the buffers in this tab page's chat windows. Only a new tab page or a float takes focus.
---@param transcript integer
---@param prompt integer
---@param placement copilot_ask.Placement
---@return integer prompt_window
function M.show(transcript, prompt, placement)
  if placement.layout then
    M.hide()
  end
  local layout = placement.layout or config.get().window.layout
  if layout == "tab" and not M.find("chat") then
    vim.fn.win_gotoid(vim.fn.win_findbuf(transcript)[1] or 0)
  end
  local is_new = not M.find("chat")
  local fits, above, below = pcall(function()
    local top = M.find("chat") or open_transcript(transcript, layout)
    return top, M.find("prompt") or open_prompt(prompt, top)
  end)
  if not fits then
    -- A float needs no room.
    assert(tostring(above):find("E36"), above)
    return M.show(transcript, prompt, { layout = "float" })
  end
  for window, buf in pairs({ [above] = transcript, [below] = prompt }) do
    vim.w[window].copilot_ask_buffer = buf
    if api.nvim_win_get_buf(window) ~= buf then
      api.nvim_win_set_buf(window, buf)
    end
  end
  if is_new and (layout == "tab" or layout == "float") then
    api.nvim_set_current_win(below)
  end
  return below
end

---@param window integer
local function close(window)
  if window == api.nvim_get_current_win() then
    vim.cmd.stopinsert()
  end
  vim.w[window].copilot_ask_buffer = nil
  -- The last window can't be closed.
  if not pcall(api.nvim_win_close, window, true) then
    api.nvim_win_set_buf(window, api.nvim_create_buf(true, false))
  end
end

---@param tab? integer
function M.hide(tab)
  for _, window in ipairs(api.nvim_tabpage_list_wins(tab or 0)) do
    if api.nvim_win_is_valid(window) and M.role(api.nvim_win_get_buf(window)) then
      close(window)
    end
  end
end

---The window of this tab page where a file should open.
---@return integer?
function M.file_window()
  return vim
    .iter({ api.nvim_get_current_win(), vim.fn.win_getid(vim.fn.winnr("#")), unpack(api.nvim_tabpage_list_wins(0)) })
    :find(function(window)
      return not M.is_float(window)
        and not vim.w[window].copilot_ask_buffer
        and not vim.wo[window].winfixbuf
        and vim.bo[api.nvim_win_get_buf(window)].buftype == ""
    end)
end

---Floats would cover a window that opens now.
function M.hide_floats()
  local window = M.find("chat")
  if window and M.is_float(window) then
    M.hide()
  end
end

local group = api.nvim_create_augroup("copilot-ask.windows", {})

-- The two windows go together.
api.nvim_create_autocmd("WinClosed", {
  group = group,
  callback = function(event)
    local window = tonumber(event.match) or 0
    local tab = api.nvim_win_get_tabpage(window)
    if vim.w[window].copilot_ask_buffer then
      vim.schedule(function()
        if api.nvim_tabpage_is_valid(tab) and not (M.find("chat", tab) and M.find("prompt", tab)) then
          M.hide(tab)
        end
      end)
    end
  end,
})

api.nvim_create_autocmd("VimResized", {
  group = group,
  callback = function()
    local above = M.find("chat")
    local below = M.find("prompt")
    if above and below and M.is_float(above) then
      local transcript, prompt = float_places(api.nvim_win_get_height(below))
      api.nvim_win_set_config(above, transcript)
      api.nvim_win_set_config(below, prompt)
    end
  end,
})

return M
