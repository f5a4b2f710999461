-- The winbars and statuslines of a chat's windows.
local status = require("copilot-ask.chat.status")

local api = vim.api
local M = {}

---The text, and its highlight group without the prefix.
---@alias copilot_ask.BarItem [string, string?]

---@param items copilot_ask.BarItem[]
---@param separator string
---@param room integer
---@return string bar with as many of the first items as fit
---@return integer room what is left
local function fitting(items, separator, room)
  local shown = {}
  for _, item in ipairs(items) do
    local width = vim.fn.strdisplaywidth((item[1]:gsub("%c", " "))) + (shown[1] and api.nvim_strwidth(separator) or 0)
    if width > room then
      break
    end
    room = room - width
    table.insert(shown, (item[2] and "%%#CopilotAsk%s#%s%%*" or "%s%s"):format(item[2] or "", status.escape(item[1])))
  end
  return table.concat(shown, separator), room
end

---@param window integer
---@param name string
---@param value string
local function set(window, name, value)
  if vim.wo[window][name] ~= value then
    api.nvim_set_option_value(name, value, { win = window, scope = "local" })
  end
end

---@param buf integer?
---@param title string
---@param winbar fun(window: integer, width: integer): string
local function show(buf, title, winbar)
  for _, window in ipairs(buf and vim.fn.win_findbuf(buf) or {}) do
    vim.b[buf].copilot_ask_title = status.escape(title)
    -- A window of one line has no room for it.
    if api.nvim_win_get_height(window) > 1 then
      set(window, "winbar", winbar(window, api.nvim_win_get_width(window)))
    end
    if api.nvim_win_get_config(window).relative ~= "" then
      local border = api.nvim_win_get_config(window).border
      if type(border) == "table" and vim.w[window].copilot_ask_title ~= title then
        vim.w[window].copilot_ask_title = title
        api.nvim_win_set_config(window, { title = (" %s "):format(vim.fn.strtrans(title)) })
      end
    elseif vim.o.laststatus ~= 3 and not package.loaded.lualine then
      -- A user's statusline would show the buffer's name, and be evaluated for every frame.
      set(
        window,
        "statusline",
        (" %%.%d(%s%%)"):format(9999, status.escape(vim.fn.strcharpart(title, 0, api.nvim_win_get_width(window) - 2)))
      )
    end
  end
end

---@param chat copilot_ask.Chat
function M.refresh_transcript(chat)
  local shown = chat.shown or chat.status
  local speaker = chat.agent:gsub("^%l", string.upper)
  local title = ("%s · %s"):format(speaker, ((shown.title or "new chat"):gsub("%z", "")))
  show(chat.view and chat.view.buf, title, function(window, width)
    local items = vim.tbl_map(function(word)
      return word == "waiting" and { " waiting for you ", "Alert" } or { word }
    end, status.words(shown, true))
    local right, room =
      fitting({ vim.w[window].copilot_ask_has_more and { " ↓ more ", "Waiting" } or nil }, "", width)
    return fitting(items, " · ", room) .. "%=" .. right
  end)
end

---@param chat copilot_ask.Chat
---@param name string
---@param attachments string[]
---@param hints string[]
function M.show_prompt(chat, name, attachments, hints)
  show(chat.prompt, "Prompt", function(_, width)
    local items = { { name } }
    local length = #name + vim.fn.strdisplaywidth(vim.fn.strtrans(" " .. table.concat(attachments, " ")))
    for _, attachment in ipairs(length <= width and attachments or { ("+ %d attached"):format(#attachments) }) do
      table.insert(items, { attachment, "Attachment" })
    end
    local left, room = fitting(items, " ", width)
    local muted = vim.tbl_map(function(hint)
      return { hint, chat.pending[1] and "Waiting" or "Muted" }
    end, hints)
    return left .. "%=" .. fitting(muted, "  ", room - 2) .. " "
  end)
end

return M
