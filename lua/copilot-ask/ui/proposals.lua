-- Finds the code block or denied edit that the user means, and yanks, previews or applies it.
local backend = require("copilot-ask.backend")
local chats = require("copilot-ask.chat.chats")
local denied = require("copilot-ask.ui.denied")
local files = require("copilot-ask.host.files")
local notify = require("copilot-ask.ui.notify")
local pending = require("copilot-ask.chat.pending")
local review = require("copilot-ask.ui.review")

local M = {}

local last_review = 0

---@class copilot_ask.Block
---@field row integer
---@field text string
---@field last integer the row of its last line of code

---@param view copilot_ask.View
---@param row integer any row of the block, or a fence of it
---@return copilot_ask.Block?
local function block_at(view, row)
  local roles = view.roles
  local role = view.roles[row] or {}
  local above = roles[row - 1] or {}
  local below = roles[row + 1] or {}
  local fence = role.block or role.kind == "fence" and (below.block == row and row or above.block)
  if not fence then
    return nil
  end
  local last = fence
  while (roles[last + 1] or {}).block == fence do
    last = last + 1
  end
  local lines = vim.api.nvim_buf_get_lines(view.buf, fence + 1, last + 1, true)
  for index, line in ipairs(lines) do
    lines[index] = line:sub(roles[fence + index].column + 1)
  end
  return { row = fence, text = table.concat(lines, "\n"), last = last }
end

---In quickfix, the entry under the cursor. In the transcript, the nearest proposal at or above
---the cursor. Anywhere else, the last one. The search stays within one turn.
---@param chat copilot_ask.Chat
---@return copilot_ask.Block?
---@return copilot_ask.DeniedCall?
local function find(chat)
  local view = chat.view
  local entry = denied.under_cursor(chat)
  if entry or not view then
    return nil, entry
  end
  local edits_by_row = {}
  for _, denial in ipairs(chat.denials) do
    edits_by_row[denial.row] = denial.is_edit and denial
  end
  local in_transcript = vim.api.nvim_get_current_buf() == view.buf
  for row = (in_transcript and vim.fn.line(".") or vim.api.nvim_buf_line_count(view.buf)) - 1, 0, -1 do
    local block = block_at(view, row)
    if block or edits_by_row[row] or (view.roles[row] or {}).kind == "header" then
      return block, edits_by_row[row]
    end
  end
end

---@return copilot_ask.EditorPlaces
local function editor_places()
  local window = require("copilot-ask.host.capture").source_window()
  local buf = window and vim.api.nvim_win_get_buf(window)
  local message = vim.iter(vim.api.nvim_list_bufs()):find(function(it)
    return vim.api.nvim_buf_is_loaded(it) and vim.bo[it].filetype == "gitcommit" and vim.bo[it].buftype == ""
  end)
  local places = vim.empty_dict()
  places.commit_message = message and vim.api.nvim_buf_get_name(message)
  if window and buf and vim.bo[buf].buftype == "" then
    local row = vim.api.nvim_win_get_cursor(window)[1] - 1
    places.cursor = { path = vim.api.nvim_buf_get_name(buf), buffer = buf, language = vim.bo[buf].filetype, row = row }
  end
  return places
end

---Has the backend say on each block of the last answer where it would go.
---@param chat copilot_ask.Chat
function M.locate(chat)
  if not chat.inline then
    backend.notify("locate_blocks", chat.id, { editor = editor_places() })
  end
end

---@param written copilot_ask.FileWrite[]
local function show_applied(written)
  local names = vim.tbl_map(function(file)
    return files.name(file.path)
  end, written)
  review.go_to(written[1].buffer --[[@as integer]], (written[1].hunks[1] or { first = 0 }).first)
  notify("info", ("Changed %s. It is not saved; `u` undoes it."):format(table.concat(names, ", ")))
end

---Has the backend work the change out, and then preview or write it. Each buffer is left unsaved.
---@param chat copilot_ask.Chat
---@param method "apply_block"|"apply_denied"
---@param arguments table
local function start(chat, method, arguments)
  review.discard_preview()
  chats.ensure_open(chat)
  if not chat.is_open then
    return
  end
  last_review = last_review + 1
  local id = tostring(last_review)
  local role = vim.api.nvim_get_current_buf() == chat.view.buf and (chat.view.roles[vim.fn.line(".") - 1] or {})
  local may_scroll = role and role.kind ~= "code" and role.kind ~= "fence" and not arguments.previews
  chat.reviews[id] = {
    files = {},
    scrolled_at = may_scroll and vim.uv.hrtime() or nil,
    on_written = function(written)
      if arguments.part then
        chat.applied_denials[arguments.part] = true
      end
      show_applied(written)
    end,
  }
  backend.notify(method, chat.id, vim.tbl_extend("error", arguments, { review = id }))
  backend.settle(function()
    return not chat.reviews[id] or chat.reviews[id].files[1] ~= nil
  end)
end

---@param chat copilot_ask.Chat
---@param previews boolean
---@param takes_all? boolean every block of the answer
local function propose(chat, previews, takes_all)
  local block, denial = find(chat)
  if denial and denial.is_edit then
    return start(chat, "apply_denied", { part = denial.part, previews = previews })
  elseif not block then
    return notify("error", denial and "That call is not an edit." or "There is no code block or denied edit here.")
  end
  local line = vim.api.nvim_get_current_buf() == chat.view.buf and vim.fn.line(".")
  -- A cursor at the very end only follows the answer.
  local is_inside = line and line <= block.last + 2 and line < vim.fn.line("$")
  local which = takes_all and "all" or is_inside and "this" or "last"
  start(chat, "apply_block", { row = block.row, which = which, editor = editor_places(), previews = previews })
end

---An edit that waits comes before any code block.
---@param chat copilot_ask.Chat
function M.preview(chat)
  local waiting = not denied.under_cursor(chat) and pending.review(chat)
  if waiting then
    return review.enter(waiting)
  end
  propose(chat, true)
end

---@param chat copilot_ask.Chat
function M.preview_all(chat)
  propose(chat, true, true)
end

---@param chat copilot_ask.Chat
function M.apply(chat)
  if (chat.pending[1] or {}).kind == "edit" and not denied.under_cursor(chat) then
    return pending.answer_first(chat, "allow")
  end
  propose(chat, false)
end

---@param chat copilot_ask.Chat
function M.yank(chat)
  local block, denial = find(chat)
  local text = block and block.text or denial and denial.new_text
  if not text then
    return notify("error", "There is no code block or denied edit here.")
  end
  local lines = vim.split(text:gsub("\n$", ""), "\n", { plain = true })
  for _, register in ipairs({ '"', vim.v.register }) do
    vim.fn.setreg(register, lines, "l")
  end
  notify("info", ("Yanked %d line%s."):format(#lines, #lines == 1 and "" or "s"))
end

return M
