-- Prompt history, unsent drafts and the last model on disk. They are saved here and not by the backend, so that
-- quitting saves them even when it is down. Several Neovims share the folder without locks:
-- history is only appended to, and each draft is a file that one process owns.
local notify = require("copilot-ask.ui.notify")

local uv = vim.uv
local M = {}

local VERSION = 1
local MAX_HISTORY_BYTES = 2 ^ 19
local folder = require("copilot-ask.backend").state
local history = folder .. "/history.jsonl"
local drafts = folder .. "/drafts"
-- By kind of write. One warning lasts until all work again.
local failing = {}

---@param path string
---@param flags "a"|"w"
---@param text string
---@return boolean
local function write(path, flags, text)
  -- The newline in front ends a line that a crash may have cut short.
  local line = "\n" .. vim.json.encode({ version = VERSION, text = text })
  pcall(vim.fn.mkdir, vim.fs.dirname(path), "p", tonumber("700", 8))
  local file, failure = uv.fs_open(path, flags, tonumber("600", 8))
  local written
  if file then
    written, failure = uv.fs_write(file, line)
    uv.fs_close(file)
  end
  if written ~= #line and not next(failing) then
    notify(
      "warning",
      ("Can't save prompts in %s: %s. They won't survive a restart."):format(folder, failure or "disk full")
    )
  end
  failing[flags] = written ~= #line or nil
  return written == #line
end

---@param path string
---@return string[] texts of the records that this version can read
local function read(path)
  local texts = {}
  local file = io.open(path, "rb")
  if file then
    for line in (file:read("*a") or ""):gmatch("[^\n]+") do
      local ok, record = pcall(vim.json.decode, line)
      if ok and type(record) == "table" and record.version == VERSION and type(record.text) == "string" then
        table.insert(texts, record.text)
      end
    end
    file:close()
  end
  return texts
end

---@param text string
function M.remember(text)
  local file = uv.fs_stat(history)
  if file and file.size > MAX_HISTORY_BYTES then
    uv.fs_rename(history, history .. ".old")
  end
  write(history, "a", text)
end

---@return string[] prompts newest first, each once
function M.history()
  local prompts = {}
  local seen = {}
  for text in vim.iter(vim.list_extend(read(history .. ".old"), read(history))):rev() do
    if not seen[text] then
      prompts[#prompts + 1], seen[text] = text, true
    end
  end
  return prompts
end

---A model's name means something only to the server that listed it.
---@param chat copilot_ask.Chat
---@return string path
local function model_file(chat)
  local provider = require("copilot-ask.config").get().provider
  local server = provider and provider.base_url or vim.env.COPILOT_PROVIDER_BASE_URL or ""
  local address = server:gsub("%?.*", ""):gsub(".*@", "")
  return ("%s/models/%s.json"):format(folder, (chat.agent .. " " .. address):gsub("%W+", "-"):sub(1, 200))
end

---@param chat copilot_ask.Chat
function M.remember_model(chat)
  write(model_file(chat), "w", chat.model.id .. "\n" .. (chat.model.effort or ""))
end

---@param chat copilot_ask.Chat
---@return { id: string, effort?: string }?
function M.last_model(chat)
  local id, effort = (read(model_file(chat))[1] or ""):match("^(.+)\n(.*)$")
  return id and { id = id, effort = effort ~= "" and effort or nil }
end

---@param chat copilot_ask.Chat
---@return string prefix of the draft files of this workspace
---@return string path of this chat's
local function draft_file(chat)
  local prefix = vim.fn.sha256(chat.workspace):sub(1, 16)
  return prefix, ("%s/%s-%d-%d.json"):format(drafts, prefix, uv.os_getpid(), chat.id)
end

---@param chat copilot_ask.Chat
---@param text string
---@return boolean? is_saved
function M.save_draft(chat, text)
  local _, path = draft_file(chat)
  if vim.trim(text) == "" then
    return uv.fs_unlink(path) or not uv.fs_stat(path)
  elseif write(path .. ".new", "w", text) then
    return uv.fs_rename(path .. ".new", path)
  end
end

---Takes over the drafts that Neovims which have ended left in this workspace.
---@param chat copilot_ask.Chat
---@return string
function M.claim_drafts(chat)
  local texts = {}
  for name in vim.fs.dir(drafts) do
    -- Not before it is needed: the first sha256() takes a quarter of a frame, to test itself.
    local prefix, own = draft_file(chat)
    local pid, id = name:match("^" .. prefix .. "%-(%d+)%-(%d+)%.json$")
    pid = tonumber(pid)
    -- In a container every Neovim may have the same pid.
    local has_ended = pid and (pid == uv.os_getpid() and tonumber(id) >= chat.id or not uv.kill(pid, 0))
    local path = drafts .. "/" .. name
    local text = has_ended and read(path)[1]
    local aside = ("%s.%d.unreadable"):format(path, os.time())
    -- Of two Neovims that try at once, one rename fails.
    if text and uv.fs_rename(path, own .. ".claimed") then
      table.insert(texts, text)
      -- On a full disk the only copy stays where the next Neovim finds it.
      if M.save_draft(chat, table.concat(texts, "\n\n")) then
        uv.fs_unlink(own .. ".claimed")
      else
        uv.fs_rename(own .. ".claimed", path)
      end
    elseif has_ended and not text and uv.fs_rename(path, aside) then
      notify("warning", ("Can't read an unsent draft. It is kept as %s."):format(aside))
    end
  end
  return table.concat(texts, "\n\n")
end

return M
