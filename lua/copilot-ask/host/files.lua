-- A file's buffer and its place on disk. Nothing here may open a dialog.
local disk = require("copilot-ask.host.disk")

local api = vim.api
local M = {}

M.MAX_BYTES = 2 ^ 22
M.SWAP = "another Neovim, or one that crashed, has unsaved changes to it in the swap file %s. "
  .. "Save, recover or delete those first"

---@param buf integer
---@return string[]
function M.lines(buf)
  return api.nvim_buf_get_lines(buf, 0, -1, true)
end

---A buffer always has a line, even when its text is empty.
---@param buf integer
---@return boolean
local function is_empty(buf)
  return api.nvim_buf_line_count(buf) == 1 and api.nvim_buf_call(buf, vim.fn.wordcount).bytes == 0
end

---@param buf integer
---@return string text with a newline after every line
function M.text(buf)
  return is_empty(buf) and "" or table.concat(M.lines(buf), "\n") .. "\n"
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

---Lets Neovim decode the file, with no autocommand, modeline or swap file.
---@param path string
---@param encoding? string
---@return integer? buf a scratch buffer
---@return string? problem
function M.read(path, encoding)
  local file = vim.uv.fs_stat(path)
  if not file or file.type ~= "file" then
    return nil, file and "that is not a file." or "there is no such file or buffer."
  elseif file.size > M.MAX_BYTES then
    return nil, ("the file is over %d MiB. Open it, and select a part."):format(M.MAX_BYTES / 2 ^ 20)
  end
  local buf = api.nvim_create_buf(false, true)
  -- With its `a` flag, `:read` would add the file to the buffer list.
  local cpoptions = vim.o.cpoptions
  vim.cmd("noautocmd set cpoptions-=a cpoptions-=f")
  local ok, failure = pcall(api.nvim_buf_call, buf, function()
    vim.cmd(
      ("noautocmd keepalt silent 0read ++edit %s %s"):format(
        encoding and "++enc=" .. encoding or "",
        vim.fn.fnameescape(path)
      )
    )
  end)
  vim.cmd("noautocmd let &cpoptions = " .. vim.fn.string(cpoptions))
  if not ok then
    api.nvim_buf_delete(buf, { force = true })
    return nil, ("it can't be read (%s)."):format(tostring(failure):match("E%d+: ([^\n]*)") or "no cause given")
  end
  api.nvim_buf_set_lines(buf, -2, -1, true, {})
  return buf
end

---@param buf integer
---@return boolean is_gone it shows a file that is no longer there, and has no changes of its own
function M.is_gone(buf)
  return vim.bo[buf].buftype == "" and not vim.bo[buf].modified and not vim.uv.fs_stat(api.nvim_buf_get_name(buf))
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

---@param done function
function M.reload_all(done)
  require("copilot-ask.backend.tasks").each(api.nvim_list_bufs(), function(buf)
    if api.nvim_buf_is_loaded(buf) then
      M.reload(buf)
    end
  end, done)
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
  local swap = vim.fn.bufloaded(path) == 0 and disk.foreign_swap(path)
  if swap then
    return nil, M.SWAP:format(swap)
  end
  local buf = vim.fn.bufadd(vim.fn.fnamemodify(path, ":."))
  if api.nvim_buf_is_loaded(buf) then
    M.reload(buf)
  end
  -- A swap file would open a dialog.
  local shortmess = vim.o.shortmess
  vim.opt.shortmess:append("A")
  pcall(vim.fn.bufload, buf)
  vim.o.shortmess = shortmess
  return api.nvim_buf_is_loaded(buf) and buf or nil, "it can't be read"
end

