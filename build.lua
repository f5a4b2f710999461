-- lazy.nvim runs this after each install and update. `nvim -l build.lua` does the same.
local root = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h")
package.path = ("%s/lua/?.lua;%s/lua/?/init.lua;%s"):format(root, root, package.path)

local news
local is_done = false
local failure
require("copilot-ask.backend.install").start(function(progress)
  news = progress
end, function(problem)
  is_done = true
  failure = problem
end)

local thread, is_main = coroutine.running()
local is_in_lazy = thread and not is_main
while not is_done do
  local progress = news
  news = nil
  if is_in_lazy then
    -- lazy.nvim shows what is yielded, and resumes on its next tick.
    coroutine.yield(progress)
  else
    io.write(progress and progress .. "\n" or "")
    vim.wait(1000)
  end
end
if failure and not is_in_lazy then
  io.write(failure, "\n")
  os.exit(1)
elseif failure then
  error(failure, 0)
end
