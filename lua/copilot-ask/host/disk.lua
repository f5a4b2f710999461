-- What a save has to know of the disk, so that it destroys nothing.
local uv = vim.uv
local M = {}

---@param path string
---@return string? swap_file of a crash or another Neovim, with changes that were never saved
function M.foreign_swap(path)
  local real = uv.fs_realpath(path) or path
  local file = uv.fs_stat(path)
  local own = vim.fn.bufloaded(path) == 1 and uv.fs_realpath(vim.fn.swapname(vim.fn.bufadd(path)))
  local name = vim.fs.basename(real)
  -- See 'directory' for the names. `swapfilelist()` looks beside no file, and some versions garble its paths.
  for _, folder in ipairs(vim.opt.directory:get()) do
    local is_beside = folder == "."
    local has_full_name = folder:find("[/\\][/\\]$")
    local stem = is_beside and ("%s/.%s"):format(vim.fs.dirname(real), name:gsub("^%.", ""))
      or vim.fs.joinpath(folder, has_full_name and real:gsub("[/\\:]", "%%") or name)
    for _, swap in ipairs({ stem .. ".swp", stem .. ".swo", stem .. ".swn" }) do
      local info = vim.fn.swapinfo(swap)
      local is_its = is_beside or has_full_name or file and info.inode == file.ino
      if info.dirty == 1 and is_its and uv.fs_realpath(swap) ~= own then
        return swap
      end
    end
  end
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
---@return string? stamp that changes when the file is written
function M.stamp(path)
  local file = uv.fs_stat(path)
  return file and ("%d.%d %d"):format(file.mtime.sec, file.mtime.nsec, file.size)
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
