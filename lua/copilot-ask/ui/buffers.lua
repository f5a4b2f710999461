-- The life of a chat's two buffers. Either can be wiped or re-read at any time, and comes back whole.
local backend = require("copilot-ask.backend")
local chats = require("copilot-ask.chat.chats")
local keys = require("copilot-ask.ui.keys")
local later = require("copilot-ask.later")
local prompt = require("copilot-ask.chat.prompt")
local transcript = require("copilot-ask.ui.transcript")
local windows = require("copilot-ask.ui.windows")

require("copilot-ask.ui.strays")

local M = {}

---@param buf integer
---@return copilot_ask.Chat?
---@return string? role
local function owner(buf)
  local role, id = windows.role(buf)
  return chats.all[id], role
end

---@param buf integer
local function attach(buf)
  local chat, role = owner(buf)
  if not chat then
    return
  end
  vim.b[buf].copilot_ask_is_live = true
  local options = vim.bo[buf]
  options.buftype = "nofile"
  options.bufhidden = "hide"
  options.buflisted = false
  options.swapfile = false
  options.undofile = false
  options.modeline = false
  if role == "chat" then
    transcript.attach(chat, buf)
    backend.notify("redraw", chat.id)
  else
    prompt.attach(chat, buf)
  end
  keys.attach(chat, buf, role)
  windows.map_motions(buf)
end

---@param chat copilot_ask.Chat
---@param role "chat"|"prompt"
---@return integer
function M.load(chat, role)
  local buf = vim.fn.bufadd(("copilot-ask://%s/%d"):format(role, chat.id))
  vim.fn.bufload(buf)
  -- A restored session may have left an empty buffer of this name.
  if buf ~= chat.prompt and buf ~= (chat.view and chat.view.buf) then
    attach(buf)
  end
  return buf
end

---Nothing leads back to such a chat, and it would keep its session, or a whole process, until quitting.
---@param chat copilot_ask.Chat
---@return boolean
local function is_abandoned(chat)
  local is_shown = chat == chats.current or chat.view and vim.fn.win_findbuf(chat.view.buf)[1]
  return not (is_shown or chat.inline or chat.pending[1] or next(chat.requests)) and chats.is_empty(chat)
end

---@param chat copilot_ask.Chat
---@param placement? copilot_ask.Placement
---@return integer prompt_window
function M.show(chat, placement)
  local selections = chat.selections
  local window = windows.show(M.load(chat, "chat"), M.load(chat, "prompt"), placement or {})
  -- A change of layout hides it first.
  chat.selections = selections
  chats.select(chat)
  prompt.refresh_title(chat)
  transcript.fit(chat)
  windows.fit_prompt()
  require("copilot-ask.ui.lualine")()
  vim.iter(chats.list()):filter(is_abandoned):each(M.discard)
  return window
end

---Connects at once, so that the CLI starts while the user types.
---@param chat copilot_ask.Chat
---@param placement copilot_ask.Placement
function M.focus_prompt(chat, placement)
  vim.api.nvim_set_current_win(M.show(chat, placement))
  -- The first time, the windows take most of a frame.
  later.defer(function()
    if chats.all[chat.id] then
      chats.ensure_open(chat)
    end
  end, 2)
  vim.api.nvim_win_set_cursor(0, { vim.api.nvim_buf_line_count(0), 0 })
  vim.cmd("startinsert!")
end

---Closes a chat for good. A new one takes its windows and its unsent text.
---@param chat copilot_ask.Chat
function M.discard(chat)
  local heir = chat == chats.current and chats.new() or chats.current --[[@as copilot_ask.Chat]]
  prompt.restore(heir, { text = prompt.text(chat), selections = chat.selections, files = chat.files })
  prompt.set_text(chat, "")
  prompt.save(chat)
  if chat.view and vim.fn.bufwinid(chat.view.buf) ~= -1 then
    M.show(heir)
  end
  backend.notify("close", chat.id)
  chats.drop_requests(chat)
  chat.denials = {}
  for _, buf in pairs({ chat.prompt, chat.view and chat.view.buf }) do
    vim.api.nvim_buf_delete(buf, { force = true })
  end
  chats.all[chat.id] = nil
end

local group = vim.api.nvim_create_augroup("copilot-ask.buffers", {})

---@param event string
---@param callback fun(buf: integer, chat: copilot_ask.Chat, role: string?)
local function on(event, callback)
  vim.api.nvim_create_autocmd(event, {
    group = group,
    pattern = "copilot-ask://*",
    nested = true,
    callback = function(arguments)
      local chat, role = owner(arguments.buf)
      if chat then
        callback(arguments.buf, chat, role)
      end
    end,
  })
end

on("BufReadCmd", attach)
on("WinEnter", function(_, chat)
  chats.select(chat)
end)
on("BufUnload", function(_, chat, role)
  if role == "prompt" then
    return prompt.detach(chat)
  end
  transcript.detach(chat)
  later.schedule(function()
    -- Quickfix entries point into it.
    if #chat.denials > 0 and vim.v.exiting == vim.NIL then
      M.load(chat, "chat")
    end
  end)
end)
on("BufWinLeave", function(_, chat, role)
  -- A selection that is hidden with no question about it is abandoned.
  if role == "prompt" and prompt.trimmed(chat) == "" then
    chat.selections = {}
  end
end)
on("BufWinEnter", function(buf, chat, role)
  local window = vim.api.nvim_get_current_win()
  if vim.api.nvim_win_get_buf(window) == buf then
    windows.set_options(window)
    if role == "chat" then
      transcript.enter_window(chat, window)
    end
  end
end)

-- A session file gives the names of our buffers to new ones. Neovim 0.11 lacks the event.
pcall(vim.api.nvim_create_autocmd, "SessionLoadPre", {
  group = group,
  nested = true,
  callback = function()
    for _, buf in ipairs(vim.tbl_filter(windows.role, vim.api.nvim_list_bufs())) do
      pcall(vim.api.nvim_buf_delete, buf, { force = true })
    end
  end,
})

vim.api.nvim_create_autocmd({ "WinResized", "VimResized", "TabEnter", "WinScrolled" }, {
  group = group,
  callback = function(event)
    for _, chat in pairs(chats.all) do
      if event.event ~= "WinScrolled" and chat.view and vim.fn.bufwinid(chat.view.buf) ~= -1 then
        transcript.fit(chat)
        require("copilot-ask.ui.titles").refresh_transcript(chat)
        prompt.refresh_title(chat)
      end
      transcript.note_more(chat)
    end
  end,
})

return M
