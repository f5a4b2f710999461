-- Shows proposed changes as a diff in the real buffers, and applies them. A change is worked out
-- anew from the text at each step, so what is typed meanwhile is followed, or is a conflict.
local config = require("copilot-ask.config")
local groups = require("copilot-ask.highlights")
local notify = require("copilot-ask.notify")
local windows = require("copilot-ask.windows")

local api = vim.api
local M = {}

local namespace = api.nvim_create_namespace("copilot-ask.review")
local diff = vim.text.diff or vim.diff ---@diagnostic disable-line: deprecated

---@class copilot_ask.Change
---@field buf? integer
---@field path? string used without `buf`
---@field rewrite copilot_ask.Rewrite
---@field on_applied? function

---Rows `first` up to `after` become `lines`.
---@alias copilot_ask.Replacement { first: integer, after: integer, lines: string[] }
---@alias copilot_ask.Plan { buf: integer, replacements: copilot_ask.Replacement[] }[]

---@type { changes: copilot_ask.Change[], undo: function[] }?
local open

---@param buf integer
---@return string
local function name(buf)
  return (vim.fn.fnamemodify(vim.fn.bufname(buf), ":~:."):gsub("^$", "[No Name]"))
end

---@param old string[]
---@param new string[]
---@return copilot_ask.Replacement[]
local function replacements(old, new)
  local hunks = diff(table.concat(old, "\n") .. "\n", table.concat(new, "\n") .. "\n", { result_type = "indices" })
  return vim.tbl_map(function(hunk)
    local first = hunk[2] == 0 and hunk[1] or hunk[1] - 1
    return { first = first, after = first + hunk[2], lines = vim.list_slice(new, hunk[3], hunk[3] + hunk[4] - 1) }
  end, hunks --[[@as integer[][] ]])
end

---@param change copilot_ask.Change
---@return integer? buf
local function load(change)
  local file = not change.buf and vim.uv.fs_stat(change.path)
  if not change.buf and change.path ~= "" and not (file and file.type ~= "file") then
    change.buf = vim.fn.bufadd(change.path)
    -- It fails if there is a swap file, and still loads.
    pcall(vim.fn.bufload, change.buf)
  end
  return change.buf and api.nvim_buf_is_loaded(change.buf) and change.buf or nil
end

