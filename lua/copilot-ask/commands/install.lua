-- `/install`, and its progress in the current chat.
local buffers = require("copilot-ask.ui.buffers")
local chats = require("copilot-ask.chat.chats")
local notify = require("copilot-ask.ui.notify")

---@param progress? string
local function show(progress)
  chats.installing = progress
  chats.publish(chats.current)
  if progress and not chats.current.is_open then
    local text = ("Installing the backend: %s… /stop cancels."):format(progress)
    require("copilot-ask.ui.transcript").show_problem(chats.current, text, "Muted")
  end
end

---@param problem? string
local function finish(problem)
  local chat = chats.current --[[@as copilot_ask.Chat]]
  show(nil)
  if not problem and require("copilot-ask.backend.install").version() ~= require("copilot-ask.backend").version then
    problem = "The plugin was updated, and its backend is installed. Restart Neovim to use them."
  end
  if problem and chat.is_open then
    return notify("error", problem)
  elseif problem then
    return chats.close(chat, problem)
  end
  local has_question = require("copilot-ask.chat.prompt").trimmed(chat) ~= ""
  notify("info", "The backend is installed." .. (has_question and " Your question waits in the prompt window." or ""))
  chats.ensure_open(chat)
end

---@type table<string, copilot_ask.Command>
return {
  install = {
    description = "Download or build the backend",
    run = function(chat, _, placement)
      if chats.installing then
        return notify("info", "The backend is being installed.")
      elseif require("copilot-ask.config").get().backend then
        return notify("error", "The `backend` option names a binary of your own. Remove it to use /install.")
      end
      buffers.show(chat, placement)
      chat.status.error = not chat.is_open and "The backend is being installed." or nil
      show("installing")
      require("copilot-ask.backend.install").start(show, finish)
    end,
  },
}
