-- Commands about the model: which one, and what it has cost.
local chats = require("copilot-ask.chat.chats")
local notify = require("copilot-ask.ui.notify")
local popup = require("copilot-ask.ui.popup")

---@param chat copilot_ask.Chat
---@param id string
---@param effort? string
local function switch(chat, id, effort)
  chats.query(chat, { kind = "set_model", id = id, effort = effort }, function()
    chat.model = { id = id, effort = effort }
    require("copilot-ask.chat.store").remember_model(chat)
    notify("info", ("The model is now %s%s."):format(id, effort and (" (%s)"):format(effort) or ""))
  end)
end

---@param chat copilot_ask.Chat
---@param models { id: string, name?: string, multiplier?: number, efforts: string[] }[]
local function pick(chat, models)
  if #models == 0 then
    return notify("error", "No models are listed. Use /model NAME.")
  end
  vim.ui.select(models, {
    prompt = "Model",
    format_item = function(model)
      local name = model.name and model.name ~= model.id and "  " .. model.name or ""
      local cost = model.multiplier and ("  %gx"):format(model.multiplier) or ""
      return model.id .. name .. cost .. (model.id == chat.status.model and "  (current)" or "")
    end,
  }, function(model)
    if not model then
      return
    elseif #model.efforts == 0 then
      return switch(chat, model.id)
    end
    vim.ui.select({ "default", unpack(model.efforts) }, { prompt = "Reasoning effort" }, function(effort)
      if effort then
        switch(chat, model.id, effort ~= "default" and effort or nil)
      end
    end)
  end)
end

---@param chat copilot_ask.Chat
---@param usage { models: table[], quotas: table[] }
local function show_usage(chat, usage)
  local fill = chat.status.context
  local lines = {
    (" Session: %s "):format(chat.status.session or "none yet"),
    fill and (" Context: %d of %d tokens "):format(fill.used, fill.limit)
      or " Context: not known before the next answer ",
  }
  for _, it in ipairs(usage.models) do
    local format = " %s: %s tokens in, %s out; requests: %s "
    table.insert(lines, format:format(it.model, it.input_tokens or "?", it.output_tokens or "?", it.requests or "?"))
  end
  for _, it in ipairs(usage.quotas) do
    local resets = it.resets and ", resets " .. it.resets:sub(1, 10) or ""
    local amount = it.limit and ("%g of %g used%s"):format(it.used or 0, it.limit, resets) or "unlimited"
    table.insert(lines, (" Quota, %s: %s "):format(it.name, amount))
  end
  if #usage.quotas == 0 then
    table.insert(lines, " Quota: none reported ")
  end
  popup.open("Usage", lines)
end

---@type table<string, copilot_ask.Command>
return {
  model = {
    description = "Pick the model and its reasoning effort",
    takes_argument = true,
    choices = function(chat, callback)
      chats.query(chat, { kind = "models" }, function(models)
        callback(vim.tbl_map(function(it)
          return { word = it.id, menu = it.name }
        end, models))
      end)
    end,
    run = function(chat, argument)
      local id, effort, more = unpack(vim.split(argument, "%s+", { trimempty = true }))
      if more then
        return notify("error", "Use /model, /model NAME or /model NAME EFFORT.")
      elseif id then
        return switch(chat, id, effort)
      end
      chats.query(chat, { kind = "models" }, function(models)
        pick(chat, models)
      end)
    end,
  },
  usage = {
    description = "Show tokens, context fill and quota",
    run = function(chat)
      chats.query(chat, { kind = "usage" }, function(usage)
        show_usage(chat, usage)
      end)
    end,
  },
}
