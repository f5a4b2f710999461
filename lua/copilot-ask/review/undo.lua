-- What was accepted in each turn, and the changes that take it back.
local hunks = require("copilot-ask.review.hunks")

local M = {}

---All that one turn did to one file.
---@class copilot_ask.Trail
---@field origin string its path before the turn
---@field buf? integer for one with no name
---@field steps { before: string[], after: string[] }[]
---@field is_created? boolean
---@field deleted? { backup: copilot_ask.Backup, text: string[] }

---@param chat copilot_ask.Chat
---@param applied copilot_ask.Applied
function M.record(chat, applied)
  local file, operation = applied.file, applied.operation
  if applied.kept == 0 or operation == "delete" and applied.problem then
    return
  end
  chat.trails[chat.turn] = chat.trails[chat.turn] or {}
  local trails, path = chat.trails[chat.turn], file.path
  local trail = trails[path]
    or { origin = path, buf = path == "" and file.buf or nil, steps = {}, is_created = operation == "create" }
  trails[path] = nil
  if operation == "delete" then
    trail.deleted = { backup = applied.backup, text = applied.before }
  else
    table.insert(
      trail.steps,
      { before = trail.deleted and trail.deleted.text or applied.before, after = applied.after }
    )
    trail.deleted = nil
  end
  if operation == "rename" and not applied.problem then
    path = vim.api.nvim_buf_get_name(file.buf)
  end
  trails[path] = not (trail.deleted and trail.is_created) and trail or nil
end

---@param trail copilot_ask.Trail
---@return copilot_ask.Rewrite
local function reverter(trail)
  return function(text)
    text = trail.deleted and trail.deleted.text or text
    for index = #trail.steps, 1, -1 do
      local step = trail.steps[index]
      local placed = hunks.follow(hunks.between(step.after, step.before), step.after, text)
      if hunks.conflict(placed) then
        return nil, "the edited lines have changed since"
      end
      text = hunks.apply(placed, text)
    end
    if trail.is_created and table.concat(text) ~= "" then
      return nil, "it has changed since it was created"
    end
    return trail.is_created and {} or text
  end
end

---@param chat copilot_ask.Chat
---@return copilot_ask.Change[] changes for the last turn that has edits left
function M.changes(chat)
  local turn, changes = chat.turn, {}
  while turn > 0 and not next(chat.trails[turn] or {}) do
    turn = turn - 1
  end
  for path, trail in vim.spairs(chat.trails[turn] or {}) do
    local is_moved = path ~= trail.origin and not (trail.deleted or trail.is_created)
    table.insert(changes, {
      buf = trail.buf,
      path = trail.deleted and trail.origin or path,
      rewrite = reverter(trail),
      operation = trail.deleted and "create" or trail.is_created and "delete" or is_moved and "rename" or nil,
      to = is_moved and trail.origin or nil,
      backup = trail.deleted and trail.deleted.backup,
      on_applied = function(applied)
        local file = applied.file
        -- Hunks that the user kept for now can still be undone later.
        local rest = not (is_moved or applied.operation) and applied.kept < #file.hunks
        trail.steps = {
          {
            before = hunks.apply(hunks.follow(file.hunks, file.base, applied.before), applied.before),
            after = applied.after,
          },
        }
        chat.trails[turn][path] = rest and trail or nil
      end,
    })
  end
  return changes
end

return M
