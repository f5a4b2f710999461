-- Turns changes into hunks for each file, and writes the hunks that the user kept.
local disk = require("copilot-ask.disk")
local files = require("copilot-ask.files")
local hunks = require("copilot-ask.review.hunks")

local api = vim.api
local M = {}

---@class copilot_ask.Change
---@field buf? integer
---@field path string used without `buf`
---@field rewrite copilot_ask.Rewrite
---@field operation? "create"|"delete"|"rename"
---@field to? string where it is renamed to
---@field format? { fileformat: string, endofline: boolean } of a file that is created
---@field backup? copilot_ask.Backup what a file that is created starts from
---@field on_applied? fun(applied: copilot_ask.Applied)

---@class copilot_ask.FilePlan
---@field buf integer
---@field path string
---@field base string[] the text that the hunks were made for
---@field hunks copilot_ask.Replacement[] an operation comes first
---@field changes copilot_ask.Change[]
---@field is_borrowed boolean only the review had a use for its buffer
---@field was_on_disk? boolean
---@field is_edited? boolean by the user
---@field draft? integer the buffer in which the user edits it

---@class copilot_ask.Applied
---@field file copilot_ask.FilePlan
---@field before string[]
---@field after string[]
---@field kept integer how many hunks
---@field operation? "create"|"delete"|"rename"
---@field backup? copilot_ask.Backup
---@field saves boolean
---@field format? copilot_ask.Format
---@field was_reformatted? boolean by a plugin, as it was saved
---@field problem? string why it was not saved, or its operation failed

---@param path string
---@param problem? string
---@return string
local function refusal(path, problem)
  return ("Can't change %s: %s."):format(files.name(path), problem)
end

---The user may have closed the buffer since, or the file may have changed on disk.
---@param target { buf: integer?, path: string }
---@param is_thorough? boolean compare the texts, and not just the times
---@return string[]? lines
---@return string? problem
function M.current_text(target, is_thorough)
  local buf, problem = target.buf, nil
  if buf and api.nvim_buf_is_loaded(buf) then
    files.reload(buf)
  else
    is_thorough = is_thorough and vim.fn.bufloaded(target.path) == 1
    buf, problem = files.load(target.path)
  end
  if buf and is_thorough then
    files.catch_up(buf)
  end
  target.buf = buf or target.buf
  if buf and (not vim.bo[buf].modifiable or vim.bo[buf].readonly) then
    return nil, "it is read-only"
  end
  return buf and files.lines(buf), problem
end

---@param buf integer
---@param change copilot_ask.Change
---@return string? problem
local function check_operation(buf, change)
  local file = vim.uv.fs_lstat(change.path)
  if change.operation == "create" then
    return file and (file.size > 0 or change.backup) and "the file that it would create exists" or nil
  elseif not file or file.type ~= "file" or vim.uv.fs_lstat(api.nvim_buf_get_name(buf)).type ~= "file" then
    return "only a file on disk can be deleted or renamed, and no symlink"
  elseif vim.bo[buf].modified then
    return "it has unsaved changes, so it can't be deleted or renamed"
  elseif change.to and (vim.uv.fs_lstat(change.to) or vim.fn.bufloaded(change.to) == 1 or change.to:find("%c")) then
    return files.name(change.to) .. " is taken"
  end
end

---@param file copilot_ask.FilePlan
---@return copilot_ask.Change?
function M.operation(file)
  return vim.iter(file.changes):find(function(change)
    return change.operation
  end)
end

