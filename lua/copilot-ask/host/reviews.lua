-- The backend's steps through a review: it shows the hunks, reads the decisions, writes, and closes.
local backend = require("copilot-ask.backend")
local documents = require("copilot-ask.host.documents")
local ui = require("copilot-ask.ui.review")

local M = {}

---@param need copilot_ask.Need.Show
---@param chat copilot_ask.Chat
---@param callback fun(goes_on: boolean)
function M.show(need, chat, callback)
  local review = chat.reviews[need.review]
  review.chat = chat
  review.purpose = need.purpose
  review.files = vim.tbl_map(ui.new_file, need.files)
  if need.purpose ~= "preview" then
    function review.on_decided(accepted)
      require("copilot-ask.chat.pending").answer(
        need.review,
        (accepted or need.purpose == "diff") and "accept" or "reject"
      )
      backend.settle(function()
        return not (chat.inline and chat.reviews[need.review])
      end)
    end
    -- It comes on screen with its request.
    return callback(true)
  end
  function review.on_decided(accepted)
    callback(accepted)
    backend.settle(function()
      return not (accepted and chat.reviews[need.review])
    end)
  end
  ui.preview(review)
end

---@param need copilot_ask.Need.Decisions
---@param chat copilot_ask.Chat
---@param callback fun(decisions: copilot_ask.Decisions[])
function M.decisions(need, chat, callback)
  local review = chat.reviews[need.review]
  callback(vim.tbl_map(function(file)
    local rejected = {}
    for index in ipairs(file.hunks) do
      local accepted = file.accepted[index]
      rejected[#rejected + 1] = (accepted == false or accepted == nil and review.purpose == "diff") and index - 1 or nil
    end
    return { rejected = rejected, edited = file.is_edited and file.proposed or nil }
  end, review.files))
end

---@param need copilot_ask.Need.Write
---@param chat copilot_ask.Chat
---@param callback fun(outcome: copilot_ask.WriteOutcome)
function M.write(need, chat, callback)
  local review = chat.reviews[need.review]
  documents.write(need, function(outcome)
    callback(outcome)
    if outcome.kind == "written" then
      review.is_written = true
      if review.on_written then
        review.on_written(need.files)
      end
      require("copilot-ask.ui.denied").locate_again()
      require("copilot-ask.ui.proposals").locate(chat)
    end
  end)
end

---@param need { review: string }
---@param chat copilot_ask.Chat
function M.close(need, chat)
  ui.close(chat.reviews[need.review])
  chat.reviews[need.review] = nil
  documents.close(need.review)
  -- An undo may have removed the working directory. `chdir()` needs the old one.
  if not vim.uv.cwd() then
    pcall(vim.api.nvim_set_current_dir, chat.workspace)
  end
  if chat.inline then
    require("copilot-ask.inline").review_closed(chat, need.review)
  end
end

return M
