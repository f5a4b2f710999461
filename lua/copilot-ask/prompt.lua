-- A chat's unsent text and selections.
local config = require("copilot-ask.config")
local status = require("copilot-ask.status")
local windows = require("copilot-ask.windows")

local M = {}

---@param chat copilot_ask.Chat
---@return string
function M.text(chat)
  return chat.prompt and table.concat(vim.api.nvim_buf_get_lines(chat.prompt, 0, -1, true), "\n") or chat.draft
end

---@param chat copilot_ask.Chat
---@param text string
function M.set_text(chat, text)
  chat.draft = text
  if chat.prompt then
    vim.api.nvim_buf_set_lines(chat.prompt, 0, -1, true, vim.split(text, "\r?\n"))
  end
end

---Shows the selections that the next prompt will carry, or else how to send it.
---@param chat copilot_ask.Chat
function M.refresh_title(chat)
  local keys, words = config.get().keys, {}
  for _, selection in ipairs(chat.selections) do
    local name = selection.path == "" and "[No Name]" or vim.fs.basename(selection.path)
    local lines = selection.first == selection.last and selection.first or selection.first .. "-" .. selection.last
    table.insert(words, ("+ %s:%s"):format(name, lines))
  end
  local send = keys.send_anywhere or keys.send
  local hint = (send and send .. " sends  " or "") .. (keys.help and keys.help .. " keys" or "")
  local format = "Ask %%#CopilotAskAttachment#%s%%<%%= %%#CopilotAskMuted#%s "
  windows.set_winbar(chat.prompt, format:format(status.escape(table.concat(words, " ")), status.escape(hint)))
end

---Puts a prompt that was not sent in front of what has been typed since.
---@param chat copilot_ask.Chat
---@param draft copilot_ask.Draft
function M.restore(chat, draft)
  local typed = M.text(chat)
  if draft.text ~= "" and draft.text ~= typed then
    M.set_text(chat, typed == "" and draft.text or draft.text .. "\n\n" .. typed)
  end
  chat.selections = vim.list_extend(draft.selections, chat.selections)
  M.refresh_title(chat)
end

---@param chat copilot_ask.Chat
---@param buf integer
function M.attach(chat, buf)
  chat.prompt = buf
  M.set_text(chat, chat.draft)
  vim.bo[buf].filetype = "copilot-ask-prompt"
  vim.bo[buf].omnifunc = "v:lua.require'copilot-ask.completion'.omnifunc"
end

---@param chat copilot_ask.Chat
function M.detach(chat)
  chat.draft, chat.prompt = M.text(chat), nil
end

return M