---@param file copilot_ask.FilePlan
---@param text string[] what it should become
function M.aim(file, text)
  local operation = (M.operation(file) or {}).operation
  if operation == "create" or operation == "delete" then
    file.hunks = { { first = 0, after = #file.base, lines = text, operation = operation } }
    return
  end
  file.hunks = hunks.between(file.base, text)
  if operation then
    table.insert(file.hunks, 1, { first = 0, after = 0, lines = {}, operation = operation })
  end
end

---Closes the buffers that only the review had a use for.
---@param planned copilot_ask.FilePlan[]
function M.release(planned)
  for _, file in ipairs(planned) do
    if file.draft and file.is_edited then
      -- What the user typed there was not applied, and is not lost.
      pcall(api.nvim_set_option_value, "buflisted", true, { buf = file.draft })
    elseif file.draft then
      pcall(api.nvim_buf_delete, file.draft, { force = true })
    end
    local info = file.is_borrowed and vim.fn.getbufinfo(file.buf)[1]
    if info and info.listed == 0 and info.changed == 0 and #info.windows == 0 then
      -- Quickfix entries may point to it, so it is not wiped.
      pcall(api.nvim_buf_delete, file.buf, { unload = true })
    end
  end
end

---Either every change fits, or there is no plan.
---@param changes copilot_ask.Change[]
---@return copilot_ask.FilePlan[]?
---@return string? problem
function M.make(changes)
  local planned, by_buffer, texts = {}, {}, {}
  for _, change in ipairs(changes) do
    local is_borrowed = not change.buf and vim.fn.bufloaded(change.path) == 0
    local base, problem = M.current_text(change, true)
    local buf = change.buf --[[@as integer]]
    if base and not by_buffer[buf] then
      by_buffer[buf] = { buf = buf, path = change.path, base = base, changes = {}, is_borrowed = is_borrowed }
      by_buffer[buf].was_on_disk = vim.uv.fs_stat(change.path) ~= nil
      table.insert(planned, by_buffer[buf])
    end
    if base and change.operation and M.operation(by_buffer[buf]) then
      base, problem = nil, "one change can't create, delete or rename it twice"
    elseif base then
      table.insert(by_buffer[buf].changes, change)
      problem = change.operation and check_operation(buf, change)
      if not problem then
        texts[buf], problem = change.rewrite(texts[buf] or base)
      end
    end
    if not base or problem then
      M.release(planned)
      return nil, refusal(change.path, problem)
    end
  end
  local changed = vim.tbl_filter(function(file)
    M.aim(file, texts[file.buf])
    return #file.hunks > 0
  end, planned)
  if #changed == 0 then
    M.release(planned)
    return nil, "That would change nothing."
  end
  return changed
end

---The hunks that are not rejected, at their rows in the buffer as it is now.
---@param file copilot_ask.FilePlan
---@param text string[]
---@return copilot_ask.Replacement[]
function M.kept(file, text)
  return vim.tbl_filter(function(hunk)
    return hunk.accepted ~= false
  end, hunks.follow(file.hunks, file.base, text))
end

---@param applied copilot_ask.Applied
---@param kept copilot_ask.Replacement[]
local function write(applied, kept)
  local buf, change = applied.file.buf, applied.operation and M.operation(applied.file) or {}
  if change.operation == "delete" then
    applied.backup, applied.problem = files.delete(buf)
    return
  elseif change.backup then
    applied.problem = files.restore(buf, change.backup)
    kept, applied.format = hunks.between(files.lines(buf), applied.after), files.stored_format(buf)
  elseif change.to then
    applied.problem = files.rename(buf, change.to)
  end
  files.change(buf, kept)
  for option, value in pairs((vim.bo[buf].modified or change.format) and (change.format or applied.format) or {}) do
    vim.bo[buf][option] = value
  end
  if applied.saves and (vim.bo[buf].modified or change.format) then
    applied.problem = files.save(buf, (change.format or applied.format) ~= nil) or applied.problem
  end
end

---Nothing is written unless every hunk that was kept still fits.
---@param planned copilot_ask.FilePlan[]
---@param save boolean the buffers that had no unsaved changes
---@return copilot_ask.Applied[]?
---@return string? problem
function M.apply(planned, save)
  local results, kept = {}, {}
  for index, file in ipairs(planned) do
    local text, problem = M.current_text(file, true)
    kept[index] = M.kept(file, text or file.base)
    local operation = (kept[index][1] or {}).operation
    if text then
      problem = hunks.conflict(kept[index]) and "there is a conflict, as its text changed during the review"
        or file.was_on_disk and not vim.uv.fs_stat(file.path) and "there is a conflict, as it was moved or deleted"
        or operation and check_operation(file.buf, assert(M.operation(file)))
        or nil
    end
    local applied =
      { file = file, before = text or file.base, kept = #kept[index], operation = operation, saves = false }
    applied.after, results[index] = hunks.apply(kept[index], applied.before), applied
    if
      save
      and not problem
      and not vim.bo[file.buf].modified
      and require("copilot-ask.capture").is_ordinary_file(file.buf)
    then
      applied.saves, applied.format = true, files.stored_format(file.buf)
      local swap, mode = disk.foreign_swap(file.path), vim.fn.getfperm(file.path)
      problem = swap and files.SWAP:format(swap)
        or mode ~= "" and not mode:find("w") and "it is read-only"
        or files.check_encoding((applied.format or vim.bo[file.buf]).fileencoding, applied.after)
    end
    if problem and applied.kept > 0 then
      return nil, refusal(file.path, problem)
    end
  end
  for index, applied in ipairs(results) do
    if applied.kept > 0 then
      -- One of the user's autocommands may fail, and the other files must still be accounted for.
      local ok, failure = pcall(write, applied, kept[index])
      applied.problem = applied.problem or not ok and files.cause(failure) or nil
      if api.nvim_buf_is_loaded(applied.file.buf) then
        local text = files.lines(applied.file.buf)
        applied.was_reformatted = applied.saves and table.concat(text, "\n") ~= table.concat(applied.after, "\n")
        applied.after = text
      end
      for _, change in ipairs(applied.file.changes) do
        if change.on_applied then
          change.on_applied(applied)
        end
      end
    end
  end
  return results
end

return M
