# Read before each command in auto mode.

# The sandbox hides a secret file behind a device, and git can't compare a device with its index.
git() {
  local top hidden
  case " $* " in
    *" -C "*) ;;
    *" diff "* | *" status "*)
      top=$(command git rev-parse --show-toplevel 2>/dev/null) &&
        hidden=$(command git -C "$top" -c core.quotePath=false diff-files --name-only |
          while IFS= read -r name; do if [ -c "$top/$name" ]; then printf '%s\n' "$name"; fi; done)
      ;;
  esac
  if [ -z "${hidden:-}" ]; then
    command git "$@"
    return
  fi
  (
    copy=$(mktemp) && cp -p "$(command git rev-parse --git-path index)" "$copy" || exit
    trap 'rm -f "$copy"' EXIT
    export GIT_INDEX_FILE=$copy
    printf '%s\n' "$hidden" | command git -C "$top" update-index --assume-unchanged --stdin
    command git "$@"
  )
}