---@param buf integer
---@param hunks (copilot_ask.Hunk|copilot_ask.PlacedHunk)[] in order
function M.set_lines(buf, hunks)
  local was_empty = is_empty(buf)
  for index = #hunks, 1, -1 do
    local hunk = hunks[index]
    api.nvim_buf_set_lines(buf, hunk.first, was_empty and index == #hunks and 1 or hunk.after, true, hunk.lines)
  end
end

---Changes the text as one undo step.
---@param buf integer
---@param hunks copilot_ask.Hunk[]
function M.change(buf, hunks)
  run(buf, "let &l:undolevels = &l:undolevels")
  M.set_lines(buf, hunks)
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
function M.cause(failure)
  return tostring(failure):match("E%d+: ([^\n]*)") or tostring(failure):match("[^\n]*")
end

---@alias copilot_ask.Format { fileformat: string, fileencoding: string, bomb: boolean, endofline: boolean }

---How the file is stored, which an `.editorconfig` may have overruled in its buffer.
---@param buf integer with no unsaved changes
---@return copilot_ask.Format? format nil if the buffer is not simply the file: a plugin may decrypt it
function M.stored_format(buf)
  local path = api.nvim_buf_get_name(buf)
  local format
  for _, encoding in ipairs({ false, vim.bo[buf].fileencoding }) do
    local copy = not format and M.read(path, encoding ~= "" and encoding or nil)
    if copy and vim.deep_equal(M.lines(copy), M.lines(buf)) then
      local it = vim.bo[copy]
      format = { fileformat = it.fileformat, fileencoding = it.fileencoding, bomb = it.bomb, endofline = it.endofline }
    end
    if copy then
      api.nvim_buf_delete(copy, { force = true })
    end
  end
  return format
end

---For a buffer with unsaved changes: whether most of its file's lines are in it. If a plugin unpacks or
---decrypts the file, they are not.
---@param buf integer
---@return boolean
function M.resembles_its_file(buf)
  local copy = M.read(api.nvim_buf_get_name(buf))
  if not copy then
    return not vim.uv.fs_stat(api.nvim_buf_get_name(buf))
  end
  local stored = is_empty(copy) and {} or M.lines(copy)
  api.nvim_buf_delete(copy, { force = true })
  local shown = {}
  for _, line in ipairs(M.lines(buf)) do
    shown[line] = true
  end
  local common = vim.tbl_filter(function(line)
    return shown[line]
  end, stored)
  return 2 * #common >= #stored
end

---Reads the file again unless its text is the buffer's. Neovim goes by the file's time, and only
---until the user has dismissed one warning.
---@param buf integer
function M.catch_up(buf)
  local file = vim.bo[buf].buftype == "" and not vim.bo[buf].modified and vim.uv.fs_stat(api.nvim_buf_get_name(buf))
  if file and file.type == "file" and not M.stored_format(buf) then
    pcall(run, buf, "silent edit!")
  end
end

---@param encoding string
---@param lines string[]
---@return string? problem
function M.check_encoding(encoding, lines)
  local text = table.concat(lines, "\n"):gsub("%z", "")
  if
    encoding ~= ""
    and not encoding:find("^u[tc]")
    and vim.fn.iconv(vim.fn.iconv(text, "utf-8", encoding), encoding, "utf-8") ~= text
  then
    return ("the new text has characters that its encoding, %s, lacks"):format(encoding)
  end
end

---@param buf integer
---@param is_plain boolean then no formatter may add to what was reviewed, and no final newline
---@return string? problem
function M.save(buf, is_plain)
  local path = api.nvim_buf_get_name(buf)
  local old = disk.read(path)
  local size = api.nvim_buf_get_offset(buf, api.nvim_buf_line_count(buf))
  local problem = disk.check_room(path, math.max(size, #(old or "")))
  if problem then
    return problem
  end
  local ignored = vim.o.eventignore
  local fixes_end = vim.bo[buf].fixendofline
  if is_plain then
    vim.opt.eventignore:append("BufWritePre")
    vim.bo[buf].fixendofline = false
  end
  local ok, failure = pcall(run, buf, "silent lockmarks write! ++p")
  vim.o.eventignore = ignored
  vim.bo[buf].fixendofline = fixes_end
  if vim.bo[buf].modified and not ok then
    return M.cause(failure) .. (disk.put_back(path, old) and "" or ". The file is damaged: save its buffer elsewhere")
  end
  return vim.bo[buf].modified and "it was changed again as it was written" or nil
end

---Drops a buffer. Its windows stay open, with what they showed before.
---@param buf integer
function M.wipe(buf)
  for _, window in ipairs(vim.fn.win_findbuf(buf)) do
    vim.wo[window].winfixbuf = false
    api.nvim_win_call(window, function()
      local before = vim.fn.bufnr("#")
      local is_of_use = before ~= buf and vim.fn.buflisted(before) == 1 and not M.is_gone(before)
      -- What Neovim has to say of that buffer is no failure of this one's write.
      vim.cmd.buffer({
        count = is_of_use and before or api.nvim_create_buf(true, false),
        mods = { hide = true, emsg_silent = true },
      })
    end)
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

---@param buf integer
---@return string? problem
function M.delete(buf)
  if not vim.uv.fs_unlink(api.nvim_buf_get_name(buf)) then
    return "the file can't be deleted"
  end
  M.wipe(buf)
end

return M
