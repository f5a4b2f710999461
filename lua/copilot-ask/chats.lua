-- The editor's side of each chat, kept in step with the backend.
local backend = require("copilot-ask.backend")
local config = require("copilot-ask.config")
local denied = require("copilot-ask.denied")
local notify = require("copilot-ask.notify")
local pending = require("copilot-ask.pending")
local prompt = require("copilot-ask.prompt")
local status = require("copilot-ask.status")
local transcript = require("copilot-ask.transcript")
local windows = require("copilot-ask.windows")

local M = {}

---@class copilot_ask.Chat
---@field id integer
---@field agent string
---@field workspace string
---@field directory string the working directory when the chat began
---@field status copilot_ask.Status as last reported
---@field is_open boolean the running backend has this chat
---@field in_turn boolean
---@field outbox table<integer, copilot_ask.Draft> by ticket, until sent or returned
---@field requests table<integer, { draft?: copilot_ask.Draft, callback: fun(result: any) }> by ticket
---@field mode? string the option's when it first connected, or chosen with /mode
---@field custom_agent? string
---@field attach? integer the port of the terminal whose session it is
---@field overtaken? integer when a request went away while the user may have been answering it
---@field was_typing? boolean at that time
---@field typing_for? string the question that the prompt window was empty for
---@field pending copilot_ask.Pending[]
---@field offers table<string, copilot_ask.Offer> by the id of their request
---@field turn integer counts the prompts sent
---@field trails table<integer, table<string, copilot_ask.Trail>> by turn and path
---@field model? { id: string, effort?: string } chosen with /model
---@field denials copilot_ask.Denial[]
---@field selections copilot_ask.Excerpt[] for the next prompt
---@field draft string the prompt's text, kept for when its buffer is gone
---@field saved string the unsent text that is on disk
---@field recall? { index: integer, prompts: table<integer, string> } while browsing the history
---@field prompt? integer
---@field view? copilot_ask.View

---@type table<integer, copilot_ask.Chat>
M.all = {}
---@type copilot_ask.Chat?
M.current = nil
---@type string? how far /install is
M.installing = nil

local last_chat, last_ticket = 0, 0

---@param chat copilot_ask.Chat
local function publish(chat)
  local is_sending = next(chat.outbox) and chat.status.activity == "idle"
  local shown = vim.tbl_extend(
    "force",
    chat.status,
    { activity = is_sending and "working" or nil, custom_agent = chat.custom_agent, installing = M.installing }
  )
  windows.set_title(chat, shown)
  if chat == M.current then
    status.publish(shown)
  end
end

M.publish = publish

---@param chat copilot_ask.Chat
local function end_turn(chat)
  chat.in_turn = false
  local data = { chat = chat.id }
  vim.api.nvim_exec_autocmds("User", { pattern = "CopilotAskTurnEnd", modeline = false, data = data })
end

---@param chat copilot_ask.Chat
---@param ticket integer
local function hand_back(chat, ticket)
  local draft = chat.outbox[ticket]
  chat.outbox[ticket] = nil
  if draft then
    prompt.restore(chat, draft)
  end
end

---The backend doesn't have this chat any more, or never got it.
---@param chat copilot_ask.Chat
---@param failure? string
local function close(chat, failure)
  local refused = next(chat.outbox) and "No active session. " or ""
  for ticket in vim.iter(vim.fn.sort(vim.tbl_keys(chat.outbox), "n")):rev() do
    hand_back(chat, ticket)
  end
  pending.update(chat, {})
  chat.is_open, chat.requests, chat.offers = false, {}, {}
  chat.status = vim.tbl_extend("force", chat.status, { activity = "idle", stalled = false })
  chat.status.connection, chat.status.error = failure and "error" or "disconnected", failure
  transcript.show_problem(chat, failure or "The backend stopped. Ask again, or run /connect.")
  publish(chat)
  if failure and chat == M.current then
    notify("error", refused .. failure)
  end
  if chat.in_turn then
    end_turn(chat)
  end
end

M.close = close

