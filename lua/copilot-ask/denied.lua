-- The quickfix list and the diagnostics of denied calls. Both are views of the current chat.
local M = {}

local TITLE = "Copilot: denied tool calls"
local MAX_SEARCHED_BYTES = 2 ^ 21
local namespace = vim.api.nvim_create_namespace("copilot-ask.denied")

---@param path string
---@return string? text nil unless it is a loaded buffer or an ordinary file
local function read(path)
  local buf = vim.fn.bufloaded(path) == 1 and vim.fn.bufadd(path)
  if buf then
    local fits = vim.api.nvim_buf_get_offset(buf, vim.api.nvim_buf_line_count(buf)) <= MAX_SEARCHED_BYTES
    return fits and table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, true), "\n") or ""
  end
  local file = vim.uv.fs_stat(path)
  if file and file.type == "file" then
    local ok, lines = pcall(vim.fn.readfile, path, "", file.size <= MAX_SEARCHED_BYTES and vim.v.maxcol or 1)
    return ok and table.concat(lines, "\n") or ""
  end
end

---@param denial copilot_ask.Denial
---@param texts table<string, string|false> the files read so far
---@return integer? buf
---@return integer? line
---@return boolean? is_outdated the text that the model expected was there, and is now gone
local function locate(denial, texts)
  local place = denial.place
  if not place or place.path:find("%c") then
    return nil
  end
  local path = vim.fs.normalize(place.path, { expand_env = false })
  texts[path] = texts[path] or read(path) or false
  local text = texts[path]
  if not text and not (denial.is_edit and not vim.uv.fs_stat(path)) then
    return nil
  end
  local line = math.min(place.line or 1, 2 ^ 30)
  local found = text and place.text and text:find((place.text:gsub("\r\n", "\n")), 1, true)
  if text and found then
    denial.found_at = select(2, text:sub(1, found - 1):gsub("\n", "")) + 1 + place.context_lines
  end
  return vim.fn.bufadd(path), denial.found_at or math.max(line, 1), denial.found_at and not found
end

---@param chat copilot_ask.Chat
---@return vim.quickfix.entry[]
local function entries(chat)
  local items, diagnostics, texts = {}, vim.defaulttable(function()
    return {}
  end), {}
  for _, denial in ipairs(chat.denials) do
    local buf, line, is_outdated = locate(denial, texts)
    if buf and denial.is_edit and not is_outdated then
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
    })
  end
  vim.diagnostic.reset(namespace)
  for buf, list in pairs(diagnostics) do
    vim.diagnostic.set(namespace, buf, list)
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
  local items, list = entries(chat), our_list()
  if list then
    local selected = math.max(1, math.min(list.idx, #items))
    vim.fn.setqflist({}, "r", { nr = list.nr, title = TITLE, items = items, idx = selected })
  elseif may_create then
    vim.fn.setqflist({}, " ", { nr = "$", title = TITLE, items = items })
  end
end

---@type copilot_ask.Chat? the chat that the list shows, if it has entries
local shown

vim.api.nvim_create_autocmd("BufWritePost", {
  group = vim.api.nvim_create_augroup("copilot-ask.denied", {}),
  callback = function(event)
    if shown and vim.diagnostic.get(event.buf, { namespace = namespace })[1] then
      fill(shown, false)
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
  vim.cmd(("stopinsert | silent %dchistory | botright copen"):format(assert(our_list()).nr))
end

return M
