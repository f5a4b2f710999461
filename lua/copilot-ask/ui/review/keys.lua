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
  {
    name = "reject_more",
    description = "Reject the rest of this file, or refine an inline edit",
    run = review.decide,
    with = { "file", false },
  },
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
  -- With `nowait`, `gr` would cut off `grr` and the like.
  vim.keymap.set("n", key, action, { buffer = buf, desc = description })
  return function()
    if pcall(vim.keymap.del, "n", key, { buffer = buf }) and before.buffer == 1 then
      api.nvim_buf_call(buf, function()
        vim.fn.mapset(before --[[@as table]])
      end)
    end
  end
end

---@type table<integer, function[]> what gives each buffer its own keys back
local lent = {}

-- An inline edit has keys unasked, and so these keep their own meaning away from it.
local ONLY_NEARBY = { apply = true, hide = true, change = true }
-- `<C-y>` also scrolls, and a key that is held down for that must not confirm what it has opened.
local REPEAT_NS = 7e8

---@param action { name: string, run: function, with: any[] }
---@param key string
local function run(action, key)
  local open = review.entered()
  local is_away = open and open.chat.inline and ONLY_NEARBY[action.name] and not review.is_at_cursor(open)
  if is_away or key == "q" and vim.fn.reg_recording() ~= "" then
    api.nvim_feedkeys((vim.v.count > 0 and vim.v.count or "") .. vim.keycode(key), "in", false)
  elseif open and action.name == "apply" and open.scrolled_at and vim.uv.hrtime() - open.scrolled_at < REPEAT_NS then
    open.scrolled_at = vim.uv.hrtime()
  elseif open and action.name == "reject_more" and open.chat.inline then
    require("copilot-ask.inline").refine(open.chat)
  elseif open then
    action.run(open, unpack(action.with))
  end
end

---For each action, its first key that doesn't have to wait for a longer mapping.
---@return table<string, string|false>
function M.quickest()
  local maps = api.nvim_get_keymap("n")
  ---@param key string
  local function is_quick(key)
    return not vim.iter(maps):any(function(map)
      return #map.lhs > #key and vim.startswith(map.lhs, key)
    end)
  end
  return vim.tbl_map(function(keys)
    return keys[2] and vim.iter(keys):find(is_quick) or keys[1] or false
  end, config.get().all_keys)
end

---Every other buffer gets its own keys back.
---@param bufs table<integer, true>
function M.lend_to(bufs)
  for buf, borrowed in pairs(lent) do
    for index = bufs[buf] and 0 or #borrowed, 1, -1 do
      borrowed[index]()
    end
    lent[buf] = bufs[buf] and borrowed
  end
  for buf in pairs(bufs) do
    if not lent[buf] and api.nvim_buf_is_valid(buf) then
      local keys = config.get().all_keys
      lent[buf] = {}
      for _, action in ipairs(actions) do
        for _, key in ipairs(keys[action.name]) do
          local function on_key()
            run(action, key)
          end
          table.insert(lent[buf], borrow(buf, key, on_key, action.description))
        end
      end
    end
  end
end

return M