---@type table<string, fun(chat: copilot_ask.Chat, news: copilot_ask.News)>
local on_news = {
  sent = function(chat, news)
    chat.outbox[news.ticket], chat.in_turn, chat.turn = nil, true, chat.turn + 1
    prompt.save(chat)
    publish(chat)
  end,
  returned = function(chat, news)
    hand_back(chat, news.ticket)
    publish(chat)
  end,
  message = function(_, news)
    notify(news.level, news.text)
  end,
  findings = function(_, news)
    require("copilot-ask.findings").show(news.findings)
  end,
  files_touched = function()
    require("copilot-ask.files").reload_all()
  end,
  turn_ended = end_turn,
}

---@param chat copilot_ask.Chat
---@param wanted { id: integer, ticket?: integer, need: copilot_ask.Need }
local function supply(chat, wanted)
  -- A tool's need has no draft, nor has that of a prompt which was withdrawn.
  local draft = chat.outbox[wanted.ticket] or (chat.requests[wanted.ticket] or {}).draft
  require("copilot-ask.supply").read(
    wanted.need,
    chat,
    draft or { text = "", selections = {} },
    function(excerpts, problem)
      backend.notify(
        "supply",
        chat.id,
        { id = wanted.id, excerpts = excerpts or {}, problem = not excerpts and problem or nil }
      )
    end
  )
end

---@param chat copilot_ask.Chat
---@param reply { ticket: integer, result?: any, problem?: string }
local function settle(chat, reply)
  local request = chat.requests[reply.ticket]
  chat.requests[reply.ticket] = nil
  if reply.problem then
    notify("error", reply.problem)
  elseif request and reply.result then
    -- Scheduled, since a picker may wait for the user, and updates must not.
    vim.schedule(function()
      request.callback(reply.result)
    end)
  end
end

---@type copilot_ask.Listener
local listener = {
  on_update = function(update)
    local chat = M.all[update.chat]
    if not chat then
      return
    elseif update.wanted then
      supply(chat, update.wanted)
    end
    if update.frame then
      transcript.draw(chat, update.frame)
    end
    if update.denials then
      local known = {}
      for _, denial in ipairs(chat.denials) do
        known[denial.part] = denial
      end
      for index, denial in ipairs(update.denials) do
        -- What Lua has learnt of the call stays with it.
        update.denials[index] = vim.tbl_extend("force", known[denial.part] or {}, denial)
      end
      chat.denials = update.denials
      if chat == M.current then
        denied.update(chat)
      end
    end
    local requests = update.pending and pending.update(chat, update.pending) or {}
    for _, reported in ipairs(update.statuses) do
      chat.status = reported
      publish(chat)
    end
    for _, request in ipairs(requests) do
      pending.announce(chat, request)
    end
    for _, news in ipairs(update.news) do
      on_news[news.kind](chat, news)
    end
    for _, reply in ipairs(update.replies) do
      settle(chat, reply)
    end
    if update.refusal then
      close(chat, ("The backend refused a request: %s."):format(update.refusal))
    end
  end,
  on_exit = function(failure)
    for _, chat in ipairs(M.list()) do
      if chat.is_open then
        close(chat, failure)
      end
    end
  end,
}

---@param chat copilot_ask.Chat
function M.select(chat)
  if M.current ~= chat then
    M.current = chat
    denied.update(chat)
  end
  publish(chat)
end

---@return copilot_ask.Chat[] chats oldest first
function M.list()
  local list = {}
  for _, chat in vim.spairs(M.all) do
    table.insert(list, chat)
  end
  return list
end

---@return string
function M.workspace_here()
  local cwd = vim.fn.getcwd()
  return vim.fs.root(cwd, ".git") or cwd
end

---@return string
function M.workspace()
  return M.current and M.current.workspace or M.workspace_here()
end

