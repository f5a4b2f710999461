-- The clipboard's image, which Neovim's own providers don't read.
local later = require("copilot-ask.later")

local M = {}

local TIMEOUT_MS = 5000

local POWERSHELL = "Add-Type -AssemblyName System.Windows.Forms; $image = [Windows.Forms.Clipboard]::GetImage();"
  .. " if ($image) { $png = New-Object IO.MemoryStream; $image.Save($png, [Drawing.Imaging.ImageFormat]::Png);"
  .. " $png.WriteTo([Console]::OpenStandardOutput()) }"

---Each prints a PNG image, or else its hexadecimal digits.
local READERS = {
  { "wl-paste", "--no-newline", "--type", "image/png" },
  { "xclip", "-selection", "clipboard", "-target", "image/png", "-out" },
  { "osascript", "-e", "the clipboard as «class PNGf»" },
  { "powershell.exe", "-NoProfile", "-STA", "-Command", POWERSHELL },
}

local count = 0

---@param png string
---@return string? path in Neovim's temporary folder, which only the user can read
---@return string? problem
local function save(png)
  count = count + 1
  local path = ("%s/clipboard-%d.png"):format(vim.fs.dirname(vim.fn.tempname()), count)
  local file, problem = io.open(path, "wb")
  local is_saved = file and file:write(png) and file:close()
  return is_saved and path or nil, ("Can't save the image: %s."):format(problem or "the disk is full")
end

---Tries each program that is installed, since a desktop may have one that doesn't work there.
---@param callback fun(path?: string, problem?: string)
function M.read_image(callback)
  local readers = vim.iter(READERS):filter(function(command)
    return vim.fn.executable(command[1]) == 1
  end)
  if not readers:peek() then
    return callback(nil, "Reading the clipboard needs wl-paste (wl-clipboard) or xclip. Install one, or use #file.")
  end
  local function try_next()
    local command = readers:next()
    if not command then
      return callback(nil, "The clipboard holds no image.")
    end
    vim.system(
      command,
      { timeout = TIMEOUT_MS },
      later.wrap(function(result)
        local digits = (result.stdout or ""):match("^«data PNGf(%x+)»")
        local png = digits and vim.text.hexdecode(digits) or result.stdout or ""
        if not vim.startswith(png, "\137PNG") then
          return try_next()
        end
        callback(save(png))
      end)
    )
  end
  try_next()
end

return M
