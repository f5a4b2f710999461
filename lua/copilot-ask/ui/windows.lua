-- Where a chat is shown: a transcript window with a prompt window under it, in each tab page.
local config = require("copilot-ask.config")
local later = require("copilot-ask.later")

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
  winfixbuf = false,
  foldmethod = "manual",
  foldenable = true,
  foldminlines = 1,
  foldtext = "'▸ ' . getline(v:foldstart) . ' …'",
  fillchars = "eob: ,fold: ",
  winhighlight = "Normal:Normal,WinBarNC:WinBar,Folded:CopilotAskReasoning",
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
end

---@param size number a share of the screen up to 1, else cells
---@param screen integer
---@param least integer that a share comes to, if the screen has room
---@return integer
local function cells(size, screen, least)
  return math.max(1, math.min(screen - 2, math.floor(size <= 1 and math.max(size * screen, least) or size)))
end

---@param prompt_height integer
---@return vim.api.keyset.win_config transcript
---@return vim.api.keyset.win_config prompt
local function float_places(prompt_height)
  local border = config.get().window.border
  local edges = border == "none" and 0 or 2
  local width = cells(0.8, vim.o.columns, 72)
  local height = math.max(2, cells(0.85, vim.o.lines, 22) - prompt_height - 2 * edges)
  local place = { relative = "editor", border = border, width = width, col = (vim.o.columns - width - edges) / 2 }
  local row = math.max(0, math.floor((vim.o.lines - height - prompt_height - 2 * edges - 1) / 2))
  return vim.tbl_extend("force", place, { row = row, height = height }),
    vim.tbl_extend("force", place, { row = row + height + edges, height = prompt_height })
end

---@param prompt_height integer
local function place_floats(prompt_height)
  local above = M.find("chat")
  local below = M.find("prompt")
  if above and below then
    local transcript, prompt = float_places(prompt_height)
    api.nvim_win_set_config(above, transcript)
    api.nvim_win_set_config(below, prompt)
  end
end

---Makes the prompt window as tall as its text. A size that the user gave it holds until the text needs another.
function M.fit_prompt()
  local window = M.find("prompt")
  if not window then
    return
  end
  local least = config.get().window.prompt_height
  local most = math.max(least, math.floor(vim.o.lines / 3))
  local last_row = math.min(vim.fn.line("$", window), most) - 1
  local height = math.max(least, math.min(most, api.nvim_win_text_height(window, { end_row = last_row }).all))
  if height ~= (vim.w[window].copilot_ask_height or least) then
    vim.w[window].copilot_ask_height = height
    if M.is_float(window) then
      place_floats(height + 1)
    else
      api.nvim_win_set_height(window, height + 1)
    end
    api.nvim_win_call(window, function()
      vim.fn.winrestview({ topline = height < most and 1 or nil, skipcol = 0 })
    end)
  end
end

---@return integer
local function side_width()
  return cells(config.get().window.width, vim.o.columns, math.min(40, vim.o.columns / 2))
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
  local place = layout == "bottom"
      and { win = -1, split = "below", height = cells(size.height, vim.o.lines, 0) + size.prompt_height }
    or { win = -1, split = layout == "left" and "left" or "right", width = side_width() }
  local window = api.nvim_open_win(buf, false, place)
  vim.wo[window].winfixwidth = layout ~= "bottom"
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
        and not vim.wo[window].diff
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

---Shows a file where it disturbs nothing, and goes to this row of it.
---@param buf integer
---@param row integer
function M.go_to(buf, row)
  M.hide_floats()
  vim.cmd.stopinsert()
  local window = vim.fn.bufwinid(buf) ~= -1 and vim.fn.bufwinid(buf) or M.file_window()
  if not window then
    window = api.nvim_open_win(buf, false, { split = "left", win = -1 })
    for _, name in ipairs({ "diff", "scrollbind", "cursorbind", "winfixbuf" }) do
      vim.wo[window][name] = false
    end
  end
  api.nvim_set_current_win(window)
  vim.cmd("normal! m'")
  -- Neovim calls it an error if the file is gone, as it is when an undo offers to bring it back.
  local is_gone = not vim.uv.fs_stat(api.nvim_buf_get_name(buf))
  vim.cmd.buffer({ count = buf, mods = { hide = true, emsg_silent = is_gone } })
  api.nvim_win_set_cursor(0, { math.min(row + 1, api.nvim_buf_line_count(buf)), 0 })
  vim.cmd("normal! zvzz")
end

---Neovim's own window motions lead out of a float.
---@param buf integer
function M.map_motions(buf)
  for direction, role in pairs({ j = "prompt", k = "chat" }) do
    for _, key in ipairs({ direction, ("<C-%s>"):format(direction), direction == "j" and "<Down>" or "<Up>" }) do
      vim.keymap.set("n", "<C-w>" .. key, function()
        if M.is_float(0) then
          return vim.fn.win_gotoid(M.find(role) or 0)
        end
        vim.cmd.wincmd({ direction, count = vim.v.count1 })
      end, { buffer = buf, desc = direction == "j" and "Go to the window below" or "Go to the window above" })
    end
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
      later.schedule(function()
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
    local prompt = M.find("prompt")
    if prompt and M.is_float(prompt) then
      place_floats(api.nvim_win_get_height(prompt))
    elseif prompt and vim.wo[M.find("chat") or prompt].winfixwidth then
      api.nvim_win_set_width(prompt, side_width())
    end
  end,
})

-- A chat alone keeps no tab page open, nor Neovim.
api.nvim_create_autocmd("QuitPre", {
  group = group,
  nested = true,
  callback = function()
    local others = vim.tbl_filter(function(window)
      return not (M.role(api.nvim_win_get_buf(window)) or M.is_float(window))
    end, api.nvim_tabpage_list_wins(0))
    local window = api.nvim_get_current_win()
    if #others == 1 and others[1] == window and M.find("chat") then
      local _, id = M.role(api.nvim_win_get_buf(assert(M.find("chat"))))
      M.hide()
      -- Neovim may refuse to quit.
      later.schedule(function()
        local chat = require("copilot-ask.chat.chats").all[id]
        if chat and window == api.nvim_get_current_win() then
          require("copilot-ask.ui.buffers").show(chat)
        end
      end)
    end
  end,
})

return M
