-- The quickfix list and the diagnostics of denied calls. Both are views of the current chat.
local M = {}

local TITLE = "Copilot: denied tool calls"
local namespace = vim.api.nvim_create_namespace("copilot-ask.denied")

---@param denial copilot_ask.DeniedCall
---@return integer? buf nil unless the call is about a file, or would create one
---@return integer? line
local function locate(denial)
  local place = denial.place
  if not place or place.path:find("%c") then
    return nil
  end
  local path = vim.fs.normalize(place.path, { expand_env = false })
  local file = vim.uv.fs_stat(path)
  if vim.fn.bufloaded(path) == 1 or file and file.type == "file" or not file and denial.is_edit then
    return vim.fn.bufadd(path), denial.line or math.max(1, math.min(place.line or 1, 2 ^ 30))
  end
end

---@type table<integer, vim.Diagnostic.Set[]> for buffers that are not loaded yet
local held_back = {}

---@param chat copilot_ask.Chat
---@return vim.quickfix.entry[]
local function entries(chat)
  local items = {}
  local diagnostics = vim.defaulttable(function()
    return {}
  end)
  for index, denial in ipairs(chat.denials) do
    local buf, line = locate(denial)
    if buf and denial.is_edit and not (denial.is_outdated or chat.applied_denials[denial.part]) then
      table.insert(diagnostics[buf], {
        lnum = line - 1,
        col = 0,
        severity = vim.diagnostic.severity.INFO,
        source = "Copilot",
        message = "Denied " .. denial.text,
      })
    end
    table.insert(items, {
      bufnr = buf or vim.fn.bufadd("copilot-ask://chat/" .. chat.id),
      module = not buf and "chat" or nil,
      lnum = line or denial.row + 1,
      text = denial.text,
      user_data = index,
    })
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
  return items
end

---@return { nr: integer, idx: integer }?
local function our_list()
  for number = vim.fn.getqflist({ nr = "$" }).nr, 1, -1 do
    local list = vim.fn.getqflist({ nr = number, idx = 0, title = 0 })
    if list.title == TITLE then
      return list
    end
  end
end

---@param chat copilot_ask.Chat
---@param may_create boolean a new list becomes the current one, and may push out the oldest
local function fill(chat, may_create)
  local items = entries(chat)
  local list = our_list()
  if list then
    local selected = math.max(1, math.min(list.idx, #items))
    vim.fn.setqflist({}, "r", { nr = list.nr, title = TITLE, items = items, idx = selected })
  elseif may_create then
    vim.fn.setqflist({}, " ", { nr = "$", title = TITLE, items = items })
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

vim.api.nvim_create_autocmd("BufWritePost", {
  group = group,
  callback = function(event)
    if shown and vim.diagnostic.get(event.buf, { namespace = namespace })[1] then
      M.locate_again()
    end
  end,
})

---@param chat copilot_ask.Chat
function M.update(chat)
  -- Most chats never get here, which saves them loading `vim.diagnostic`.
  if shown or #chat.denials > 0 then
    shown = #chat.denials > 0 and chat or nil
    fill(chat, shown ~= nil and vim.fn.getqflist({ nr = "$" }).nr == 0)
  end
end

---@param chat copilot_ask.Chat
function M.open(chat)
  fill(chat, true)
  M.locate_again()
  vim.cmd(("stopinsert | silent %dchistory | botright copen"):format(assert(our_list()).nr))
end

return M
