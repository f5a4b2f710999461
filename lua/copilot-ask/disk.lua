-- What a save has to know of the disk, so that it destroys nothing.
local uv = vim.uv
local M = {}

---@param path string
---@return string? swap_file of a crash or another Neovim, with changes that were never saved
function M.foreign_swap(path)
  local real = uv.fs_realpath(path) or path
  local own = vim.fn.bufloaded(path) == 1 and vim.fn.swapname(vim.fn.bufadd(path)) or ""
  -- With `.` in 'directory', only the working directory's are listed.
  local beside = ("%s/.%s.swp"):format(vim.fs.dirname(real), vim.fs.basename(real):gsub("^%.", ""))
  return vim.iter({ beside, unpack(vim.fn.swapfilelist()) }):find(function(swap)
    local info = swap:find(vim.fs.basename(real), 1, true) and vim.fn.swapinfo(swap) or {}
    local name = info.dirty == 1 and vim.fn.fnamemodify(info.fname, ":p")
    return name and (uv.fs_realpath(name) or name) == real and uv.fs_realpath(swap) ~= uv.fs_realpath(own)
  end)
end

---@param path string
---@param flags string
---@param bytes string
---@return string? problem
---@return string? code
local function write(path, flags, bytes)
  local file, problem, code = uv.fs_open(path, flags, tonumber("600", 8))
  local written = 0
  while file and not problem and written < #bytes do
    local count
    count, problem, code = uv.fs_write(file, bytes:sub(written + 1), written)
    written = written + (count or 0)
  end
  if file then
    uv.fs_ftruncate(file, #bytes)
    uv.fs_close(file)
  end
  return problem, code
end

---`:write` empties a file before it learns that the new text doesn't fit, so this tries the size first.
---@param path string
---@param size integer
---@return string? problem
function M.check_room(path, size)
  local trial = ("%s/.copilot-ask-%d"):format(vim.fs.dirname(uv.fs_realpath(path) or path), uv.os_getpid())
  local problem, code = write(trial, "wx", ("x"):rep(size))
  uv.fs_unlink(trial)
  local is_full = problem and (code == "ENOSPC" or code == "EFBIG" or code == "EDQUOT" or problem:find("quota"))
  return is_full and "there is no room for it on the disk" or nil
end

---@param path string
---@return string? bytes
function M.read(path)
  local ok, bytes = pcall(vim.fn.readblob, path)
  return ok and bytes or nil
end

---Puts back what a failed save has damaged.
---@param path string
---@param bytes? string nil if there was no file
---@return boolean is_restored
function M.put_back(path, bytes)
  if M.read(path) == bytes then
    return true
  end
  return not bytes and uv.fs_unlink(path) or bytes ~= nil and not write(path, "w", bytes)
end

return M
