-- Gives the chat's windows their titles in lualine, which would show the number at the end of their names.
local NAME = "copilot-ask"

local function title()
  return vim.b.copilot_ask_title or ""
end

return function()
  local lualine = package.loaded.lualine
  local config = type(lualine) == "table" and lualine.get_config()
  local is_ours = function(it)
    return type(it) == "table" and vim.list_contains(it.filetypes or {}, NAME)
  end
  -- An extension of the user's own for these file types wins.
  if config and not vim.iter(config.extensions or {}):any(is_ours) then
    local sections = { lualine_a = { "mode" }, lualine_c = { title } }
    local inactive = { lualine_c = { { title, color = "WinBar" } } }
    config.extensions = vim.list_extend(config.extensions or {}, {
      { filetypes = { NAME, NAME .. "-prompt" }, sections = sections, inactive_sections = inactive },
    })
    lualine.setup(config)
  end
end
