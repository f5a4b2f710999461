-- The quickfix list and the diagnostics of denied calls. Both are views of the current chat.
local M = {}

local TITLE = "Copilot: denied tool calls"
local namespace = vim.api.nvim_create_namespace("copilot-ask.denied")
-- Each takes Neovim a while to show, so only the newest calls get one.
local MAX_DIAGNOSTICS = 50

---@alias copilot_ask.Locator fun(denial: copilot_ask.DeniedCall): integer?, integer?

---It gives the buffer and line of a call that is about a file, or would create one. It looks at each path once.
---@return copilot_ask.Locator
local function locator()
  local known = {}
  return function(denial)
    local place = denial.place
    if not place or place.path:find("%c") then
      return nil
    end
    local key = place.path .. tostring(denial.is_edit)
    if known[key] == nil then
      local path = vim.fs.normalize(place.path, { expand_env = false })
      local file = vim.uv.fs_stat(path)
      local is_file = vim.fn.bufloaded(path) == 1 or file and file.type == "file" or not file and denial.is_edit
      known[key] = is_file and vim.fn.bufadd(path)
    end
    if known[key] then
      return known[key], denial.line or math.max(1, math.min(place.line or 1, 2 ^ 30))
    end
  end
end

---@type table<integer, vim.Diagnostic.Set[]> for buffers that are not loaded yet
local held_back = {}

---@param chat copilot_ask.Chat
---@param locate copilot_ask.Locator
local function set_diagnostics(chat, locate)
  local diagnostics = {}
  for index = math.max(1, #chat.denials - MAX_DIAGNOSTICS + 1), #chat.denials do
    local denial = chat.denials[index]
    local buf, line = locate(denial)
    if buf and denial.is_edit and not (denial.is_outdated or chat.applied_denials[denial.part]) then
      diagnostics[buf] = diagnostics[buf] or {}
      table.insert(diagnostics[buf], {
        lnum = line - 1,
        col = 0,
        severity = vim.diagnostic.severity.INFO,
        source = "Copilot",
        message = "Denied " .. denial.text,
      })
    end
  end
  vim.diagnostic.reset(namespace)
  held_back = {}
  for buf, list in pairs(diagnostics) do
    -- For any other, each call would leave an autocommand behind.
    if vim.api.nvim_buf_is_loaded(buf) then
      vim.diagnostic.set(namespace, buf, list)
    else
      held_back[buf] = list
    end
  end
end

---@param chat copilot_ask.Chat
---@param first integer
---@param locate copilot_ask.Locator
---@return vim.quickfix.entry[]
local function entries(chat, first, locate)
  local items = {}
  local transcript
  for index = first, #chat.denials do
    local denial = chat.denials[index]
    local buf, line = locate(denial)
    transcript = transcript or not buf and vim.fn.bufadd("copilot-ask://chat/" .. chat.id)
    table.insert(items, {
      bufnr = buf or transcript,
      module = not buf and "chat" or nil,
      lnum = line or denial.row + 1,
      text = denial.text,
      user_data = index,
    })
  end
  return items
end

---@return { nr: integer, idx: integer, size: integer }?
local function our_list()
  for number = vim.fn.getqflist({ nr = "$" }).nr, 1, -1 do
    local list = vim.fn.getqflist({ nr = number, idx = 0, size = 0, title = 0 })
    if list.title == TITLE then
      return list
    end
  end
end

-- An entry whose buffer is wiped leads nowhere, until the list is made anew.
local has_lost_buffer = false

---@param chat copilot_ask.Chat
---@param may_create boolean a new list becomes the current one, and may push out the oldest
---@param listed? integer so many calls are as they were, and the others are new
local function fill(chat, may_create, listed)
  local locate = locator()
  local list = our_list()
  set_diagnostics(chat, locate)
  if list and list.size == listed and not has_lost_buffer then
    vim.fn.setqflist({}, "a", { nr = list.nr, items = entries(chat, listed + 1, locate) })
  elseif list then
    has_lost_buffer = false
    local selected = math.max(1, math.min(list.idx, #chat.denials))
    vim.fn.setqflist({}, "r", { nr = list.nr, title = TITLE, items = entries(chat, 1, locate), idx = selected })
  elseif may_create then
    vim.fn.setqflist({}, " ", { nr = "$", title = TITLE, items = entries(chat, 1, locate) })
  end
end

---@type copilot_ask.Chat? the chat that the list shows, if it has entries
local shown

---After a file has changed. The backend then sends the list again.
function M.locate_again()
  if shown then
    require("copilot-ask.backend").notify("locate_denied", shown.id)
  end
end

---@return boolean
local function in_our_list()
  return vim.fn.win_gettype() == "quickfix" and vim.fn.getqflist({ title = 0 }).title == TITLE
end

---@param chat copilot_ask.Chat
---@return copilot_ask.DeniedCall?
function M.under_cursor(chat)
  local entry = in_our_list() and vim.fn.getqflist()[vim.fn.line(".")]
  return entry and chat.denials[entry.user_data] or nil
end

---The one under the cursor in the transcript.
---@param chat copilot_ask.Chat
---@return copilot_ask.DeniedCall?
function M.in_transcript(chat)
  return vim.iter(chat.denials):find(function(denial)
    return vim.api.nvim_get_current_buf() == (chat.view or {}).buf and denial.row == vim.fn.line(".") - 1
  end)
end

local group = vim.api.nvim_create_augroup("copilot-ask.denied", {})

-- One buffer shows every quickfix list in turn, and gets its filetype anew for each.
vim.api.nvim_create_autocmd("FileType", {
  group = group,
  pattern = "qf",
  callback = function(event)
    local is_ours = vim.fn.getqflist({ qfbufnr = 0 }).qfbufnr == event.buf
      and vim.fn.getqflist({ title = 0 }).title == TITLE
    require("copilot-ask.ui.keys").set_in_quickfix(event.buf, is_ours and shown or nil)
  end,
})

vim.api.nvim_create_autocmd("BufWinEnter", {
  group = group,
  callback = function(event)
    if held_back[event.buf] then
      vim.diagnostic.set(namespace, event.buf, held_back[event.buf])
      held_back[event.buf] = nil
    end
  end,
})

vim.api.nvim_create_autocmd("BufWipeout", {
  group = group,
  callback = function(event)
    has_lost_buffer = has_lost_buffer or event.file ~= ""
  end,
})

vim.api.nvim_create_autocmd("BufWritePost", {
  group = group,
  callback = function(event)
    if shown and vim.diagnostic.get(event.buf, { namespace = namespace })[1] then
      M.locate_again()
    end
  end,
})

---@param chat copilot_ask.Chat
---@param listed? integer so many calls are as they were, and the others are new
function M.update(chat, listed)
  -- Most chats never get here, which saves them loading `vim.diagnostic`.
  if shown or #chat.denials > 0 then
    shown = #chat.denials > 0 and chat or nil
    fill(chat, shown ~= nil and vim.fn.getqflist({ nr = "$" }).nr == 0, listed)
  end
end

---@param chat copilot_ask.Chat
function M.open(chat)
  fill(chat, true, #chat.denials)
  M.locate_again()
  vim.cmd(("stopinsert | silent %dchistory | botright copen"):format(assert(our_list()).nr))
end

return M
