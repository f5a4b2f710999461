-- Reads and writes the buffers that a review changes. The backend has worked out what to write.
local anchors = require("copilot-ask.host.anchors")
local capture = require("copilot-ask.host.capture")
local disk = require("copilot-ask.host.disk")
local files = require("copilot-ask.host.files")
local new_diagnostics = require("copilot-ask.host.new_diagnostics")
local tasks = require("copilot-ask.backend.tasks")

local api = vim.api
local M = {}

---@type table<string, table<integer, string>> each buffer's text as a review last read it, by its id
local opened = {}
---@type table<integer, true> the buffers that only reviews have a use for
local borrowed = {}

---How one file is to be saved.
---@class copilot_ask.Saving
---@field saves boolean
---@field format? copilot_ask.Format nil if the buffer is not simply the file

---The user may have closed the buffer since, or the file may have changed on disk.
---@param buf integer?
---@param path string
---@return integer? buf
---@return string? problem
function M.load(buf, path)
  if buf and api.nvim_buf_is_loaded(buf) then
    files.reload(buf)
    return buf
  end
  return files.load(vim.fs.normalize(path, { expand_env = false }))
end

---@param need copilot_ask.Need.Open
---@return copilot_ask.Document?
---@return string? problem
function M.open(need)
  local target = need.target
  local known = target.buffer or anchors.buffer(target.anchor)
  local was_loaded = known and api.nvim_buf_is_loaded(known) or vim.fn.bufloaded(target.path) == 1
  local buf, problem = M.load(known, target.path)
  if not buf then
    return nil, problem
  elseif was_loaded then
    files.catch_up(buf)
  else
    borrowed[buf] = true
  end
  local text = files.text(buf)
  opened[need.review] = opened[need.review] or {}
  opened[need.review][buf] = text
  local name = target.new_name
  if not vim.bo[buf].modifiable or vim.bo[buf].readonly then
    return nil, "it is read-only"
  elseif name and (name:find("%c") or vim.fn.bufloaded(name) == 1 and vim.fn.bufadd(name) ~= buf) then
    return nil, files.name(name) .. " is taken"
  end
  return { text = text, buffer = buf, is_modified = vim.bo[buf].modified, mark = anchors.position(target.anchor) }
end

---@param format? copilot_ask.FileFormat
---@return copilot_ask.Format?
local function options_for(format)
  return format
    and {
      fileformat = format.line_end,
      fileencoding = format.encoding,
      bomb = format.has_byte_order_mark,
      endofline = format.ends_with_newline,
    }
end

---@param file copilot_ask.FileWrite
---@param saving copilot_ask.Saving
---@return string? problem
local function check(file, saving)
  local buf = file.buffer --[[@as integer]]
  local old = {}
  local new = {}
  for _, hunk in ipairs(file.hunks) do
    vim.list_extend(old, api.nvim_buf_get_lines(buf, hunk.first, hunk.after, true))
    vim.list_extend(new, hunk.lines)
  end
  if not vim.deep_equal(old, file.replaced) then
    return "the lines that it would change have bytes that are not UTF-8"
  elseif (file.deletes or file.new_name) and (vim.uv.fs_lstat(api.nvim_buf_get_name(buf)) or {}).type ~= "file" then
    return "its buffer was opened through a symlink, so it can't be deleted or renamed"
  elseif not saving.saves then
    return nil
  end
  local swap = disk.foreign_swap(file.path)
  local mode = vim.fn.getfperm(file.path)
  if swap then
    return files.SWAP:format(swap)
  elseif mode ~= "" and not mode:find("w") then
    return "it is read-only"
  end
  return files.check_encoding((saving.format or vim.bo[buf]).fileencoding, new)
end

---@param file copilot_ask.FileWrite
---@param saving copilot_ask.Saving
---@param written copilot_ask.Written notes each step, so that a failure leaves a true account
local function write(file, saving, written)
  local buf = file.buffer --[[@as integer]]
  if file.deletes then
    written.problem = files.delete(buf)
    return
  elseif file.new_name then
    written.problem = files.rename(buf, vim.fs.normalize(file.new_name, { expand_env = false }))
    written.has_moved = not written.problem
  end
  files.change(buf, file.hunks)
  if file.anchor then
    anchors.move(unpack(file.anchor))
  end
  local has_changed = vim.bo[buf].modified or file.format ~= nil
  for option, value in pairs(has_changed and saving.format or {}) do
    vim.bo[buf][option] = value
  end
  if saving.saves and has_changed then
    written.problem = files.save(buf, saving.format ~= nil) or written.problem
  end
  written.is_saved = saving.saves and not written.problem
