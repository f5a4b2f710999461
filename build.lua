-- lazy.nvim runs this after each install and update. `nvim -l build.lua` does the same.
local root = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h")
package.path = ("%s/lua/?.lua;%s/lua/?/init.lua;%s"):format(root, root, package.path)

-- lazy.nvim waits idly, and cancels, only for a program that it has started itself.
local task = package.loaded["lazy.async"] and require("lazy.async").running()
if task then
  local backend = require("copilot-ask.config").get().backend
  local arguments = { "--clean", "-l", root .. "/build.lua", backend }
  vim.api.nvim_create_autocmd("VimLeavePre", { callback = require("lazy.manage.process").abort })
  return task:spawn(vim.v.progpath, { args = arguments, timeout = 24 * 3600 * 1000 })
end

if arg and arg[1] then
  vim.g.copilot_ask = { backend = arg[1] }
end
local last
local is_done = false
local failure
require("copilot-ask.backend.install").start(function(progress)
  if progress ~= last then
    io.write(progress, "\n")
    io.flush()
  end
  last = progress
end, function(problem)
  is_done = true
  failure = problem
end)
local cancel = vim.schedule_wrap(require("copilot-ask.backend.install.jobs").stop)
assert(vim.uv.new_signal()):start("sigint", cancel)
while not is_done do
  vim.wait(1000)
end
if failure then
  io.write(failure, "\n")
  os.exit(1)
end
