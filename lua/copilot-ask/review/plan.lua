-- Turns changes into hunks for each file, and writes the hunks that the user kept.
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
---@field on_applied? function

---@class copilot_ask.FilePlan
---@field buf integer
---@field path string
---@field base string[] the text that the hunks were made for
---@field hunks copilot_ask.Replacement[] an operation comes first
---@field changes copilot_ask.Change[]
---@field is_borrowed boolean only the review had a use for its buffer
---@field is_edited? boolean by the user
---@field draft? integer the buffer in which the user edits it

---@class copilot_ask.Applied
---@field file copilot_ask.FilePlan
---@field before string[]
---@field after string[]
---@field kept integer how many hunks
---@field operation? "create"|"delete"|"rename"
---@field backup? copilot_ask.Backup
---@field is_saved? boolean
---@field problem? string why it was not saved, or its operation failed

---@param path string
---@param problem? string
---@return string
local function refusal(path, problem)
  return ("Can't change %s: %s."):format(files.name(path), problem)
end

---The user may have closed the buffer since, or the file may have changed on disk.
---@param target { buf: integer?, path: string }
---@return string[]? lines
---@return string? problem
function M.current_text(target)
  local buf, problem = target.buf, nil
  if buf and api.nvim_buf_is_loaded(buf) then
    files.reload(buf)
  else
    buf, problem = files.load(target.path)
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
    local base, problem = M.current_text(change)
    local buf = change.buf --[[@as integer]]
    if base and not by_buffer[buf] then
      by_buffer[buf] = { buf = buf, path = change.path, base = base, changes = {}, is_borrowed = is_borrowed }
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
---@param save boolean
local function write(applied, kept, save)
  local buf, change = applied.file.buf, applied.operation and M.operation(applied.file) or {}
  save = save and not vim.bo[buf].modified and require("copilot-ask.capture").is_ordinary_file(buf)
  if change.operation == "delete" then
    applied.backup, applied.problem = files.delete(buf)
    return
  elseif change.backup then
    applied.problem = files.restore(buf, change.backup)
    kept = hunks.between(files.lines(buf), applied.after)
  elseif change.format then
    vim.bo[buf].fileformat, vim.bo[buf].endofline = change.format.fileformat, change.format.endofline
  end
  files.change(buf, kept)
  if save and (vim.bo[buf].modified or change.format) then
    applied.problem = files.save(buf)
  end
  applied.is_saved = save and not vim.bo[buf].modified
  if change.to and not applied.problem then
    applied.problem = files.rename(buf, change.to)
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
    local text, problem = M.current_text(file)
    kept[index] = M.kept(file, text or file.base)
    local operation = (kept[index][1] or {}).operation
    if text then
      problem = hunks.conflict(kept[index]) and "there is a conflict, as its text changed during the review"
        or operation and check_operation(file.buf, assert(M.operation(file)))
        or nil
    end
    if problem and kept[index][1] then
      return nil, refusal(file.path, problem)
    end
    text = text or file.base
    local after = hunks.apply(kept[index], text)
    results[index] = { file = file, before = text, after = after, kept = #kept[index], operation = operation }
  end
  for index, applied in ipairs(results) do
    if applied.kept > 0 then
      write(applied, kept[index], save)
      for _, change in ipairs(applied.file.changes) do
        if change.on_applied then
          change.on_applied()
        end
      end
    end
  end
  return results
end

return M
