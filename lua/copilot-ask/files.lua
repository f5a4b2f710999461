-- A file's buffer and its place on disk. Nothing here may open a dialog.
local api = vim.api
local M = {}

M.MAX_BYTES = 2 ^ 22

---@param buf integer
---@return string[]
function M.lines(buf)
  return api.nvim_buf_get_lines(buf, 0, -1, true)
end

---@param path string
---@return string
function M.name(path)
  return path == "" and "[No Name]" or vim.fn.fnamemodify(path, ":~:.")
end

---@param buf integer
---@param command string
local function run(buf, command)
  api.nvim_buf_call(buf, function()
    vim.cmd(command)
  end)
end

---Reads the file again if it has changed, unless the buffer has too.
---@param buf integer
function M.reload(buf)
  local file = vim.bo[buf].buftype == "" and not vim.bo[buf].modified and vim.uv.fs_stat(api.nvim_buf_get_name(buf))
  if not file or file.type ~= "file" then
    return
  elseif api.nvim_buf_get_offset(buf, api.nvim_buf_line_count(buf)) <= 1 then
    -- `:checktime` would ask about a file that didn't exist when its buffer was opened.
    pcall(run, buf, "silent edit!")
    return
  end
  local autoread = api.nvim_get_option_value("autoread", { buf = buf })
  vim.bo[buf].autoread = true
  pcall(run, buf, "silent checktime " .. buf)
  run(buf, autoread == nil and "set autoread<" or autoread and "setlocal autoread" or "setlocal noautoread")
end

function M.reload_all()
  for _, info in ipairs(vim.fn.getbufinfo({ bufloaded = 1 })) do
    M.reload(info.bufnr)
  end
end

---The buffer of a file that may be changed, loaded and up to date. The file need not exist.
---@param path string
---@return integer? buf
---@return string? problem
function M.load(path)
  local file = vim.uv.fs_stat(path)
  if path == "" or path:find("%c") or (file or vim.uv.fs_lstat(path) or { type = "file" }).type ~= "file" then
    return nil, "it is not a buffer that can be edited"
  elseif file and file.size > M.MAX_BYTES and vim.fn.bufloaded(path) == 0 then
    return nil, ("it is over %d MiB"):format(M.MAX_BYTES / 2 ^ 20)
  end
  local buf = vim.fn.bufadd(vim.fn.fnamemodify(path, ":."))
  if api.nvim_buf_is_loaded(buf) then
    M.reload(buf)
  end
  -- It fails if there is a swap file, and still loads.
  pcall(vim.fn.bufload, buf)
  return api.nvim_buf_is_loaded(buf) and buf or nil, "it can't be read"
end

---Changes the text as one undo step.
---@param buf integer
---@param hunks copilot_ask.Replacement[]
function M.change(buf, hunks)
  run(buf, "let &l:undolevels = &l:undolevels")
  for index = #hunks, 1, -1 do
    local hunk = hunks[index]
    if hunk.after > hunk.first or hunk.lines[1] then
      api.nvim_buf_set_lines(buf, hunk.first, hunk.after, true, hunk.lines)
    end
  end
  run(buf, "let &l:undolevels = &l:undolevels")
  vim.bo[buf].buflisted = true
  local folder = vim.fs.dirname(api.nvim_buf_get_name(buf))
  if vim.bo[buf].buftype == "" and not vim.uv.fs_stat(folder) then
    api.nvim_create_autocmd("BufWritePre", {
      buffer = buf,
      once = true,
      callback = function()
        pcall(vim.fn.mkdir, folder, "p")
      end,
    })
  end
end

---@param failure any
---@return string
local function cause(failure)
  return tostring(failure):match("E%d+: ([^\n]*)") or tostring(failure):match("[^\n]*")
end

---Writes what was reviewed and nothing else: no formatter runs, and no final newline is added.
---@param buf integer
---@return string? problem
function M.save(buf)
  local ignored, fixes_end = vim.o.eventignore, vim.bo[buf].fixendofline
  vim.opt.eventignore:append("BufWritePre")
  vim.bo[buf].fixendofline = false
  local ok, failure = pcall(run, buf, "silent lockmarks write! ++p")
  vim.o.eventignore, vim.bo[buf].fixendofline = ignored, fixes_end
  return not ok and vim.bo[buf].modified and cause(failure) or nil
end

---Drops a buffer, and keeps its windows open.
---@param buf integer
function M.wipe(buf)
  for _, window in ipairs(vim.fn.win_findbuf(buf)) do
    api.nvim_win_set_buf(window, api.nvim_create_buf(true, false))
  end
  pcall(api.nvim_buf_delete, buf, { force = true })
end

---@param buf integer
---@param path string
---@return string? problem
function M.rename(buf, path)
  local old = api.nvim_buf_get_name(buf)
  pcall(vim.fn.mkdir, vim.fs.dirname(path), "p")
  if vim.fn.rename(old, path) ~= 0 then
    return "the file can't be moved there"
  end
  api.nvim_buf_set_name(buf, path)
  -- Until it is read under its new name, `:write` would refuse to overwrite the file.
  run(buf, "silent edit!")
  -- Naming a buffer leaves another one with the old name.
  M.wipe(vim.fn.bufadd(old))
end

---@alias copilot_ask.Backup { bytes: string, mode: integer }

---@param buf integer
---@return copilot_ask.Backup?
---@return string? problem
function M.delete(buf)
  local path = api.nvim_buf_get_name(buf)
  local read, bytes = pcall(vim.fn.readblob, path)
  local file = vim.uv.fs_stat(path)
  if not (read and file and vim.uv.fs_unlink(path)) then
    return nil, "the file can't be deleted"
  end
  M.wipe(buf)
  return { bytes = bytes, mode = file.mode }
end

---@param buf integer
---@param backup copilot_ask.Backup
---@return string? problem
function M.restore(buf, backup)
  local path = api.nvim_buf_get_name(buf)
  pcall(vim.fn.mkdir, vim.fs.dirname(path), "p")
  local file, problem = vim.uv.fs_open(path, "wx", tonumber("600", 8))
  if file then
    problem = select(2, vim.uv.fs_write(file, backup.bytes))
    vim.uv.fs_fchmod(file, backup.mode)
    vim.uv.fs_close(file)
    run(buf, "silent edit!")
  end
  return problem
end

return M
