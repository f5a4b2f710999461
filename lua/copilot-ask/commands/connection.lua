-- Commands for connecting and signing in, and for finding out why that failed.
local backend = require("copilot-ask.backend")
local buffers = require("copilot-ask.ui.buffers")
local chats = require("copilot-ask.chat.chats")
local config = require("copilot-ask.config")
local notify = require("copilot-ask.ui.notify")
local windows = require("copilot-ask.ui.windows")

---@param chat copilot_ask.Chat
local function confirm_login(chat)
  for _, name in ipairs(chat.agent == "copilot" and { "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN" } or {}) do
    if (vim.env[name] or "") ~= "" then
      return notify("warning", ("$%s overrules this login. Unset it, and start Neovim again."):format(name))
    end
  end
  notify("info", "Signed in.")
end

---@param chat copilot_ask.Chat
---@param argument string
local function login(chat, argument)
  local command = config.login_command(chat.agent)
  if not command then
    buffers.show(chat)
    -- Connecting asks how to sign in, if that is what failed.
    if chat.status.connection ~= "connected" then
      return chats.connect(chat)
    end
    return chats.query(chat, { kind = "login" }, function()
      notify("info", "Signed in.")
    end)
  end
  vim.list_extend(command, vim.split(argument, "%s+", { trimempty = true }))
  if vim.fn.executable(command[1]) == 0 then
    return notify(
      "error",
      ("The Copilot CLI `%s` is missing. Run `npm install -g @github/copilot`."):format(command[1])
    )
  end
  windows.hide_floats()
  vim.cmd("botright 12new")
  local buf = vim.api.nvim_get_current_buf()
  vim.fn.jobstart(command, {
    term = true,
    on_exit = function(_, code)
      if code ~= 0 then
        return notify("error", "The login did not finish. Run /login to try again.")
      end
      pcall(vim.api.nvim_buf_delete, buf, { force = true })
      backend.notify("signed_in", chat.id)
      chat = chats.all[chat.id] or chats.current
      for _, it in ipairs(chats.list()) do
        if it == chat or it.agent == chat.agent and it.status.connection == "error" then
          chats.connect(it)
        end
      end
      confirm_login(chat)
    end,
  })
  vim.cmd.startinsert()
end

---@type table<string, copilot_ask.Command>
return {
  connect = {
    description = "Connect again after an error",
    run = function(chat)
      if chat.status.connection == "connected" then
        return notify("info", "Already connected. A change of `cli` or `provider` takes a /new chat.")
      end
      chats.connect(chat)
    end,
  },
  login = { description = "Sign in to the agent", takes_argument = true, run = login },
  log = {
    description = "Open the backend's log",
    run = function()
      if not vim.uv.fs_stat(backend.log_file) then
        return notify("info", "Nothing is logged yet.")
      end
      windows.hide_floats()
      vim.cmd.sview({ backend.log_file, magic = { file = false, bar = false }, mods = { split = "botright" } })
      vim.cmd("stopinsert | $")
    end,
  },
}