end

---@param file copilot_ask.FileWrite
---@param text string as the review last read it
---@return boolean
local function is_stale(file, text)
  local buf = file.buffer --[[@as integer]]
  return not api.nvim_buf_is_loaded(buf) or files.text(M.load(buf, file.path) or buf) ~= text
end

---@param file copilot_ask.FileWrite
---@param saving copilot_ask.Saving
---@param wants_saving boolean
---@return copilot_ask.Written
local function write_and_account(file, saving, wants_saving)
  local buf = file.buffer --[[@as integer]]
  local is_private = not capture.is_ordinary_file(buf)
    or saving.saves and not saving.format
    or wants_saving and not saving.saves and not files.resembles_its_file(buf)
  local written = { is_saved = false, has_moved = false, is_private = is_private }
  written.has_language_server = new_diagnostics.watch(buf)
  -- One of the user's autocommands may fail, and the other files must still be accounted for.
  local ok, failure = pcall(write, file, saving, written)
  written.problem = written.problem or not ok and files.cause(failure) or nil
  written.text = api.nvim_buf_is_loaded(buf) and files.text(buf) or nil
  return written
end

---The file that the user may be typing in goes first, since a change can be merged until one is written.
---@param writes copilot_ask.FileWrite[]
---@return integer[] indexes
local function in_order(writes)
  local indexes = {}
  for index, file in ipairs(writes) do
    table.insert(indexes, file.buffer == api.nvim_get_current_buf() and 1 or #indexes + 1, index)
  end
  return indexes
end

---Checks every file, and then writes each. The user's keys go on working between files.
---@param need copilot_ask.Need.Write
---@param callback fun(outcome: copilot_ask.WriteOutcome)
function M.write(need, callback)
  local texts = opened[need.review]
  local savings = {}
  local all = {}
  ---@type copilot_ask.WriteOutcome?
  local refusal
  ---@param file copilot_ask.FileWrite
  ---@param index integer
  ---@return string? problem
  local function prepare(file, index)
    local buf = file.buffer --[[@as integer]]
    if is_stale(file, texts[buf]) then
      refusal = { kind = "stale" }
      return nil
    end
    local saves = need.save and not vim.bo[buf].modified and capture.is_ordinary_file(buf)
    savings[index] = { saves = saves, format = options_for(file.format) or saves and files.stored_format(buf) or nil }
    return check(file, savings[index])
  end
  ---@param index integer
  local function write_one(index)
    local file = need.files[index]
    local text = texts[file.buffer]
    local notify = require("copilot-ask.ui.notify")
    local has_changed = refusal ~= nil or is_stale(file, text)
    if has_changed and not next(all) then
      refusal = { kind = "stale" }
    elseif has_changed then
      local problem = "it changed while the other files were written, so the edit was not made"
      all[index] = { is_saved = false, has_moved = false, is_private = true, text = text, problem = problem }
      notify("error", ("%s is left as it is: %s."):format(files.name(file.path), problem))
    else
      all[index] = write_and_account(file, savings[index], need.save)
      if all[index].problem then
        notify("error", ("%s is not saved: %s."):format(files.name(file.path), all[index].problem))
      end
    end
  end
  tasks.each(need.files, function(file, index)
    if not refusal then
      local ok, problem = pcall(prepare, file, index)
      refusal = problem and { kind = "refused", path = file.path, problem = ok and problem or files.cause(problem) }
        or refusal
    end
  end, function()
    if refusal then
      return callback(refusal)
    end
    new_diagnostics.forget()
    tasks.each(in_order(need.files), write_one, function()
      callback(refusal or { kind = "written", files = all })
    end)
  end)
end

---Unloads the buffers that only this review had a use for.
---@param review string
function M.close(review)
  local texts = opened[review] or {}
  opened[review] = nil
  tasks.each(vim.tbl_keys(texts), function(buf)
    local is_in_use = vim.iter(pairs(opened)):any(function(_, others)
      return others[buf]
    end)
    local info = borrowed[buf] and not is_in_use and vim.fn.getbufinfo(buf)[1]
    borrowed[buf] = is_in_use and borrowed[buf] or nil
    if info and info.listed == 0 and info.changed == 0 and #info.windows == 0 then
      -- Quickfix entries may point to it, so it is not wiped.
      pcall(api.nvim_buf_delete, buf, { unload = true })
    end
  end)
end

return M
