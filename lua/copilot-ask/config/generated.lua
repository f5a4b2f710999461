-- `make generate` writes this file from the Rust sources.
return {
  agent = "copilot",
  cli = "copilot",
  mode = "passive",
  max_bytes = 196608,
  timeouts = { request = 60, stall = 30 },
  agents = {
    claude = {
      program = "claude-agent-acp",
      title = "Claude Code",
      install = "npm install -g @agentclientprotocol/claude-agent-acp",
    },
    codex = {
      program = "codex-acp",
      title = "Codex",
      install = "npm install -g @zed-industries/codex-acp",
    },
    gemini = {
      program = "gemini",
      title = "Gemini CLI",
      install = "npm install -g @google/gemini-cli",
    },
    opencode = {
      program = "opencode",
      title = "opencode",
      install = "npm install -g opencode-ai",
    },
  },
  prompts = {
    explain = "Explain the code",
    review = "Review the code; findings become diagnostics",
    fix = "Fix the code, with its diagnostics",
    edit = "Rewrite the selection as you say, through a review",
    insert = "Write new code at the cursor, through a review",
    tests = "Write tests for the code",
    docs = "Document the code",
    plan = "Explore without changing anything, and propose a plan",
    steer = "Reach the answer that is under way",
    commit = "Write a message for the staged changes",
    init = "Write instructions for this repository",
    research = "Have subagents research a topic",
    ["security-review"] = "Review the uncommitted changes for security faults",
  },
}
