-- A chat's unsent text and selections.
local capture = require("copilot-ask.host.capture")
local config = require("copilot-ask.config")
local later = require("copilot-ask.later")
local store = require("copilot-ask.chat.store")
local windows = require("copilot-ask.ui.windows")

local M = {}

local SAVE_DELAY_MS = 500

---@param chat copilot_ask.Chat
---@return string
function M.text(chat)
  -- When its terminal closes, Neovim drops buffers before it says that it is leaving.
  local is_loaded = chat.prompt and vim.api.nvim_buf_is_loaded(chat.prompt)
  return is_loaded and table.concat(vim.api.nvim_buf_get_lines(chat.prompt, 0, -1, true), "\n") or chat.draft
end

---@param chat copilot_ask.Chat
---@return string
function M.trimmed(chat)
  return (M.text(chat):gsub("^%s*\n", ""):match("^.*%S")) or ""
end

---@param text string
---@param selections copilot_ask.Excerpt[]
---@param buf? integer
---@return string? prompt if the text starts with the name of one that is a function
---@return string? problem
local function call_prompt(text, selections, buf)
  local name, rest = text:match("^/(%S+)%s*(.*)")
  local prompt = (config.get().prompts or {})[name or ""]
  local make = type(prompt) == "table" and prompt.prompt or prompt
  if type(make) ~= "function" then
    return nil
  end
  local ok, result = pcall(make, { args = rest, buf = buf, selection = selections[1] and selections[1].text })
  if ok and type(result) == "string" then
    return result
  end
  return nil, ("The function of /%s %s"):format(name, ok and "must return a text." or "failed: " .. tostring(result))
end

---What the editor holds now for a prompt of this text.
---@param text string
---@param selections copilot_ask.Excerpt[]
---@param files string[]
---@return copilot_ask.Unsent
---@return string? problem
function M.draft(text, selections, files)
  local options = config.get()
  local window = capture.source_window()
  local source = window and { buf = vim.api.nvim_win_get_buf(window), cursor = vim.api.nvim_win_get_cursor(window) }
  local prompt, problem = call_prompt(text, selections, source and source.buf)
  local draft = {
    text = text,
    directory = vim.fn.getcwd(),
    selections = selections,
    surroundings = options.attach_buffer and capture.surroundings(selections) or {},
    focus = window and #selections == 0 and capture.focus(window) or nil,
    files = files,
    source = source,
    prompt = prompt,
  }
  if source and options.attach_buffer and #selections == 0 then
    -- The backend sends no unnamed buffer unasked, but says so.
    local is_unnamed = vim.bo[source.buf].buftype == "" and vim.api.nvim_buf_get_name(source.buf) == ""
    if capture.is_ordinary_file(source.buf) or is_unnamed and vim.bo[source.buf].modified then
      draft.buffer = capture.buffer(source.buf, source.cursor, options.max_bytes)
    end
  end
  return draft, problem
end

---@param chat copilot_ask.Chat
---@param name string
---@return string? path of a file, folder or buffer, in the working directory or else in the workspace
function M.find_file(chat, name)
  name = vim.fs.normalize(name, { expand_env = false })
  return vim.iter({ vim.fs.abspath(name), vim.fs.joinpath(chat.workspace, name) }):find(function(path)
    return vim.uv.fs_stat(path) or capture.loaded_buffer(path)
  end)
end

