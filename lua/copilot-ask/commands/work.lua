-- Commands about an agent's work: what it changed, what it may run, and what still runs.
local backend = require("copilot-ask.backend")
local chats = require("copilot-ask.chat.chats")
local notify = require("copilot-ask.ui.notify")

---@param chat copilot_ask.Chat
---@param rules { own: string[], terminals: string[] }
local function pick_rule(chat, rules)
  local options = require("copilot-ask.config").get().rules or {}
  local items = {}
  for _, group in ipairs({
    { rules.own },
    { rules.terminals, "saved in the terminal, in the CLI's permissions-config.json" },
    { options.allow or {}, "in `rules.allow`" },
    { options.deny or {}, "in `rules.deny`" },
  }) do
    for _, rule in ipairs(group[1]) do
      table.insert(items, { rule = rule, source = group[2] })
    end
  end
  if not items[1] then
    return notify("info", "This workspace has no rules. `/allow remember` saves one.")
  end
  vim.ui.select(items, {
    prompt = "Remove a rule",
    format_item = function(it)
      return vim.fn.strtrans(it.rule) .. (it.source and "  " .. it.source or "")
    end,
  }, function(it)
    if it and it.source then
      notify("info", ("That rule is %s. Remove it there."):format(it.source))
    elseif it then
      chats.request(chat, "rules", { without = it.rule }, function()
        notify("info", "Removed " .. vim.fn.strtrans(it.rule))
      end)
    end
  end)
end

---@param chat copilot_ask.Chat
---@param tasks copilot_ask.Task[]
local function pick_task(chat, tasks)
  if not tasks[1] then
    return notify("info", "No command or subagent is running.")
  end
  vim.ui.select(tasks, {
    prompt = "Stop a task",
    format_item = function(task)
      return (task.is_subagent and "subagent  " or "command   ") .. vim.fn.strtrans((task.title:gsub("%z", "")))
    end,
  }, function(task)
    if task then
      chats.query(chat, { kind = "stop_task", id = task.id }, function()
        notify("info", "Stopped " .. vim.fn.strtrans((task.title:gsub("%z", ""))))
      end)
    end
  end)
end

---@param chat copilot_ask.Chat
---@param servers copilot_ask.McpServer[]
local function show_servers(chat, servers)
  local lines = {}
  for _, server in ipairs(servers) do
    table.insert(lines, (" %s: %s%s "):format(server.name, server.state, server.error and ". " .. server.error or ""))
    for _, tool in ipairs(server.tools) do
      table.insert(lines, "   " .. tool)
    end
  end
  local acts = chat.status.mode ~= "passive" and chat.status.mode ~= "read"
  vim.list_extend(lines, { not lines[1] and " There is none. " or nil })
  vim.list_extend(lines, { not acts and " Servers start only in agent and auto mode. " or nil })
  require("copilot-ask.ui.popup").open("MCP servers", lines)
end

---@type table<string, copilot_ask.Command>
return {
  undo = {
    description = "Preview and revert what the last turn changed",
    run = function(chat)
      chats.ensure_open(chat)
      backend.notify("undo", chat.id)
    end,
  },
  diff = {
    description = "Review the last turn's changes, or `all` of the chat's, to keep or revert each",
    choices = { "all" },
    takes_argument = true,
    run = function(chat, argument)
      if argument ~= "" and argument ~= "all" then
        return notify("error", "Use /diff or /diff all.")
      end
      chats.ensure_open(chat)
      backend.notify("diff", chat.id, { is_whole_chat = argument == "all" })
    end,
  },
  rules = {
    description = "List this workspace's rules, and remove a saved one",
    run = function(chat)
      -- The terminal's are known once it has connected.
      chats.query(chat, { kind = "ready" }, function()
        chats.request(chat, "rules", {}, function(rules)
          pick_rule(chat, rules)
        end)
      end)
    end,
  },
  tasks = {
    description = "List the commands and subagents that run, and stop one",
    run = function(chat)
      chats.query(chat, { kind = "tasks" }, function(tasks)
        pick_task(chat, tasks)
      end)
    end,
  },
  mcp = {
    description = "Show each MCP server's state and tools",
    run = function(chat)
      chats.query(chat, { kind = "mcp_servers" }, function(servers)
        show_servers(chat, servers)
      end)
    end,
  },
}
