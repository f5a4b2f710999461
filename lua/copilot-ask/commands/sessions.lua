-- Commands for chats and the CLI's stored sessions.
local buffers = require("copilot-ask.ui.buffers")
local chats = require("copilot-ask.chat.chats")
local notify = require("copilot-ask.ui.notify")
local windows = require("copilot-ask.ui.windows")

---@param text string?
---@return string
local function one_line(text)
  return vim.fn.strcharpart((text or "(no title)"):gsub("[%c%z]+", " "), 0, 70)
end

---@param utc string as in 2026-01-31T12:00:00Z
---@return string
local function age(utc)
  local year, month, day, hour, min = utc:match("(%d+)-(%d+)-(%d+)T(%d+):(%d+)")
  local now = os.date("!*t") --[[@as osdateparam]]
  local since = year
    and os.time({ year = year, month = month, day = day, hour = hour, min = min, sec = 0, isdst = false })
  local minutes = math.max(0, (os.time(now) - (since or 0)) / 60)
  return minutes < 60 and ("%dm"):format(minutes)
    or minutes < 1440 and ("%dh"):format(minutes / 60)
    or ("%dd"):format(minutes / 1440)
end

---@param id string
---@param placement copilot_ask.Placement
local function open(id, placement)
  local chat = chats.of_session(id) or chats.new(id)
  buffers.show(chat, placement)
  chats.ensure_open(chat)
end

---@param chat copilot_ask.Chat
---@param id string
---@param placement copilot_ask.Placement
local function fork(chat, id, placement)
  chats.query(chat, { kind = "fork", id = id }, function(forked)
    open(forked.id, placement)
    notify("info", "This is the fork. /resume lists the original.")
  end)
end

---@param question string
---@param yes string
---@param action function
local function confirm(question, yes, action)
  vim.ui.select({ yes, "Cancel" }, { prompt = question }, function(choice)
    if choice == yes then
      action()
    end
  end)
end

---@param chat copilot_ask.Chat
---@param id string
---@param placement copilot_ask.Placement
local function resume(chat, id, placement)
  chats.query(chat, { kind = "find_session", id = id }, function(session)
    if session.in_use and not chats.of_session(session.id) then
      return confirm("That session is open in a terminal or another Neovim.", "Fork it", function()
        fork(chat, session.id, placement)
      end)
    end
    open(session.id, placement)
  end)
end

---For commands that mean nothing before the first question.
---@param run fun(chat: copilot_ask.Chat, argument: string, placement: copilot_ask.Placement)
---@return fun(chat: copilot_ask.Chat, argument: string, placement: copilot_ask.Placement)
local function after_first_question(run)
  return function(chat, argument, placement)
    if not chat.status.title then
      return notify("error", "This chat is empty. Ask something first.")
    end
    run(chat, argument, placement)
  end
end

---@param chat copilot_ask.Chat
---@param id string
local function delete(chat, id)
  local owner = chats.of_session(id)
  if owner and owner.attach then
    return notify("error", "That session is the terminal's, which still uses it. /detach leaves it.")
  end
  confirm(("Delete session %s for good?"):format(owner and one_line(owner.status.title) or id), "Delete", function()
    if owner then
      require("copilot-ask.backend").notify("stop", owner.id)
    end
    chats.query(chat, { kind = "delete", id = id }, function()
      if owner then
        buffers.discard(owner)
      end
      notify("info", "Deleted the session.")
    end)
  end)
end

---@param path string
---@param markdown string
local function save(path, markdown)
  local file, failure = vim.uv.fs_open(path, "wx", tonumber("644", 8))
  if file then
    failure = vim.uv.fs_write(file, markdown) ~= #markdown and "the write failed" or nil
    vim.uv.fs_close(file)
  end
  if failure then
    local cause = failure:find("EEXIST") and "it exists" or failure:match("^%u+: ([^:]+)") or failure
    return notify("error", ("Can't export to %s: %s. Give another path."):format(path, cause))
  end
  notify("info", "Exported to " .. vim.fn.fnamemodify(path, ":~:."))
end

---@param chat copilot_ask.Chat
---@param callback fun(items: copilot_ask.Candidate[])
local function session_ids(chat, callback)
  chats.query(chat, { kind = "sessions" }, function(sessions)
    callback(vim.tbl_map(function(it)
      return { word = it.id, menu = one_line(it.title) }
    end, sessions))
  end)
end