---@param chat copilot_ask.Chat
---@param paths string[]
function M.add_files(chat, paths)
  for _, path in ipairs(paths) do
    chat.files[#chat.files + 1] = not vim.list_contains(chat.files, path) and path or nil
  end
  M.refresh_title(chat)
end

---Saves all that is typed and not yet sent.
---@param chat copilot_ask.Chat
function M.save(chat)
  if chat.inline then
    return
  end
  local texts = {}
  for _, draft in vim.spairs(chat.outbox) do
    table.insert(texts, draft.text)
  end
  local recall = chat.recall
  vim.list_extend(texts, { recall and recall.prompts[0] or "" })
  -- A recalled prompt is in the history already.
  table.insert(texts, recall and recall.prompts[recall.index] == M.text(chat) and "" or M.text(chat))
  local text = table.concat(
    vim.tbl_filter(function(it)
      return it ~= ""
    end, texts),
    "\n\n"
  )
  if text ~= chat.saved and store.save_draft(chat, text) then
    chat.saved = text
  end
end

---@param chat copilot_ask.Chat
---@param text string
function M.set_text(chat, text)
  chat.draft = text
  if chat.prompt then
    vim.api.nvim_buf_set_lines(chat.prompt, 0, -1, true, vim.split(text, "\r?\n"))
  end
end

---Goes to the prompt window, and starts a line above the draft.
---@param chat copilot_ask.Chat
---@param start string
function M.start_command(chat, start)
  require("copilot-ask.ui.buffers").focus_prompt(chat, {})
  vim.api.nvim_buf_set_lines(0, 0, M.text(chat) == "" and 1 or 0, true, { start })
  vim.api.nvim_win_set_cursor(0, { 1, #start })
end

---Steps through earlier prompts. What was being typed is step 0, and changes to a step are kept.
---@param chat copilot_ask.Chat
---@param step 1|-1
function M.recall(chat, step)
  local recall = chat.recall or { index = 0, prompts = store.history() }
  local index = recall.index + step * vim.v.count1
  if index >= 0 and index <= #recall.prompts then
    recall.prompts[recall.index] = M.text(chat)
    recall.index = index
    chat.recall = index > 0 and recall or nil
    M.set_text(chat, recall.prompts[index])
  end
end

---Empties the prompt window, or brings back the draft that a recalled prompt had put aside.
---@param chat copilot_ask.Chat
function M.clear(chat)
  M.set_text(chat, chat.recall and chat.recall.prompts[0] or "")
  chat.recall = nil
end

---Shows the selections that the next prompt will carry, or else how to send it.
---@param chat copilot_ask.Chat
function M.refresh_title(chat)
  local keys = config.get().keys
  local words = {}
  for _, selection in ipairs(chat.selections) do
    local name = selection.path == "" and "[No Name]" or vim.fs.basename(selection.path)
    local lines = selection.first == selection.last and selection.first or selection.first .. "-" .. selection.last
    table.insert(words, ("+ %s:%s"):format(name, lines))
  end
  for _, path in ipairs(chat.files) do
    table.insert(words, "+ " .. vim.fs.basename(path))
  end
  local request = chat.pending[1] or {}
  local always = vim.list_contains(request.choices or {}, "always") and keys.accept_more
  local remember = vim.list_contains(request.choices or {}, "remember") and keys.remember
  local hints = {
    none = { keys.send_anywhere or keys.send, "sends", keys.help, "keys" },
    approval = {
      keys.accept,
      "once",
      keys.reject,
      "deny",
      remember,
      "remember",
      always,
      "always",
      keys.reject_more,
      "say why",
    },
    edit = { keys.accept, "accept", keys.preview, "review", keys.reject, "reject", always, "always" },
    question = {
      chat.typing_for and (keys.send_anywhere or keys.send) or false,
      "answers",
      keys.accept,
      "picks",
      keys.reject,
      "declines",
    },
    trust = { keys.accept, "trust", keys.reject, "don't" },
  }
  local shown = require("copilot-ask.ui.keys").hints(hints[request.kind or "none"])
  require("copilot-ask.ui.titles").show_prompt(chat, chat.typing_for and "Answer" or "Ask", words, shown)
end

---Puts a prompt that was not sent in front of what has been typed since.
---@param chat copilot_ask.Chat
---@param draft copilot_ask.Unsent
function M.restore(chat, draft)
  local typed = M.text(chat)
  if draft.text ~= "" and draft.text ~= typed then
    M.set_text(chat, typed == "" and draft.text or draft.text .. "\n\n" .. typed)
  end
  chat.selections = vim.list_extend(draft.selections, chat.selections)
  M.add_files(chat, draft.files or {})
end

---@param chat copilot_ask.Chat
---@param buf integer
function M.attach(chat, buf)
  chat.prompt = buf
  M.set_text(chat, chat.draft)
  local is_due = false
  vim.api.nvim_buf_attach(buf, false, {
    on_lines = function()
      chat.draft = M.text(chat)
      later.schedule(windows.fit_prompt)
      if chat.draft == "" and (chat.pending[1] or chat.was_typing) then
        later.schedule(function()
          chat.was_typing = chat.draft ~= "" and chat.was_typing or nil
          require("copilot-ask.chat.pending").follow_prompt(chat)
        end)
      end
      if not is_due then
        is_due = true
        later.defer(function()
          is_due = false
          M.save(chat)
        end, SAVE_DELAY_MS)
      end
    end,
  })
  M.set_type(buf)
end

---@param buf integer
function M.set_type(buf)
  vim.bo[buf].filetype = "copilot-ask-prompt"
  vim.bo[buf].omnifunc = "v:lua.require'copilot-ask.ui.completion'.omnifunc"
end

---@param chat copilot_ask.Chat
function M.detach(chat)
  chat.draft = M.text(chat)
  chat.prompt = nil
end

return M
