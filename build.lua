-- lazy.nvim runs this after each install and update. `nvim -l build.lua` does the same.
local root = vim.fn.fnamemodify(debug.getinfo(1, "S").source:sub(2), ":p:h")
package.path = ("%s/lua/?.lua;%s/lua/?/init.lua;%s"):format(root, root, package.path)

local news, is_done, failure = nil, false, nil
require("copilot-ask.install").start(function(progress)
  news = progress
end, function(problem)
  is_done, failure = true, problem
end)

local thread, is_main = coroutine.running()
while not is_done do
  if thread and not is_main then
    -- lazy.nvim shows what is yielded, and resumes on its next tick.
    coroutine.yield(news)
    news = nil
  elseif vim.wait(1000) or news then
    print(news)
    news = nil
  end
end
if failure then
  error(failure, 0)
end