---Either every change fits, or there is no plan.
---@param changes copilot_ask.Change[]
---@return copilot_ask.Plan?
---@return string? problem
local function plan(changes)
  local texts, result = {}, {}
  for _, change in ipairs(changes) do
    local buf = load(change)
    if not buf or not vim.bo[buf].modifiable then
      return nil,
        ("Can't change %s: it is not a buffer that can be edited."):format(buf and name(buf) or change.path or "that")
    end
    local lines, problem = change.rewrite(texts[buf] or api.nvim_buf_get_lines(buf, 0, -1, true))
    if not lines then
      return nil, ("Can't change %s: %s."):format(name(buf), problem)
    end
    texts[buf] = lines
  end
  for _, change in ipairs(changes) do
    local buf = change.buf --[[@as integer]]
    local found = texts[buf] and replacements(api.nvim_buf_get_lines(buf, 0, -1, true), texts[buf]) or {}
    result[#result + 1], texts[buf] = found[1] and { buf = buf, replacements = found }, nil
  end
  return result[1] and result, "That would change nothing."
end

---@param planned copilot_ask.Plan
---@return string
local function names(planned)
  return table.concat(
    vim.tbl_map(function(file)
      return name(file.buf)
    end, planned),
    ", "
  )
end

---@param planned copilot_ask.Plan
local function draw(planned)
  for _, file in ipairs(planned) do
    local tab, padding = (" "):rep(vim.bo[file.buf].tabstop), (" "):rep(vim.o.columns)
    for _, replacement in ipairs(file.replacements) do
      for row = replacement.first, replacement.after - 1 do
        api.nvim_buf_set_extmark(
          file.buf,
          namespace,
          row,
          0,
          { line_hl_group = groups.Removed, sign_text = "-", sign_hl_group = groups.Removed }
        )
      end
      local added = vim.tbl_map(function(line)
        return { { line:gsub("\t", tab):gsub("%z", "^@") .. padding, groups.Added } }
      end, replacement.lines)
      local mark = { virt_lines = added, virt_lines_above = replacement.after == 0 }
      api.nvim_buf_set_extmark(file.buf, namespace, math.max(0, replacement.after - 1), 0, mark)
    end
  end
end

---@param changes copilot_ask.Change[]
local function erase(changes)
  for _, change in ipairs(changes) do
    if change.buf and api.nvim_buf_is_valid(change.buf) then
      api.nvim_buf_clear_namespace(change.buf, namespace, 0, -1)
    end
  end
end

---Takes the user to the first change.
---@param planned copilot_ask.Plan
local function visit(planned)
  local buf, first = planned[1].buf, planned[1].replacements[1].first
  windows.hide_floats()
  vim.cmd.stopinsert()
  local window = vim.fn.bufwinid(buf) ~= -1 and vim.fn.bufwinid(buf) or windows.file_window()
  api.nvim_set_current_win(window or api.nvim_open_win(buf, false, { split = "left", win = -1 }))
  vim.cmd("normal! m'")
  vim.cmd.buffer({ count = buf, mods = { hide = true } })
  api.nvim_win_set_cursor(0, { math.min(first + 1, api.nvim_buf_line_count(buf)), 0 })
  vim.cmd("normal! zvzz")
  -- Lines added above the first are off screen until the window is told of them.
  if first == 0 and planned[1].replacements[1].after == 0 then
    vim.fn.winrestview({ topline = 1, topfill = #planned[1].replacements[1].lines })
  end
end

---@param buf integer
---@param key string|false
---@param action function
---@return function undo
local function borrow_key(buf, key, action)
  local before = key and api.nvim_buf_call(buf, function()
    return vim.fn.maparg(key, "n", false, true)
  end)
  if key then
    vim.keymap.set("n", key, action, { buffer = buf, nowait = true })
  end
  return function()
    if key and before and pcall(vim.keymap.del, "n", key, { buffer = buf }) and before.buffer == 1 then
      api.nvim_buf_call(buf, function()
        vim.fn.mapset(before --[[@as table]])
      end)
    end
  end
end

function M.close()
  if open then
    erase(open.changes)
    vim.iter(open.undo):each(function(undo)
      undo()
    end)
    open = nil
  end
end

---Each buffer changes as one undo step, and is left unsaved.
---@param changes copilot_ask.Change[]
function M.apply(changes)
  M.close()
  local planned, problem = plan(changes)
  if not planned then
    return notify("error", problem --[[@as string]])
  end
  for _, file in ipairs(planned) do
    api.nvim_buf_call(file.buf, function()
      vim.cmd("let &l:undolevels = &l:undolevels")
      for replacement in vim.iter(file.replacements):rev() do
        api.nvim_buf_set_lines(0, replacement.first, replacement.after, true, replacement.lines)
      end
      vim.cmd("let &l:undolevels = &l:undolevels")
    end)
    vim.bo[file.buf].buflisted = true
    local folder = vim.fs.dirname(api.nvim_buf_get_name(file.buf))
    if vim.bo[file.buf].buftype == "" and not vim.uv.fs_stat(folder) then
      api.nvim_create_autocmd("BufWritePre", {
        buffer = file.buf,
        once = true,
        callback = function()
          pcall(vim.fn.mkdir, folder, "p")
        end,
      })
    end
  end
  for _, change in ipairs(changes) do
    if change.on_applied then
      change.on_applied()
    end
  end
  require("copilot-ask.denied").refresh()
  visit(planned)
  notify("info", ("Changed %s. It is not saved; `u` undoes it."):format(names(planned)))
end

---@param changes copilot_ask.Change[]
function M.preview(changes)
  M.close()
  local planned, problem = plan(changes)
  if not planned then
    return notify("error", problem --[[@as string]])
  end
  local keys, undo = config.get().keys, {}
  open = { changes = changes, undo = undo }
  for _, file in ipairs(planned) do
    local watcher = api.nvim_create_autocmd({ "TextChanged", "InsertLeave" }, {
      buffer = file.buf,
      callback = function()
        erase(changes)
        local again, conflict = plan(changes)
        if again then
          return draw(again)
        end
        M.close()
        notify("warning", conflict .. " The preview is closed.")
      end,
    })
    table.insert(undo, function()
      pcall(api.nvim_del_autocmd, watcher)
    end)
    table.insert(undo, borrow_key(file.buf, keys.hide, M.close))
    table.insert(
      undo,
      borrow_key(file.buf, keys.apply, function()
        M.apply(changes)
      end)
    )
  end
  draw(planned)
  visit(planned)
  notify(
    "info",
    ("%s applies, %s discards: %s"):format(keys.apply or "/apply", keys.hide or "/discard", names(planned))
  )
end

---@return copilot_ask.Change[]? changes those that are being previewed
function M.previewed()
  return open and open.changes
end

return M
