-- Downloads the binary of the release that is checked out, from the clone's own origin.
local backend = require("copilot-ask.backend")
local jobs = require("copilot-ask.backend.install.jobs")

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
---@param url string
---@param path string
---@param report? fun(text: string)
---@return string? problem if trying again would be no use; any other is an error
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
  local cause = (result.stderr:match("curl: %(%d+%) ([^\n]*)") or result.stderr):gsub("%.%s*$", "")
  local problem = ("Downloading %s failed: %s"):format(url, cause)
  if result.code ~= 0 and result.code ~= 127 and not result.stdout:find("^40[134]") then
    error(problem .. ". Run /install to try again, or `make build` in the plugin's folder.", 0)
  end
  return result.code ~= 0 and problem or nil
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
---@param version string
---@param path string where the binary should go
---@param report fun(text: string)
---@return string? why there is no binary to download
function M.download(version, path, report)
  local tag = "v" .. version
  if git("tag", "--points-at", "HEAD", tag) ~= tag then
    return "The plugin is not on a release tag"
  end
  local site = M.site(git("config", "remote.origin.url") or "")
  if not site then
    return "The remote `origin` names no site to download from"
  end
  local url = ("%s/releases/download/%s/%s"):format(site, tag, asset_name())
  report("downloading")
  local problem = fetch(url .. ".sha256", path)
  local expected = not problem and (vim.fn.readfile(path, "", 1)[1] or ""):lower():match("^%x+")
  problem = problem or fetch(url, path, report)
  if not problem and checksum(path) ~= expected then
    error(("%s does not match its SHA-256 checksum. Run /install to try again."):format(url), 0)
  end
  return problem
end

return M
