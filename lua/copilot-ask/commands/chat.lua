-- Commands about the answer, the draft and the windows of the current chat.
local backend = require("copilot-ask.backend")
local buffers = require("copilot-ask.ui.buffers")
local chats = require("copilot-ask.chat.chats")
local notify = require("copilot-ask.ui.notify")
local prompt = require("copilot-ask.chat.prompt")
local windows = require("copilot-ask.ui.windows")

---@param chat copilot_ask.Chat
---@param part integer
---@param placement copilot_ask.Placement
local function rewind(chat, part, placement)
  chats.request(chat, "rewind", { part = part }, function(earlier)
    chat.applied_denials = vim.iter(pairs(chat.applied_denials)):fold({}, function(kept, index)
      kept[index] = index < part or nil
      return kept
    end)
    prompt.restore(chat, earlier)
    -- The undo of its edits may have taken the user there.
    if not require("copilot-ask.ui.review").entered() then
      buffers.focus_prompt(chat, placement)
    end
  end)
end

---@type table<string, copilot_ask.Command>
return {
  stop = {
    description = "Stop the answer",
    run = function(chat)
      if chats.installing then
        require("copilot-ask.backend.install.jobs").stop()
      end
      backend.notify("stop", chat.id)
      require("copilot-ask.inline").stop_all()
    end,
  },
  retry = {
    description = "Ask the last question again, in place of its answer",
    run = function(chat, _, placement)
      buffers.show(chat, placement)
      chats.send(chat, "retry", { text = "", selections = {} })
    end,
  },
  rewind = {
    description = "Go back to an earlier prompt, and drop what came after",
    run = function(chat, _, placement)
      chats.request(chat, "list_prompts", {}, function(prompts)
        if not prompts[1] then
          return notify("error", "This chat is empty. Ask something first.")
        end
        vim.ui.select(prompts, {
          prompt = "Go back to",
          format_item = function(it)
            return vim.fn.strtrans((it[2]:gsub("%z", "")))
          end,
        }, function(choice)
          if choice then
            rewind(chat, choice[1], placement)
          end
        end)
      end)
    end,
  },
  help = {
    description = "List the keys and commands",
    run = function(chat)
      require("copilot-ask.ui.help").show(chat)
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
    description = "Review the edit that waits, or preview the last code block or denied edit; `all` for every block",
    takes_argument = true,
    choices = { "all" },
    run = function(chat, argument)
      if argument ~= "" and argument ~= "all" then
        return notify("error", "Use /preview or /preview all.")
      end
      require("copilot-ask.ui.proposals")[argument == "all" and "preview_all" or "preview"](chat)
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
  denied = {
    description = "List the denied tool calls in quickfix",
    run = function(chat)
      windows.hide_floats()
      require("copilot-ask.ui.denied").open(chat)
    end,
  },
}