---@type table<string, copilot_ask.Command>
return {
  chats = {
    description = "Switch to another open chat",
    run = function(_, _, placement)
      local listed = vim.tbl_filter(function(chat)
        return not chat.inline and (chat == chats.current or chat.pending[1] ~= nil or not chats.is_empty(chat))
      end, chats.list())
      vim.ui.select(listed, {
        prompt = "Chats",
        format_item = function(chat)
          local state = chat == chats.current and "current" or chat.status.activity
          return ("%s (%s)"):format(one_line(chat.status.title), state)
        end,
      }, function(chat)
        if chat then
          buffers.show(chat, placement)
          chats.ensure_open(chat)
        end
      end)
    end,
  },
  resume = {
    choices = session_ids,
    description = "Resume a stored session of this workspace; `last` takes the newest",
    takes_argument = true,
    run = function(chat, wanted, placement)
      -- After `:cd`, the user means the workspace that they are in now.
      if chat.workspace ~= chats.workspace_here() then
        chat = chats.new()
        buffers.show(chat, placement)
      end
      if wanted:find("^[%x-]+$") and #wanted >= 6 then
        return resume(chat, wanted, placement)
      end
      chats.query(chat, { kind = "sessions" }, function(sessions)
        local last = wanted == "last"
          and vim.iter(sessions):find(function(session)
            return session.title ~= nil and session.id ~= chat.status.session
          end)
        if last then
          return resume(chat, last.id, placement)
        elseif wanted == "last" then
          return notify("info", "This workspace has no other session.")
        end
        sessions = vim.tbl_filter(function(session)
          local title = session.title and session.title:lower()
          return title ~= nil and (title:find(wanted:lower(), 1, true) ~= nil or vim.startswith(session.id, wanted))
        end, sessions)
        if #sessions == 0 then
          return notify(
            "info",
            wanted == "" and "This workspace has no stored sessions." or "No session of this workspace matches."
          )
        end
        vim.ui.select(sessions, {
          prompt = "Resume in " .. vim.fn.fnamemodify(chat.workspace, ":~"),
          format_item = function(session)
            local size = session.prompts and ("%d prompt%s"):format(session.prompts, session.prompts == 1 and "" or "s")
            return ("%3s ago  %10s  %s"):format(age(session.modified), size or "", one_line(session.title))
          end,
        }, function(session)
          if session then
            resume(chat, session.id, placement)
          end
        end)
      end)
    end,
  },
  attach = {
    description = "Join the session of a terminal's `copilot --ui-server`",
    takes_argument = true,
    run = function(_, argument, placement)
      local port = tonumber(argument:match("^%d+$") or "")
      if not port or port < 1 or port > 65535 then
        return notify("error", "Use /attach PORT, with the port of `copilot --ui-server --host 127.0.0.1 --port PORT`.")
      end
      for _, other in ipairs(chats.list()) do
        if other.attach == port then
          buffers.discard(other)
        end
      end
      local chat = chats.fresh("copilot")
      chat.attach = port
      chat.status.mode = "attached"
      buffers.show(chat, placement)
      chats.connect(chat)
    end,
  },
  detach = {
    description = "Leave the terminal's session, which goes on",
    run = function(chat)
      if not chat.attach then
        return notify("error", "This chat is not attached to a terminal.")
      end
      buffers.discard(chat)
      notify("info", "Detached. The terminal goes on.")
    end,
  },
  rename = {
    description = "Name this session",
    takes_argument = true,
    run = after_first_question(function(chat, name)
      if name == "" then
        return notify("error", "Give the name, as in /rename Cache eviction.")
      end
      chats.query(chat, { kind = "rename", name = name }, function()
        notify("info", "Renamed the session.")
      end)
    end),
  },
  delete = {
    choices = session_ids,
    description = "Delete this session, or the one with this id",
    takes_argument = true,
    run = function(chat, id)
      if id == "" then
        return after_first_question(delete)(chat, chat.status.session, {})
      end
      chats.query(chat, { kind = "find_session", id = id }, function(session)
        if session.in_use and not chats.of_session(session.id) then
          return notify("error", "That session is open in a terminal or another Neovim. Close it there first.")
        end
        delete(chat, session.id)
      end)
    end,
  },
  fork = {
    description = "Go on in a copy of this session",
    run = after_first_question(function(chat, _, placement)
      if chat.in_turn then
        return notify("error", "Wait for the answer, or /stop it, first.")
      end
      fork(chat, chat.status.session, placement)
    end),
  },
  compact = {
    description = "Summarize the model's context to make room",
    run = after_first_question(function(chat)
      notify("info", "Compacting…")
      chats.query(chat, { kind = "compact" }, function()
        notify("info", "Compacted.")
      end)
    end),
  },
  export = {
    choices = "path",
    description = "Write this chat as Markdown, to a file or a new buffer",
    takes_argument = true,
    run = after_first_question(function(chat, path)
      path = path ~= "" and vim.fs.abspath(path) or path
      chats.request(chat, "export", {}, function(markdown)
        if path ~= "" then
          return save(path, markdown)
        end
        windows.hide_floats()
        vim.cmd("stopinsert | tabnew")
        vim.api.nvim_buf_set_lines(0, 0, -1, true, vim.split(markdown, "\n", { trimempty = true }))
        vim.bo.modeline = false
        vim.bo.filetype = "markdown"
      end)
    end),
  },
}
