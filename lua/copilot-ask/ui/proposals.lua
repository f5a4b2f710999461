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
---@field is_complete boolean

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
  return { row = fence, text = table.concat(lines, "\n"), is_complete = (roles[last + 1] or {}).kind == "fence" }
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

---The selections of the block's own question, or else of the last one before it that had any.
---@param view copilot_ask.View
---@param block copilot_ask.Block
---@return copilot_ask.Selection[]
---@return boolean is_own
local function selections_for(view, block)
  local is_own = true
  for row = block.row, 0, -1 do
    local selections = (view.roles[row] or {}).selections
    if selections and selections[1] then
      return selections, is_own
    end
    is_own = is_own and not selections
  end
  return {}, false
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
---@param arguments { previews: boolean, part?: integer, selection?: copilot_ask.Selection, code?: string }
local function start(chat, method, arguments)
  review.discard_preview()
  chats.ensure_open(chat)
  if not chat.is_open then
    return
  end
  last_review = last_review + 1
  local id = tostring(last_review)
  chat.reviews[id] = {
    files = {},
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
local function propose(chat, previews)
  local block, denial = find(chat)
  if denial and denial.is_edit then
    return start(chat, "apply_denied", { part = denial.part, previews = previews })
  elseif not block then
    return notify("error", denial and "That call is not an edit." or "There is no code block or denied edit here.")
  elseif not block.is_complete then
    return notify("error", "That code block is unfinished.")
  end
  local selections, is_own = selections_for(chat.view --[[@as copilot_ask.View]], block)
  ---@param selection? copilot_ask.Selection
  local function replace(selection)
    if selection then
      -- Where the block may not have been meant for this text, the user looks first.
      previews = previews or not is_own or selection.is_whole_buffer
      start(chat, "apply_block", { selection = selection, code = block.text, previews = previews })
    end
  end
  if #selections == 0 then
    notify("error", "That code block came from no selection, so it has no place to go. Yank it instead.")
  elseif #selections == 1 then
    replace(selections[1])
  else
    vim.ui.select(selections, {
      prompt = "Replace which selection?",
      format_item = function(selection)
        return selection.label
      end,
    }, replace)
  end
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