---@param session? string a stored session of the current chat's workspace
---@param agent? string
---@return copilot_ask.Chat
function M.new(session, agent)
  last_chat = last_chat + 1
  local chat = {
    id = last_chat,
    agent = agent or session and M.current and M.current.agent or config.get().agent,
    workspace = session and M.workspace() or M.workspace_here(),
    directory = session and M.current and M.current.directory or vim.fn.getcwd(),
    status = status.initial(),
    is_open = false,
    in_turn = false,
    outbox = {},
    requests = {},
    denials = {},
    pending = {},
    offers = {},
    turn = 0,
    trails = {},
    selections = {},
  }
  chat.status.session, chat.status.agent = session, chat.agent
  chat.status.model = chat.agent == config.get().agent and chat.status.model or nil
  chat.draft = require("copilot-ask.store").claim_drafts(chat)
  chat.saved = chat.draft
  M.all[chat.id] = chat
  M.select(chat)
  return chat
end

---A new chat with this agent. If the current one is unused, its draft comes along.
---@param agent string
---@return copilot_ask.Chat
function M.fresh(agent)
  local before = M.current
  local chat = M.new(nil, agent)
  if before and not before.status.title and not next(before.outbox) then
    require("copilot-ask.buffers").discard(before)
  end
  return chat
end

---Starts the backend if need be, and has it connect the chat with the options as they are now.
---@param chat copilot_ask.Chat
function M.connect(chat)
  -- A mistyped `provider` or `secrets` would send text where the user didn't mean it to go.
  local options, problem = config.get()
  problem = problem
    or M.installing and "The backend is being installed. Ask again when it is done."
    or backend.start(options, listener)
  if problem then
    return close(chat, problem)
  end
  chat.mode = chat.mode or options.mode
  backend.notify("connect", chat.id, {
    workspace = chat.workspace,
    directory = chat.directory,
    session = chat.status.session,
    model = chat.model,
    custom_agent = chat.custom_agent,
    attach = chat.attach,
    settings = config.settings(chat),
  })
  if not chat.is_open then
    backend.notify("redraw", chat.id)
    chat.is_open = true
    chat.status = vim.tbl_extend("force", chat.status, { connection = "connecting" })
    chat.status.error = nil
    publish(chat)
  end
end

---@param chat copilot_ask.Chat
function M.ensure_open(chat)
  if not chat.is_open then
    M.connect(chat)
  end
end

---Keeps the draft until the backend has it in the transcript, so that no failure can lose it.
---@param chat copilot_ask.Chat
---@param method "ask"|"retry"|"allow_and_retry"
---@param draft copilot_ask.Draft
---@param part? integer the denied call
function M.send(chat, method, draft, part)
  last_ticket = last_ticket + 1
  local ticket = last_ticket
  chat.outbox[ticket] = draft
  M.ensure_open(chat)
  if chat.is_open then
    backend.notify(method, chat.id, { ticket = ticket, draft = draft, part = part, settings = config.settings(chat) })
    publish(chat)
  end
end

---Calls back with the result. A failure is shown to the user instead.
---@param chat copilot_ask.Chat
---@param method string
---@param arguments table
---@param callback fun(result: any)
function M.request(chat, method, arguments, callback)
  M.ensure_open(chat)
  if chat.is_open then
    last_ticket = last_ticket + 1
    chat.requests[last_ticket] = { draft = arguments.draft, callback = callback }
    backend.notify(
      method,
      chat.id,
      vim.tbl_extend("error", arguments, { ticket = last_ticket, settings = config.settings(chat) })
    )
  end
end

---@param chat copilot_ask.Chat
---@param query table see `Query` in src/agent/queries.rs
---@param callback fun(result: any)
function M.query(chat, query, callback)
  M.request(chat, "query", { query = query }, callback)
end

local group = vim.api.nvim_create_augroup("copilot-ask.chats", {})

-- A new command line is typed with the requests in view as they are now.
vim.api.nvim_create_autocmd("CmdlineEnter", {
  group = group,
  callback = function()
    for _, chat in pairs(M.all) do
      chat.was_typing = prompt.trimmed(chat) ~= "" and chat.was_typing or nil
    end
  end,
})

vim.api.nvim_create_autocmd("VimLeavePre", {
  group = group,
  callback = function()
    vim.iter(M.list()):each(prompt.save)
  end,
})

return M
