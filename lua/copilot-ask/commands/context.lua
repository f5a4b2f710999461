-- Commands about what goes with the next prompt.
local buffers = require("copilot-ask.ui.buffers")
local chats = require("copilot-ask.chat.chats")
local later = require("copilot-ask.later")
local notify = require("copilot-ask.ui.notify")
local prompt = require("copilot-ask.chat.prompt")

local MAX_LISTED = 20000

---@param chat copilot_ask.Chat
---@param pattern string
---@param placement copilot_ask.Placement
local function pick(chat, pattern, placement)
  local problem = require("copilot-ask.ui.paths").find(
    { pattern = pattern, wants_folders = false, limit = MAX_LISTED },
    later.wrap(function(found)
      if not found[1] then
        return notify("error", ("No file of the workspace matches %s."):format(pattern == "" and "anything" or pattern))
      end
      vim.ui.select(found, { prompt = "Add to the next prompt", kind = "file" }, function(name)
        if name and chats.all[chat.id] then
          prompt.add_files(chat, { vim.fs.joinpath(chat.workspace, name) })
          buffers.show(chat, placement)
        end
      end)
    end)
  )
  if problem then
    notify("error", problem)
  end
end

---@param preview { body: string, bytes: integer, attachments: string[], instructions: string[] }
local function show_context(preview)
  local lines = vim.tbl_map(function(attachment)
    return "+ " .. attachment
  end, preview.attachments)
  if preview.instructions[1] then
    table.insert(lines, "Also sent with every prompt: " .. table.concat(preview.instructions, ", "))
  end
  if lines[1] then
    table.insert(lines, ("─"):rep(40))
  end
  table.insert(lines, preview.body)
  local title = ("The next prompt: %d bytes, about %d tokens"):format(preview.bytes, math.ceil(preview.bytes / 4))
  require("copilot-ask.ui.popup").open(title, lines)
end

---@type table<string, copilot_ask.Command>
return {
  add = {
    description = "Attach a file or folder to the next prompt",
    takes_argument = true,
    choices = "path",
    run = function(chat, argument, placement)
      ---@param names string[]
      ---@return string[]? paths unless one is missing
      local function existing(names)
        local paths = vim.tbl_map(function(name)
          return prompt.find_file(chat, (name:gsub("%z", " ")))
        end, names)
        return vim.tbl_count(paths) == #names and paths or nil
      end
      local escaped = argument:gsub("\\ ", "\0")
      local paths = argument ~= "" and (existing({ escaped }) or existing(vim.split(escaped, "%s+")))
      if not paths then
        return pick(chat, argument, placement)
      end
      prompt.add_files(chat, paths)
      buffers.show(chat, placement)
    end,
  },
  paste = {
    description = "Attach the clipboard's image to the next prompt",
    run = function(chat, _, placement)
      require("copilot-ask.host.clipboard").read_image(function(path, problem)
        if not path then
          return notify("error", problem or "")
        end
        chat = chats.all[chat.id] or chats.current --[[@as copilot_ask.Chat]]
        prompt.add_files(chat, { path })
        buffers.show(chat, placement)
      end)
    end,
  },
  drop = {
    description = "Drop the selections and files attached to the next prompt",
    run = function(chat)
      chat.selections = {}
      chat.files = {}
      prompt.refresh_title(chat)
    end,
  },
  context = {
    description = "Show what the next prompt would send",
    takes_argument = true,
    takes_selection = true,
    run = function(chat, text)
      local draft, problem = prompt.draft(text ~= "" and text or prompt.trimmed(chat), chat.selections, chat.files)
      if problem then
        return notify("error", problem)
      end
      chats.request(chat, "preview", { draft = draft }, show_context)
    end,
  },
}
