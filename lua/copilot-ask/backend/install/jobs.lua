-- Runs the programs of an install from a coroutine, one at a time, without holding up the editor.
local later = require("copilot-ask.later")

local M = {}

local is_unix = vim.fn.has("unix") == 1
---@type vim.SystemObj?
local running

---@async
---@param command string[]
---@param options? vim.SystemOpts
---@param on_stderr? fun(text: string)
---@return { code: integer, stdout: string, stderr: string }
function M.run(command, options, on_stderr)
  local thread = coroutine.running()
  local stderr = {}
  options = vim.tbl_extend("error", options or {}, {
    -- In a process group of its own, so that `stop` reaches the compilers too.
    detach = is_unix,
    stderr = function(_, text)
      stderr[#stderr + 1] = text
      if text and on_stderr then
        later.wrap(on_stderr)(text)
      end
    end,
  })
  local started, job = pcall(
    vim.system,
    command,
    options,
    later.wrap(function(result)
      assert(coroutine.resume(thread, result))
    end)
  )
  if not started then
    return { code = 127, stdout = "", stderr = ("`%s` can't start. Install it."):format(command[1]) }
  end
  running = job
  local result = coroutine.yield()
  local was_stopped = running == nil
  running = nil
  if was_stopped then
    error("It was cancelled.", 0)
  end
  -- A progress bar ends in a carriage return, and is drawn over.
  local said = table.concat(stderr):gsub("\r\n", "\n"):gsub("[^\r\n]*\r", "")
  return {
    code = result.signal ~= 0 and 128 + result.signal or result.code,
    stdout = result.stdout or "",
    stderr = said,
  }
end

function M.stop()
  if running and is_unix then
    vim.uv.kill(-running.pid, "sigterm")
  elseif running then
    vim.system({ "taskkill", "/F", "/T", "/PID", tostring(running.pid) })
  end
  running = nil
end

return M
