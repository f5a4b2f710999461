-- The keys of a review, which are lent to the user's own buffers and given back.
local config = require("copilot-ask.config")
local review = require("copilot-ask.ui.review")

local api = vim.api
local M = {}

---@type { name: string, description: string, run: function, with: any[] }[]
local actions = {
  { name = "accept", description = "Accept this hunk", run = review.decide, with = { "hunk", true } },
  { name = "reject", description = "Reject this hunk", run = review.decide, with = { "hunk", false } },
  { name = "accept_more", description = "Accept the rest of this file", run = review.decide, with = { "file", true } },
  { name = "reject_more", description = "Reject the rest of this file", run = review.decide, with = { "file", false } },
  { name = "apply", description = "Accept the rest of every file", run = review.decide, with = { "all", true } },
  { name = "hide", description = "Reject the whole change", run = review.decide, with = { "all", false } },
  { name = "change", description = "Change the proposal first", run = review.edit, with = {} },
  { name = "next_hunk", description = "Go to the next hunk", run = review.step, with = { 1 } },
  { name = "previous_hunk", description = "Go to the previous hunk", run = review.step, with = { -1 } },
}

table.insert(actions, {
  name = "help",
  description = "List these keys",
  with = {},
  run = function()
    require("copilot-ask.ui.popup").open("Review", require("copilot-ask.ui.keys").describe(actions))
  end,
})

---@param buf integer
---@param key string
---@param action function
---@param description string
---@return function give_back
local function borrow(buf, key, action, description)
  local before = api.nvim_buf_call(buf, function()
    return vim.fn.maparg(key, "n", false, true)
  end)
  vim.keymap.set("n", key, action, { buffer = buf, nowait = true, desc = description })
  return function()
    if pcall(vim.keymap.del, "n", key, { buffer = buf }) and before.buffer == 1 then
      api.nvim_buf_call(buf, function()
        vim.fn.mapset(before --[[@as table]])
      end)
    end
  end
end

---@param open copilot_ask.Review
---@param bufs integer[]
---@return function give_back
function M.lend(open, bufs)
  local keys = config.get().keys
  local borrowed = {}
  for _, buf in ipairs(bufs) do
    for _, action in ipairs(actions) do
      local key = api.nvim_buf_is_valid(buf) and keys[action.name]
      local function run()
        action.run(open, unpack(action.with))
      end
      borrowed[#borrowed + 1] = key and borrow(buf, key, run, action.description) or nil
    end
  end
  return function()
    for index = #borrowed, 1, -1 do
      borrowed[index]()
    end
  end
end

return M
