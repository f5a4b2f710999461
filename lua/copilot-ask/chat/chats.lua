-- The editor's side of each chat, and what it sends to the backend.
local backend = require("copilot-ask.backend")
local config = require("copilot-ask.config")
local denied = require("copilot-ask.ui.denied")
local notify = require("copilot-ask.ui.notify")
local pending = require("copilot-ask.chat.pending")
local prompt = require("copilot-ask.chat.prompt")
local status = require("copilot-ask.chat.status")
local store = require("copilot-ask.chat.store")
local transcript = require("copilot-ask.ui.transcript")

local M = {}

---A prompt that the editor holds until it is sent.
---@class copilot_ask.Unsent
---@field text string
---@field selections copilot_ask.Excerpt[]
---@field files? string[]
---@field directory? string
---@field surroundings? copilot_ask.Excerpt[]
---@field focus? copilot_ask.Focus
---@field prompt? string what a function of the user's gave for its /name
---@field buffer? copilot_ask.Excerpt
---@field source? { buf: integer, cursor: [integer, integer] } what `#buffer` means

---@class copilot_ask.Chat
---@field id integer
---@field agent string
---@field workspace string
---@field directory string the working directory when the chat began
---@field status copilot_ask.ShownStatus as last reported
---@field shown? copilot_ask.ShownStatus with what only the editor knows
---@field is_open boolean the running backend has this chat
---@field in_turn boolean
---@field outbox table<integer, copilot_ask.Unsent> by ticket, until sent or returned
---@field last_sent? copilot_ask.Unsent in case the server refuses it
---@field requests table<integer, { draft?: copilot_ask.Unsent, callback: fun(result: any) }> by ticket
---@field mode? string the option's when it first connected, or chosen with /mode
---@field custom_agent? string
---@field commands? copilot_ask.SlashCommand[] those of the agent
---@field attach? integer the port of the terminal whose session it is
---@field overtaken? integer when a request went away while the user may have been answering it
---@field was_typing? boolean at that time
---@field typing_for? string the question that the prompt window was empty for
---@field pending copilot_ask.Pending[]
---@field answered table<string, true> requests that the backend may list once more before it has the answer
---@field reviews table<string, copilot_ask.Review> by their ids, which their requests share
---@field model? { id: string, effort?: string } chosen with /model
---@field denials copilot_ask.DeniedCall[]
---@field applied_denials table<integer, true> by part: the edits that the user has applied from the list
---@field selections copilot_ask.Excerpt[] for the next prompt
---@field files string[] for the next prompt
---@field inline? copilot_ask.Inline set for the unseen chat of an inline edit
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

local last_chat = 0
local last_ticket = 0

---@param chat copilot_ask.Chat
function M.publish(chat)
  local is_sending = next(chat.outbox) and chat.status.activity == "idle"
  local shown = vim.tbl_extend(
    "force",
    chat.status,
    { activity = is_sending and "working" or nil, custom_agent = chat.custom_agent, installing = M.installing }
  )
  chat.shown = shown
  require("copilot-ask.ui.titles").refresh_transcript(chat)
  if chat == M.current then
    status.publish(shown)
  end
end

---@param chat copilot_ask.Chat
function M.end_turn(chat)
  chat.in_turn = false
  local data = { chat = chat.id }
  vim.api.nvim_exec_autocmds("User", { pattern = "CopilotAskTurnEnd", modeline = false, data = data })
end

---@param chat copilot_ask.Chat
---@param ticket integer
function M.hand_back(chat, ticket)
  local draft = chat.outbox[ticket]
  chat.outbox[ticket] = nil
  if draft then
    prompt.restore(chat, draft)
  end
end

---Forgets all that waits for the backend or for the user.
---@param chat copilot_ask.Chat
function M.drop_requests(chat)
  pending.update(chat, {})
  chat.requests = {}
  for _, id in ipairs(vim.tbl_keys(chat.reviews)) do
    require("copilot-ask.host.reviews").close({ review = id }, chat)
  end
end

---The backend doesn't have this chat any more, or never got it.
---@param chat copilot_ask.Chat
---@param failure? string
function M.close(chat, failure)
  if chat.inline then
    return require("copilot-ask.inline").fail(chat, failure or "The backend stopped. Ask again.")
  end
  local refused = next(chat.outbox) and "No active session. " or ""
  for ticket in vim.iter(vim.fn.sort(vim.tbl_keys(chat.outbox), "n")):rev() do
    M.hand_back(chat, ticket)
  end
  M.drop_requests(chat)
  chat.is_open = false
  chat.status = vim.tbl_extend("force", chat.status, { activity = "idle", stalled = false })
  chat.status.connection = failure and "error" or "disconnected"
  chat.status.error = failure
  transcript.show_problem(chat, failure or "The backend stopped. Ask again, or run /connect.")
  M.publish(chat)
  if failure and chat == M.current then
    notify("error", refused .. failure)
  end
  if chat.in_turn then
    M.end_turn(chat)
  end
end

---@param chat copilot_ask.Chat
function M.select(chat)
  if M.current ~= chat then
    M.current = chat
    denied.update(chat)
  end
  M.publish(chat)
end

---@return copilot_ask.Chat[] chats oldest first
function M.list()
  local list = {}
  for _, chat in vim.spairs(M.all) do
    table.insert(list, chat)
  end
  return list
