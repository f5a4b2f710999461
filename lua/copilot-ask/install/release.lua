-- Downloads the binary of the release that is checked out, from the clone's own origin.
local backend = require("copilot-ask.backend")
local jobs = require("copilot-ask.install.jobs")

local M = {}

local MAX_BYTES = "200000000"

---`scripts/dist` names the files the same way.
---@return string
local function asset_name()
  local system = vim.uv.os_uname()
  local name = system.sysname == "Darwin" and "macos"
    or vim.fn.has("win32") == 1 and "windows"
    or system.sysname:lower()
  return ("copilot-ask-%s-%s%s"):format(
    name,
    system.machine:gsub("arm64", "aarch64"),
    name == "windows" and ".exe" or ""
  )
end

---@async
---@param ... string
---@return string? output
local function git(...)
  local result = jobs.run({ "git", "--git-dir", ".git", ... }, { cwd = backend.root, timeout = 20000 })
  return result.code == 0 and vim.trim(result.stdout) or nil
end

---@param origin string
---@return string? url of the repository's page, with no credentials
function M.site(origin)
  local scheme, host, path = origin:match("^(%a+)://([^/]+)/(.+)")
  if not scheme then
    host, path = origin:match("^([^/:]+%.[^/:]+):/?([^/].*)")
  end
  host = host and host:gsub("^.*@", "")
  if not host or not vim.list_contains({ "http", "https", "ssh", "git" }, scheme or "ssh") then
    return nil
  end
  local name = host:gsub(":%d+$", "")
  local is_loopback = name == "localhost" or name == "[::1]" or name:find("^127%.[%d.]+$")
  local start = scheme == "http" and is_loopback and "http://" .. host
    or "https://" .. (scheme == "https" and host or name)
  return start .. "/" .. path:gsub("/+$", ""):gsub("%.git$", "")
end

---@async
---@return string? url nil unless the sources are exactly those of a release
local function asset_url()
  local tag = "v" .. backend.version
  local is_release = git("tag", "--points-at", "HEAD", tag) == tag and git("status", "--porcelain", "src") == ""
  local site = is_release and M.site(git("config", "remote.origin.url") or "")
  return site and ("%s/releases/download/%s/%s"):format(site, tag, asset_name()) or nil
end

---@async
---@param url string
---@param path string
---@param report? fun(text: string)
---@return boolean exists
local function fetch(url, path, report)
  -- stylua: ignore
  local result = jobs.run({
    "curl", "--disable", "--fail", "--location", "--globoff", "--progress-bar", "--write-out", "%{http_code}",
    "--proto-redir", "=https", "--max-filesize", MAX_BYTES, "--connect-timeout", "20", "--speed-time", "30",
    "--output", path, url,
  }, {}, function(text)
    local percent = text:match(".* (%d+)%.%d%%")
    if percent and report then
      report(("downloading %s%%"):format(percent))
    end
  end)
  if result.code ~= 0 and result.stdout ~= "404" then
    local cause = result.stderr:match("curl: %(%d+%) ([^\n]*)") or result.stderr
    error(("Downloading %s failed: %s. Run /install to try again."):format(url, cause:gsub("%.$", "")), 0)
  end
  return result.code == 0
end

---`sha256()` takes no binary data before Neovim 0.12.
---@async
---@param path string
---@return string?
local function checksum(path)
  local name = vim.fs.basename(path)
  local command = vim.fn.has("win32") == 1 and { "certutil", "-hashfile", name, "SHA256" }
    or vim.fn.executable("sha256sum") == 1 and { "sha256sum", name }
    or { "shasum", "-a", "256", name }
  local result = jobs.run(command, { cwd = vim.fs.dirname(path) })
  return result.stdout:lower():match(("%x"):rep(64)) or error("Can't check the download: " .. result.stderr, 0)
end

---@async
---@param path string where the binary should go
---@param report fun(text: string)
---@return boolean exists false if there is no binary for these sources and this system
function M.download(path, report)
  local url = asset_url()
  if not url then
    return false
  end
  report("downloading")
  if not fetch(url .. ".sha256", path) then
    return false
  end
  local expected = (vim.fn.readfile(path, "", 1)[1] or ""):lower():match("^%x+")
  if not fetch(url, path, report) then
    return false
  elseif checksum(path) ~= expected then
    error(("%s does not match its SHA-256 checksum. Run /install to try again."):format(url), 0)
  end
  return true
end

return M
