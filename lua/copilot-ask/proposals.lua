-- Finds the code block or denied edit that the user means, and yanks, previews or applies it.
local anchors = require("copilot-ask.review.anchors")
local denied = require("copilot-ask.denied")
local edits = require("copilot-ask.review.edits")
local files = require("copilot-ask.files")
local notify = require("copilot-ask.notify")
local pending = require("copilot-ask.pending")
local plan = require("copilot-ask.review.plan")
local review = require("copilot-ask.review")

local M = {}

---@class copilot_ask.Block
---@field row integer
---@field text string
---@field is_complete boolean

---@param view copilot_ask.View
---@param row integer any row of the block, or a fence of it
---@return copilot_ask.Block?
local function block_at(view, row)
  local roles, role = view.roles, view.roles[row] or {}
  local above, below = roles[row - 1] or {}, roles[row + 1] or {}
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
---@return copilot_ask.Denial?
local function find(chat)
  local view, entry = chat.view, denied.under_cursor(chat)
  if entry or not view then
    return nil, entry
  end
  local edits_by_row = {}
  for _, denial in ipairs(chat.denials) do
    edits_by_row[denial.row] = denial.edits[1] and denial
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

---@type copilot_ask.Review?
local previewed

function M.discard()
  if previewed then
    review.hide(previewed)
    plan.release(previewed.files)
    previewed = nil
  end
end

---Each buffer is left unsaved.
---@param planned copilot_ask.FilePlan[]
local function apply_plan(planned)
  local results, problem = review.apply(planned, false)
  if not results then
    return notify("error", problem --[[@as string]])
  end
  local names = {}
  for _, applied in ipairs(results) do
    if applied.kept > 0 and #names == 0 then
      review.go_to(applied.file.buf, applied.file.hunks[1].first)
    end
    names[#names + 1] = applied.kept > 0 and files.name(applied.file.path) or nil
  end
  notify("info", ("Changed %s. It is not saved; `u` undoes it."):format(table.concat(names, ", ")))
end

---@param planned copilot_ask.FilePlan[]
local function preview_plan(planned)
  previewed = {
    files = planned,
    on_decided = function(accepted)
      if accepted then
        apply_plan(planned)
      end
      M.discard()
    end,
  }
  review.enter(previewed)
  local keys = require("copilot-ask.config").get().keys
  notify("info", ("%s applies, %s discards."):format(keys.apply or "/apply", keys.hide or "/discard"))
end

---@param changes copilot_ask.Change[]
---@param action fun(planned: copilot_ask.FilePlan[])
local function with_plan(changes, action)
  M.discard()
  local planned, problem = plan.make(changes)
  if not planned then
    return notify("error", problem --[[@as string]])
  end
  action(planned)
end

---@param chat copilot_ask.Chat
---@param action fun(planned: copilot_ask.FilePlan[])
local function propose(chat, action)
  local block, denial = find(chat)
  if denial and denial.edits[1] then
    local changes = vim.tbl_map(edits.change, denial.edits)
    for _, change in ipairs(changes) do
      if change.operation == "delete" or change.operation == "rename" then
        return notify(
          "error",
          ("Can't apply that: it %ss the file. Allow and retry it from /denied."):format(change.operation)
        )
      end
      function change.on_applied()
        denial.is_applied = true
      end
    end
    return with_plan(changes, action)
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
      local next_step = is_own and not selection.is_whole_buffer and action or preview_plan
      with_plan({ anchors.change(selection, block.text) }, next_step)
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
  propose(chat, preview_plan)
end

---@param chat copilot_ask.Chat
function M.apply(chat)
  if (chat.pending[1] or {}).kind == "edit" and not denied.under_cursor(chat) then
    return pending.answer_first(chat, "allow")
  end
  propose(chat, apply_plan)
end

---@param chat copilot_ask.Chat
function M.yank(chat)
  local block, denial = find(chat)
  local edit = denial and denial.edits[1] and denial.edits[1].edit or {}
  local patched = edit.hunks
    and table.concat(
      vim
        .iter(edit.hunks)
        :map(function(hunk)
          return hunk.new
        end)
        :flatten()
        :totable(),
      "\n"
    )
  local text = block and block.text or edit.new or edit.text or patched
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
