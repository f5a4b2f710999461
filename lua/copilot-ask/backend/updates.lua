-- Carries out what the backend reports about each chat.
local chats = require("copilot-ask.chat.chats")
local denied = require("copilot-ask.ui.denied")
local later = require("copilot-ask.later")
local notify = require("copilot-ask.ui.notify")
local pending = require("copilot-ask.chat.pending")
local prompt = require("copilot-ask.chat.prompt")
local transcript = require("copilot-ask.ui.transcript")

require("copilot-ask.host.saves")

local M = {}

---@type table<string, fun(chat: copilot_ask.Chat, news: any)>
local on_news = {
  sent = function(chat, news)
    chat.last_sent = chat.outbox[news.ticket]
    chat.outbox[news.ticket] = nil
    chat.in_turn = true
    prompt.save(chat)
    chats.publish(chat)
  end,
  returned = function(chat, news)
    chats.hand_back(chat, news.ticket)
    chats.publish(chat)
  end,
  refused = function(chat)
    prompt.restore(chat, chat.last_sent or { text = "", selections = {} })
    chat.last_sent = nil
  end,
  message = function(_, news)
    notify(news.level, news.text)
  end,
  findings = function(_, news)
    require("copilot-ask.ui.findings").show(news.findings)
  end,
  files_touched = function() end,
  commands = function(chat, news)
    chat.commands = news.commands
  end,
  no_proposal = function() end,
  turn_ended = function(chat)
    require("copilot-ask.ui.proposals").locate(chat)
    chats.end_turn(chat)
  end,
}

---@param chat copilot_ask.Chat
---@param reply copilot_ask.Replied
local function settle(chat, reply)
  local request = chat.requests[reply.ticket]
  chat.requests[reply.ticket] = nil
  if reply.problem then
    notify("error", reply.problem)
  elseif request and reply.result then
    -- Scheduled, since a picker may wait for the user, and updates must not.
    later.schedule(function()
      request.callback(reply.result)
    end)
  end
end

---@param update copilot_ask.EditorUpdate
local function carry_out(update)
  local chat = chats.all[update.chat]
  if not chat then
    return
  elseif update.wanted then
    require("copilot-ask.host").answer(chat, update.wanted)
  end
  if update.frame and chat.inline and update.frame.open_block then
    require("copilot-ask.inline").show_progress(chat, update.frame.footer - update.frame.open_block - 1)
  elseif update.frame then
    transcript.draw(chat, update.frame)
  end
  if update.denials then
    local kept = update.denials.kept
    local has_only_grown = kept > 0 and kept == #chat.denials
    chat.denials = vim.list_extend(vim.list_slice(chat.denials, 1, kept), update.denials.added)
    if chat == chats.current then
      denied.update(chat, has_only_grown and kept or nil)
    end
  end
  local requests = update.pending and pending.update(chat, update.pending) or {}
  if update.pending and not update.pending[1] then
    chat.answered = {}
  end
  for _, reported in ipairs(update.statuses) do
    chat.status = reported --[[@as copilot_ask.ShownStatus]]
    chats.publish(chat)
  end
  for _, request in ipairs(requests) do
    pending.announce(chat, request)
  end
  for _, news in ipairs(update.news) do
    if not (chat.inline and require("copilot-ask.inline").on_news(chat, news)) then
      on_news[news.kind](chat, news)
    end
  end
  for _, reply in ipairs(update.replies) do
    settle(chat, reply)
  end
  if update.refusal then
    chats.close(chat, ("The backend refused a request: %s."):format(update.refusal))
  end
end

---@param update copilot_ask.EditorUpdate
function M.on_update(update)
  for _, news in ipairs(update.news) do
    if news.kind == "files_touched" then
      return require("copilot-ask.host.files").reload_all(function()
        carry_out(update)
      end)
    end
  end
  carry_out(update)
end

---@param failure? string
function M.on_exit(failure)
  for _, chat in ipairs(chats.list()) do
    if chat.is_open then
      chats.close(chat, failure)
    end
  end
end

return M
