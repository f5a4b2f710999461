-- Edits that are asked for and reviewed in the file itself. Each has a passive chat that nobody sees.
local backend = require("copilot-ask.backend")
local capture = require("copilot-ask.host.capture")
local chats = require("copilot-ask.chat.chats")
local config = require("copilot-ask.config")
local groups = require("copilot-ask.ui.highlights")
local input = require("copilot-ask.inline.input")
local notify = require("copilot-ask.ui.notify")
local pending = require("copilot-ask.chat.pending")

local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("copilot-ask.inline")

---@class copilot_ask.Inline
---@field buf integer
---@field mark integer over the lines that it is about
---@field anchor copilot_ask.Anchor
---@field request string what was asked for last
---@field last_review? string the one that ends it

---@param inline copilot_ask.Inline
---@return integer? first
---@return integer? last
local function rows_of(inline)
  local mark = api.nvim_buf_is_loaded(inline.buf)
      and api.nvim_buf_get_extmark_by_id(inline.buf, namespace, inline.mark, { details = true })
    or {}
  return mark[1], mark[3] and mark[3].end_row
end

---@param inline copilot_ask.Inline
---@param progress? string without it, nothing shows
local function show(inline, progress)
  local first, last = rows_of(inline)
  if first then
    api.nvim_buf_set_extmark(inline.buf, namespace, first, 0, {
      id = inline.mark,
      end_row = last,
      strict = false,
      line_hl_group = progress and groups.CodeBlock or nil,
      virt_text = progress and progress ~= "" and { { "  " .. progress, groups.Waiting } } or nil,
    })
  end
end

---@param chat copilot_ask.Chat
local function erase(chat)
  local inline = chat.inline
  if inline and api.nvim_buf_is_valid(inline.buf) then
    api.nvim_buf_del_extmark(inline.buf, namespace, inline.mark)
  end
end

---@param chat copilot_ask.Chat
function M.finish(chat)
  erase(chat)
  if chat.inline then
    require("copilot-ask.host.anchors").lift(chat.inline.anchor)
  end
  backend.notify("discard", chat.id)
  chats.all[chat.id] = nil
  chats.drop_requests(chat)
end

---@param chat copilot_ask.Chat
---@param written? integer how many lines of code have come
function M.show_progress(chat, written)
  local inline = assert(chat.inline, "not inline")
  local request = vim.fn.strtrans(vim.fn.strcharpart(inline.request:match("[^\n]*"), 0, 40))
  local state = written and ("writing line %d"):format(written) or chat.in_turn and "thinking" or "starting"
  show(inline, ("%s is %s: %s"):format(chat.agent:gsub("^%l", string.upper), state, request))
end

---The request waits in the next input.
---@param chat copilot_ask.Chat
---@param reason? string
function M.fail(chat, reason)
  input.unsent = input.unsent ~= "" and input.unsent or chat.inline.request
  M.finish(chat)
  if reason then
    notify("error", reason)
  end
end

---A proposal shows in place. Anything else needs a chat to be answered in, so this one becomes that.
---@param chat copilot_ask.Chat
---@param request copilot_ask.Pending
---@return boolean is_on_screen
function M.receive(chat, request)
  local inline = assert(chat.inline, "not inline")
  local review = chat.reviews[request.id]
  if not review then
    erase(chat)
    chat.inline = nil
    return false
  end
  show(inline)
  inline.last_review = request.id
  return vim.fn.bufwinid(review.files[1].buf) ~= -1
end

---Asks why, and has the model try again.
---@param chat copilot_ask.Chat
function M.refine(chat)
  input.open("What should be different?", (rows_of(chat.inline) or 0) + 1, function(text)
    local request = chat.pending[1]
    if text and request then
      pending.answer(request.id, "reject", text)
    elseif text then
      input.unsent = text
    end
  end)
end

---@param chat copilot_ask.Chat
---@param reason string why its proposal is rejected, which asks again
function M.rejected(chat, reason)
  chat.inline.last_review = nil
  chat.inline.request = reason
  M.show_progress(chat)
end

---@param chat copilot_ask.Chat
---@param id string
function M.review_closed(chat, id)
  if chats.all[chat.id] and id == chat.inline.last_review then
    erase(chat)
    -- A failure to apply it is still on its way, and comes before the reply to any request.
    chats.request(chat, "list_prompts", {}, function()
      M.finish(chat)
    end)
  end
end

function M.stop_all()
  local running = vim.tbl_filter(function(chat)
    return chat.inline and not chat.pending[1]
  end, chats.list())
  vim.iter(running):each(M.fail)
end

---@param first integer
---@param last integer
---@return copilot_ask.Chat? chat whose proposal waits at these rows of the current buffer
local function waiting_at(first, last)
  return vim.iter(chats.list()):find(function(chat)
    local review = chat.inline and chat.inline.buf == api.nvim_get_current_buf() and pending.review(chat)
    local from, to = rows_of(review and chat.inline or { buf = -1 })
    return from and from <= last and first <= (to or from)
  end)
end

---For the selection, or else for new code at the cursor.
function M.start()
  local options, problem = config.get()
  local buf = api.nvim_get_current_buf()
  local is_selection = capture.in_visual_mode()
  local line = vim.fn.line(".")
  local selection, refusal = capture.selection(not is_selection and { line, line } or nil, options.max_bytes)
  problem = problem
    or refusal
    or vim.fn.getcmdwintype() ~= "" and "Close the command-line window first."
    or (vim.bo.buftype ~= "" or not vim.bo.modifiable or vim.bo.readonly) and "An inline edit needs a file that can be changed."
    or selection and selection.anchor.shape == "block" and "A block selection can't be replaced. Select whole lines."
    or nil
  if problem or not selection then
    return notify("error", problem or "")
  end
  local waiting = waiting_at(selection.first - 1, selection.last - 1)
  if waiting then
    return M.refine(waiting)
  end

  local mark = api.nvim_buf_set_extmark(buf, namespace, selection.first - 1, 0, { end_row = selection.last - 1 })
  local chat = chats.new_inline({ buf = buf, mark = mark, anchor = selection.anchor, request = "" })
  show(chat.inline, is_selection and "" or nil)
  -- The agent starts while the user types.
  chats.connect(chat)
  if not chats.all[chat.id] then
    return
  end
  input.open(is_selection and "Edit the selection" or "Write code here", selection.first, function(text)
    if not (text and chats.all[chat.id]) then
      input.unsent = text or input.unsent
      return M.finish(chat)
    end
    chat.inline.request = text
    require("copilot-ask.chat.store").remember(text)
    local draft = require("copilot-ask.chat.prompt").draft(
      (is_selection and "/edit " or "/insert ") .. text,
      { selection },
      {}
    )
    chats.send(chat, "ask", draft)
    M.show_progress(chat)
  end)
end

---@param chat copilot_ask.Chat
---@param news any
---@return boolean is_handled
function M.on_news(chat, news)
  if news.kind == "sent" then
    chat.outbox = {}
    chat.in_turn = true
    M.show_progress(chat)
  elseif news.kind == "no_proposal" then
    M.fail(chat, "No code came. " .. vim.fn.strcharpart(vim.trim(news.reason), 0, 1000))
  elseif news.kind == "message" and news.level == "error" then
    M.fail(chat, news.text)
  else
    return news.kind == "returned" or news.kind == "refused"
  end
  return true
end

return M
