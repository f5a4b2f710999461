-- Commands about what the model may do, and about what it did.
local backend = require("copilot-ask.backend")
local chats = require("copilot-ask.chat.chats")
local notify = require("copilot-ask.ui.notify")
local pending = require("copilot-ask.chat.pending")

local MODES = {
  passive = "no tool runs",
  read = "the model may read and search the workspace",
  agent = "edits are reviewed, and commands ask first",
  auto = "edits apply at once, and commands run unasked in a sandbox",
}
local MODE_NAMES = { "passive", "read", "agent", "auto" }

---@param chat copilot_ask.Chat
---@param mode? string
local function set_mode(chat, mode)
  if mode and not MODES[chat.status.mode] then
    -- The backend says why it can't.
    backend.notify("set_mode", chat.id, { mode = mode })
  elseif mode then
    chat.mode = mode
    chats.ensure_open(chat)
    backend.notify("set_mode", chat.id, { mode = mode })
    notify("info", ("In %s mode, %s."):format(mode, MODES[mode]))
  end
end

---An unmanaged agent has modes of its own. Without a name, the user picks one.
---@param chat copilot_ask.Chat
---@param name string
local function set_own_mode(chat, name)
  if name ~= "" then
    return chats.query(chat, { kind = "set_own_mode", name = name }, function()
      notify("info", ("The agent is now in its mode %s."):format(name))
    end)
  end
  chats.query(chat, { kind = "own_modes" }, function(modes)
    if #modes == 0 then
      return notify("info", "This agent is unmanaged, and has no modes of its own.")
    end
    vim.ui.select(modes, {
      prompt = "The agent's mode",
      format_item = function(mode)
        local text = mode.name .. (mode.is_current and " (current)" or "")
        text = mode.description == "" and text or text .. ": " .. mode.description
        return (text:gsub("%c", " "))
      end,
    }, function(mode)
      if mode then
        set_own_mode(chat, mode.id)
      end
    end)
  end)
end

---@param chat copilot_ask.Chat
---@param name? string
local function set_custom_agent(chat, name)
  chats.query(chat, { kind = "set_custom_agent", name = name }, function()
    chat.custom_agent = name
    chats.publish(chat)
    notify("info", name and ("The custom agent is now %s."):format(name) or "Back to the default agent.")
  end)
end

---@type table<string, copilot_ask.Command>
return {
  agent = {
    description = "Start a chat with another agent",
    takes_argument = true,
    choices = function(_, callback)
      local config = require("copilot-ask.config")
      callback(config.agent_names((config.get())))
    end,
    run = function(chat, name, placement)
      local config = require("copilot-ask.config")
      local names = config.agent_names((config.get()))
      ---@param choice? string
      local function start(choice)
        if choice then
          chat = chats.fresh(choice)
          require("copilot-ask.ui.buffers").show(chat, placement)
          chats.connect(chat)
        end
      end
      if name == "" then
        vim.ui.select(names, { prompt = "Agent" }, start)
      elseif vim.list_contains(names, name) then
        start(name)
      else
        notify(
          "error",
          ("There is no agent %s. Use %s, or define it in `agents`."):format(name, table.concat(names, ", "))
        )
      end
    end,
  },
  mode = {
    description = "Choose what the model may do: passive, read, agent or auto",
    takes_argument = true,
    choices = function(chat, callback)
      if not chat or chat.status.mode ~= "unmanaged" then
        return callback(MODE_NAMES)
      end
      chats.query(chat, { kind = "own_modes" }, function(modes)
        callback(vim.tbl_map(function(mode)
          return mode.id
        end, modes))
      end)
    end,
    run = function(chat, mode)
      if chat.status.mode == "unmanaged" then
        return set_own_mode(chat, mode)
      elseif MODES[mode] then
        return set_mode(chat, mode)
      elseif mode ~= "" then
        return notify("error", ("There is no %s mode. Use /mode passive, read, agent or auto."):format(mode))
      end
      vim.ui.select(MODE_NAMES, {
        prompt = "Mode",
        format_item = function(name)
          return ("%s: %s"):format(name, MODES[name])
        end,
      }, function(choice)
        set_mode(chat, choice)
      end)
    end,
  },
  allow = {
    description = "Allow or accept what is waiting; `always` for the chat, `remember` for the workspace",
    choices = { "always", "remember" },
    answers = true,
    takes_argument = true,
    run = function(chat, argument)
      if argument ~= "" and argument ~= "always" and argument ~= "remember" then
        return notify("error", "Use /allow, /allow always or /allow remember.")
      end
      pending.answer_first(chat, argument == "" and "allow" or argument --[[@as "always"|"remember"]])
    end,
  },
  answer = {
    description = "Answer the question, with a choice, its number or your own text",
    choices = function(chat, callback)
      callback((chat.pending[1] or {}).choices or {})
    end,
    answers = true,
    takes_argument = true,
    run = function(chat, text)
      if text == "" and (chat.pending[1] or {}).kind == "question" then
        pending.answer_first(chat, "allow")
      elseif not pending.answer_question(chat, text) and text ~= "" then
        require("copilot-ask.chat.prompt").restore(chat, { text = "/answer " .. text, selections = {} })
      end
    end,
  },
  deny = {
    description = "Deny or reject it, with any reason for the model",
    answers = true,
    takes_argument = true,
    run = function(chat, reason)
      pending.answer_first(chat, "deny", reason)
    end,
  },
  ["custom-agent"] = {
    description = "Pick one of Copilot's custom agents",
    choices = function(chat, callback)
      chats.query(chat, { kind = "custom_agents" }, function(agents)
        callback(vim.tbl_map(function(it)
          return { word = it.name, menu = it.description }
        end, { { name = "default" }, unpack(agents) }))
      end)
    end,
    takes_argument = true,
    run = function(chat, name)
      if name ~= "" then
        return set_custom_agent(chat, name ~= "default" and name or nil)
      end
      chats.query(chat, { kind = "custom_agents" }, function(agents)
        if #agents == 0 then
          return notify("info", "There is no custom agent in .github/agents or ~/.copilot/agents.")
        end
        vim.ui.select({ {}, unpack(agents) }, {
          prompt = "Custom agent",
          format_item = function(agent)
            local label = (agent.name or "default") .. (agent.description and ": " .. agent.description or "")
            return label:gsub("%c", " ") .. (agent.name == chat.custom_agent and "  (current)" or "")
          end,
        }, function(agent)
          if agent then
            set_custom_agent(chat, agent.name)
          end
        end)
      end)
    end,
  },
}
