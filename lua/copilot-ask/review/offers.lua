-- Changes that the backend puts up for review: the model's edits, `/edit` and `/undo`.
local edits = require("copilot-ask.review.edits")
local files = require("copilot-ask.files")
local hunks = require("copilot-ask.review.hunks")
local notify = require("copilot-ask.notify")
local plan = require("copilot-ask.review.plan")
local review = require("copilot-ask.review")
local undo = require("copilot-ask.review.undo")

local M = {}

---@class copilot_ask.Offer: copilot_ask.Review
---@field is_undo boolean

---A file that can't go back is left out, so that the others can.
---@param chat copilot_ask.Chat
---@return copilot_ask.FilePlan[]?
---@return string? problem
local function plan_undo(chat)
  local planned, problems = {}, {}
  for _, change in ipairs(undo.changes(chat)) do
    local fitting, problem = plan.make({ change })
    vim.list_extend(planned, fitting or {})
    problems[#problems + 1] = problem
  end
  if planned[1] and problems[1] then
    notify("warning", table.concat(problems, " "))
  end
  problems[1] = problems[1] or "There is no accepted edit to undo. Commands can't be undone."
  return planned[1] and planned, table.concat(problems, " ")
end

---@param file copilot_ask.FilePlan
---@return string
local function describe(file)
  local change = plan.operation(file) or {}
  local old = change.operation == "create" and {} or file.base
  local words = { create = "new file", delete = "deleted", rename = "renamed to " .. files.name(change.to or "") }
  local summary = words[change.operation] or ("%d hunk%s"):format(#file.hunks, #file.hunks == 1 and "" or "s")
  return (summary .. "\n" .. hunks.unified(old, hunks.apply(file.hunks, file.base))):sub(1, -2)
end

---@param need copilot_ask.Need
---@param chat copilot_ask.Chat
---@return { path: string, text: string }[]?
---@return string? problem
function M.propose(need, chat)
  local proposal, planned, problem = need.proposal, nil, nil
  if proposal.kind == "undo" then
    planned, problem = plan_undo(chat)
  elseif proposal.kind == "rewrite" then
    planned, problem = plan.make({ require("copilot-ask.review.anchors").change(proposal.selection, proposal.code) })
  else
    planned, problem = plan.make(vim.tbl_map(edits.change, proposal.edits))
  end
  if not planned then
    return nil, problem
  end
  chat.offers[need.id] = {
    files = planned,
    is_undo = proposal.kind == "undo",
    on_decided = function(accepted)
      require("copilot-ask.pending").answer(need.id, accepted and "accept" or "reject")
    end,
  }
  return vim.tbl_map(function(file)
    return { path = file.path, text = describe(file) }
  end, planned)
end

---@param applied copilot_ask.Applied
---@return string
local function report(applied)
  local file, operation = applied.file, applied.operation
  local words =
    { create = "created", delete = "deleted", rename = "renamed to " .. ((plan.operation(file) or {}).to or "") }
  if applied.kept == 0 then
    return "the user rejected this change."
  elseif applied.problem then
    notify("error", ("%s is not saved: %s."):format(files.name(file.path), applied.problem))
  end
  local summary = applied.problem and "not carried out on disk: " .. applied.problem
    or operation == "delete" and words.delete
    or applied.saves and (words[operation] or "changed") .. " and saved"
    or "changed in the editor and not saved, since the user has unsaved changes there. Commands see the old text"
  local part = applied.kept < #file.hunks and ("The user accepted %d of %d hunks. "):format(applied.kept, #file.hunks)
  if not (part or file.is_edited or applied.was_reformatted) then
    return summary .. "."
  end
  local how = (file.is_edited and "The user changed the proposal. " or "")
    .. (part or "")
    .. (applied.was_reformatted and "The editor changed it on saving. " or "")
  return ("%s. %s\nThis was applied:\n%s"):format(
    summary,
    vim.trim(how),
    hunks.unified(applied.before, applied.after):sub(1, -2)
  )
end

---@param need copilot_ask.Need
---@param chat copilot_ask.Chat
---@return { path: string, text: string }[]?
---@return string? problem
function M.conclude(need, chat)
  local offer = chat.offers[need.id]
  chat.offers[need.id] = nil
  review.hide(offer)
  local is_whole = vim.iter(offer.files):all(function(file)
    local text = plan.current_text(file)
    return vim.deep_equal(text, file.base)
      and not (vim.bo[file.buf].modified or file.is_edited)
      and #plan.kept(file, file.base) == #file.hunks
  end)
  if not need.accepted or need.unless_whole and is_whole then
    plan.release(offer.files)
    return {}
  end
  local results, problem = review.apply(offer.files, true)
  if not results then
    notify("error", problem .. " Nothing was applied.")
    return nil, problem .. " Nothing was applied."
  end
  return vim.tbl_map(function(applied)
    if not offer.is_undo then
      undo.record(chat, applied)
    end
    return { path = applied.file.path, text = report(applied), has_failed = applied.problem ~= nil }
  end, results)
end

return M
