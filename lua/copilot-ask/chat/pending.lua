-- The requests that wait for the user, as the backend last listed them.
local backend = require("copilot-ask.backend")
local notify = require("copilot-ask.ui.notify")
local windows = require("copilot-ask.ui.windows")

local M = {}

-- The model gets an answer as a tool's result, which is cut at 64 KiB.
local MAX_ANSWER_BYTES = 60000

local REACTION_MS = 700

---@class copilot_ask.Pending: copilot_ask.PendingRequest
---@field chat integer

---@type string? the request that was last brought on screen
local revealed

---@return copilot_ask.Pending[] requests of every chat
function M.list()
  local all = {}
  for _, chat in ipairs(require("copilot-ask.chat.chats").list()) do
    vim.list_extend(all, chat.pending)
  end
  return all
end

---@param requests copilot_ask.Pending[]
---@param id any
---@return copilot_ask.Pending?
local function find(requests, id)
  return vim.iter(requests):find(function(request)
    return request.id == id
  end)
end

---@param chat copilot_ask.Chat
---@param listed copilot_ask.PendingRequest[]
---@return copilot_ask.Pending[] new
function M.update(chat, listed)
  local before = chat.pending
  local answered = chat.answered
  local new = {}
  chat.pending = vim.tbl_filter(function(request)
    request --[[@as copilot_ask.Pending]].chat = chat.id
    return not answered[request.id]
  end, listed)
  for _, request in ipairs(before) do
    if chat.reviews[request.id] and not find(chat.pending, request.id) then
      require("copilot-ask.ui.review").hide(chat.reviews[request.id])
    end
  end
  for _, request in ipairs(chat.pending) do
    new[#new + 1] = not find(before, request.id) and request or nil
  end
  local typed = require("copilot-ask.chat.prompt").trimmed(chat)
  if before[1] and not (answered[before[1].id] or find(chat.pending, before[1].id)) then
    chat.overtaken = vim.uv.now()
    chat.was_typing = vim.fn.mode() == "c" or typed ~= "" and (chat.typing_for ~= nil or typed:find("^/") ~= nil)
    chat.typing_for = nil
  end
  M.follow_prompt(chat)
  return new
end

---Text that was begun before a question came is a prompt, and not its answer.
---@param chat copilot_ask.Chat
function M.follow_prompt(chat)
  local prompt = require("copilot-ask.chat.prompt")
  local first = chat.pending[1] or {}
  local is_empty = prompt.trimmed(chat) == ""
  chat.typing_for = first.kind == "question" and (is_empty or chat.typing_for == first.id) and first.id or nil
  prompt.refresh_title(chat)
end

---An answer that was meant for a request which a channel has just answered must not meet the next one.
---@param chat copilot_ask.Chat
---@param by_key? boolean
---@return boolean
function M.is_overtaken(chat, by_key)
  local is_late = chat.was_typing or by_key and chat.overtaken and vim.uv.now() - chat.overtaken < REACTION_MS
  chat.was_typing = nil
  chat.overtaken = nil
  if is_late then
    notify("warning", "That request was settled while you answered, so your answer was not used.")
  end
  return is_late or false
end

---@param chat copilot_ask.Chat
---@param request copilot_ask.Pending
function M.announce(chat, request)
  local review = chat.reviews[request.id]
  if review then
    -- The user has just typed `/undo` or `/diff`.
    require("copilot-ask.ui.review")[review.purpose == "edit" and "show" or "enter"](review)
  end
  local is_in_place = chat.inline and require("copilot-ask.inline").receive(chat, request)
  if not (is_in_place or chat.view and vim.fn.bufwinid(chat.view.buf) ~= -1) then
    notify("info", "Waiting for you. " .. request.title)
  end
  vim.api.nvim_exec_autocmds("User", { pattern = "CopilotAskWaiting", modeline = false, data = request })
end

---@param request copilot_ask.Pending
---@param choice? string without one, it is refused
---@param reason? string
---@return boolean was_taken
---@return string? problem
local function settle(request, choice, reason)
  if #(choice or "") + #(reason or "") > MAX_ANSWER_BYTES then
    return false, ("The answer is over the limit of %d bytes. Shorten it."):format(MAX_ANSWER_BYTES)
  end
  local chat = require("copilot-ask.chat.chats").all[request.chat]
  chat.answered[request.id] = true
  if chat.inline and choice ~= "accept" and reason and vim.trim(reason) ~= "" then
    require("copilot-ask.inline").rejected(chat, reason)
  end
  for _, window in ipairs(revealed == request.id and chat.view and vim.fn.win_findbuf(chat.view.buf) or {}) do
    vim.fn.win_execute(window, "normal! G$")
  end
  M.update(chat, chat.pending)
  backend.notify("answer", chat.id, { id = request.id, choice = choice, reason = reason })
  return true
end

---@param id any
---@param choice any
---@param reason? string
---@return boolean was_taken
---@return string? problem
function M.answer(id, choice, reason)
  local request = find(M.list(), id)
  if not request then
    return false, "No such request is pending."
  end
  local is_text = request.allows_free_text and type(choice) == "string" and vim.trim(choice) ~= ""
  if not (is_text or vim.list_contains(request.choices, choice)) then
    local allowed = request.allows_free_text and "some text" or "one of: " .. table.concat(request.choices, ", ")
    return false, ("The answer must be %s."):format(allowed)
  end
  return settle(request, choice, reason)
end

---Answers the first question with what the user typed, which may be the number of a choice.
---@param chat copilot_ask.Chat
---@param text string
---@return boolean was_taken
function M.answer_question(chat, text)
  local request = vim.iter(chat.pending):find(function(it)
    return it.kind == "question"
  end)
  ---@type boolean, string?
  local taken, problem = false, "No question is waiting."
  if request then
    local numbered = request.is_numbered and request.choices[tonumber(text:match("^%d+$") or "")]
    taken, problem = M.answer(request.id, numbered or text)
  end
  if problem then
    notify("error", problem)
  end
  return taken
end

---@param chat copilot_ask.Chat
---@param request copilot_ask.Pending
local function pick_answer(chat, request)
  local function type_one()
    require("copilot-ask.chat.prompt").start_command(chat, "/answer ")
  end
  if #request.choices == 0 then
    return type_one()
  end
  local items =
    vim.list_extend(vim.deepcopy(request.choices), { request.allows_free_text and "Something else…" or nil })
  vim.ui.select(items, { prompt = request.title, format_item = vim.fn.strtrans }, function(_, index)
    if index and index > #request.choices then
      return type_one()
    elseif index and not M.answer(request.id, request.choices[index]) then
      notify("info", "That question has its answer already.")
    end
  end)
end

---Nothing is allowed unseen: a request that is off screen is brought there instead.
---@param chat copilot_ask.Chat
---@param request copilot_ask.Pending
---@return boolean was_seen
local function reveal(chat, request)
  local window = chat.view and vim.fn.bufwinid(chat.view.buf) or -1
  local last = window ~= -1 and vim.fn.line("$", window) or 0
  local first = last
  while first > 1 and (chat.view.roles[first - 1] or {}).kind ~= "request" do
    first = first - 1
  end
  -- The chat shows only the start of a long diff in any case.
  local has_start = window ~= -1 and (request.kind == "edit" or vim.fn.line("w0", window) <= first)
  if window ~= -1 and (revealed == request.id or has_start and vim.fn.line("w$", window) >= last - 1) then
    return true
  end
  require("copilot-ask.ui.buffers").show(chat)
  revealed = window ~= -1 and request.id or nil
  local is_tall = window ~= -1
    and vim.api.nvim_win_text_height(window, { start_row = first - 1 }).all > vim.fn.winheight(window)
  vim.fn.win_execute(assert(windows.find("chat")), is_tall and ("normal! %dGzt"):format(first) or "normal! G$")
  notify("info", "This is the request. Answer it again to allow it.")
  return false
end

---Answers the request that the chat shows.
---@param chat copilot_ask.Chat
---@param answer "allow"|"always"|"remember"|"deny"
---@param reason? string
function M.answer_first(chat, answer, reason)
  local request = chat.pending[1]
  if not request then
    return notify("info", "Nothing is waiting for an answer.")
  elseif answer == "deny" then
    local _, problem = settle(request, nil, reason)
    if problem then
      require("copilot-ask.chat.prompt").restore(chat, { text = "/deny " .. reason, selections = {} })
      notify("error", problem)
    end
  elseif request.kind == "question" then
    pick_answer(chat, request)
  elseif answer ~= "allow" and not vim.list_contains(request.choices, "always") then
    notify("error", "This needs your approval each time. Use /allow.")
  elseif answer ~= "allow" and not vim.list_contains(request.choices, answer) then
    notify("error", "No narrow rule covers this. Use /allow or /allow always.")
  elseif not reveal(chat, request) then
    return
  elseif chat.reviews[request.id] and answer == "allow" then
    require("copilot-ask.ui.review").decide(chat.reviews[request.id], "all", true)
  else
    M.answer(request.id, answer == "allow" and request.choices[1] or answer)
  end
end

---@param chat copilot_ask.Chat
---@return copilot_ask.Review? review of the first edit that waits
function M.review(chat)
  local request = vim.iter(chat.pending):find(function(it)
    return chat.reviews[it.id]
  end)
  return request and chat.reviews[request.id]
end

-- A new command line is typed with the requests in view as they are now.
vim.api.nvim_create_autocmd("CmdlineEnter", {
  group = vim.api.nvim_create_augroup("copilot-ask.pending", {}),
  callback = function()
    for _, chat in pairs(require("copilot-ask.chat.chats").all) do
      chat.was_typing = require("copilot-ask.chat.prompt").trimmed(chat) ~= "" and chat.was_typing or nil
    end
  end,
})

return M
