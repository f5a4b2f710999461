-- Commands about the answer, the draft and the windows of the current chat.
local backend = require("copilot-ask.backend")
local buffers = require("copilot-ask.ui.buffers")
local chats = require("copilot-ask.chat.chats")
local prompt = require("copilot-ask.chat.prompt")
local windows = require("copilot-ask.ui.windows")

---@type table<string, copilot_ask.Command>
return {
  stop = {
    description = "Stop the answer",
    run = function(chat)
      if chats.installing then
        require("copilot-ask.backend.install.jobs").stop()
      end
      backend.notify("stop", chat.id)
    end,
  },
  retry = {
    description = "Ask the last question again",
    run = function(chat, _, placement)
      buffers.show(chat, placement)
      chats.send(chat, "retry", { text = "", selections = {} })
    end,
  },
  new = { description = "Start a new chat" },
  toggle = {
    description = "Show or hide the chat",
    run = function(chat, _, placement)
      if windows.find("chat") then
        return windows.hide()
      end
      buffers.show(chat, placement)
      chats.ensure_open(chat)
    end,
  },
  withdraw = {
    description = "Take back the prompt that was queued last",
    run = function(chat)
      backend.notify("withdraw", chat.id)
    end,
  },
  preview = {
    description = "Review the edit that waits, or preview the last code block or denied edit",
    run = function(chat)
      require("copilot-ask.ui.proposals").preview(chat)
    end,
  },
  apply = {
    description = "Apply the preview, or else that block or edit",
    answers = true,
    run = function(chat)
      local review = require("copilot-ask.ui.review")
      local entered = review.entered()
      if entered then
        return review.decide(entered, "all", true)
      end
      require("copilot-ask.ui.proposals").apply(chat)
    end,
  },
  discard = {
    description = "Close the preview, and clear the findings of /review",
    run = function()
      local review = require("copilot-ask.ui.review")
      local entered = review.entered()
      if entered then
        review.decide(entered, "all", false)
      end
      review.discard_preview()
      require("copilot-ask.ui.findings").show({})
    end,
  },
  drop = {
    description = "Drop the selections attached to the next prompt",
    run = function(chat)
      chat.selections = {}
      prompt.refresh_title(chat)
    end,
  },
  denied = {
    description = "List the denied tool calls in quickfix",
    run = function(chat)
      windows.hide_floats()
      require("copilot-ask.ui.denied").open(chat)
    end,
  },
}
