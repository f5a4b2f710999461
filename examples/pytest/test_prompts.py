def test_it_reads_the_file(copilot_run, tmp_path):
    (tmp_path / "add.sh").write_text("echo $(($1 - $2))\n")
    result = copilot_run("Why does add.sh fail?", "--mode", "read")
    assert result["success"], result["error"]
    assert "view" in [call["name"] for call in result["tool_calls"]]


def test_passive_mode_changes_nothing(copilot_run, tmp_path):
    (tmp_path / "add.sh").write_text("echo $(($1 - $2))\n")
    result = copilot_run("Fix the bug in add.sh.")
    assert result["success"], result["error"]
    assert all(request["decision"] == "denied" for request in result["permission_requests"])
    assert "-" in (tmp_path / "add.sh").read_text()