end

---@param id string
---@return copilot_ask.Chat?
function M.of_session(id)
  return vim.iter(M.list()):find(function(chat)
    return chat.status.session == id
  end)
end

---@param chat copilot_ask.Chat
---@return boolean
function M.is_empty(chat)
  return not (chat.status.title or chat.attach or next(chat.outbox) or chat.selections[1] or chat.files[1])
    and prompt.text(chat) == ""
end

---A command may have removed the working directory.
---@return string
local function directory_here()
  return vim.uv.cwd() and vim.fn.getcwd() or M.current and M.current.workspace or vim.fs.normalize("~")
end

---@return string
function M.workspace_here()
  local cwd = directory_here()
  return vim.fs.root(cwd, ".git") or cwd
end

---@return string
function M.workspace()
  return M.current and M.current.workspace or M.workspace_here()
end

---@param session? string
---@param agent? string
---@return copilot_ask.Chat
local function create(session, agent)
  last_chat = last_chat + 1
  local chat = {
    id = last_chat,
    agent = agent or session and M.current and M.current.agent or config.get().agent,
    workspace = session and M.workspace() or M.workspace_here(),
    directory = session and M.current and M.current.directory or directory_here(),
    status = status.initial(),
    is_open = false,
    in_turn = false,
    outbox = {},
    requests = {},
    denials = {},
    pending = {},
    answered = {},
    reviews = {},
    applied_denials = {},
    selections = {},
    files = {},
    draft = "",
    saved = "",
  }
  chat.status.session = session
  chat.status.agent = chat.agent
  chat.status.model = chat.agent == config.get().agent and chat.status.model or nil
  M.all[chat.id] = chat
  return chat
end

---@param session? string a stored session of the current chat's workspace
---@param agent? string
---@return copilot_ask.Chat
function M.new(session, agent)
  local chat = create(session, agent)
  chat.draft = store.claim_drafts(chat)
  chat.saved = chat.draft
  M.select(chat)
  return chat
end

---@param inline copilot_ask.Inline
---@return copilot_ask.Chat
function M.new_inline(inline)
  local chat = create()
  chat.inline = inline
  chat.mode = "passive"
  return chat
end

---@return string? problem
function M.start_backend()
  -- A mistyped `provider` or `secrets` would send text where the user didn't mean it to go.
  local options, problem = config.get()
  return problem
    or M.installing and "The backend is being installed. Ask again when it is done."
    or backend.start(options, require("copilot-ask.backend.updates"))
end

---A new chat with this agent. If the current one is unused, its draft comes along.
---@param agent string
---@return copilot_ask.Chat
function M.fresh(agent)
  local before = M.current
  local chat = M.new(nil, agent)
  if before and not before.status.title and not next(before.outbox) then
    require("copilot-ask.ui.buffers").discard(before)
  end
  return chat
end

---Starts the backend if need be, and has it connect the chat with the options as they are now.
---@param chat copilot_ask.Chat
function M.connect(chat)
  local problem = M.start_backend()
  if problem then
    return M.close(chat, problem)
  end
  chat.mode = chat.mode or config.get().mode
  if not (chat.model or chat.status.session or chat.attach or config.settings(chat).model) then
    chat.model = store.last_model(chat)
  end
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
    chat.is_open = true
    if chat.view then
      chat.view.fit = nil
      transcript.fit(chat)
    end
    backend.notify("redraw", chat.id)
    chat.status = vim.tbl_extend("force", chat.status, { connection = "connecting" })
    chat.status.error = nil
    M.publish(chat)
  end
end

---@param chat copilot_ask.Chat
function M.ensure_open(chat)
  if not chat.is_open then
    M.connect(chat)
  end
end

---@param draft copilot_ask.Unsent
---@return copilot_ask.Draft
local function for_backend(draft)
  local sent = vim.tbl_extend("force", {}, draft)
  sent.source = nil
  return sent --[[@as copilot_ask.Draft]]
end

---Keeps the draft until the backend has it in the transcript, so that no failure can lose it.
---@param chat copilot_ask.Chat
---@param method "ask"|"retry"|"allow_and_retry"
---@param draft copilot_ask.Unsent
---@param part? integer the denied call
function M.send(chat, method, draft, part)
  last_ticket = last_ticket + 1
  local ticket = last_ticket
  chat.outbox[ticket] = draft
  transcript.follow(chat)
  M.ensure_open(chat)
  if chat.is_open then
    local sent = method == "ask" and for_backend(draft) or nil
    backend.notify(method, chat.id, { ticket = ticket, draft = sent, part = part, settings = config.settings(chat) })
    M.publish(chat)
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
    local sent = vim.tbl_extend("error", arguments, { ticket = last_ticket })
    if arguments.draft then
      sent.draft = for_backend(arguments.draft)
      sent.settings = config.settings(chat)
    end
    backend.notify(method, chat.id, sent)
  end
end

---@param chat copilot_ask.Chat
---@param query copilot_ask.Query
---@param callback fun(result: any)
function M.query(chat, query, callback)
  M.request(chat, "query", { query = query }, callback)
end

vim.api.nvim_create_autocmd("VimLeavePre", {
  group = vim.api.nvim_create_augroup("copilot-ask.chats", {}),
  callback = function()
    vim.iter(M.list()):each(prompt.save)
  end,
})

return M
