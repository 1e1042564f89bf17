import subprocess


def test_the_unit_needs_nothing_from_home_before_that_is_mounted(tmp_path, run_cli, system_program):
    """systemd reads its units before it mounts /home, so a link to one there is dead at boot."""
    folder = tmp_path / "my 100% $flat"
    unit = folder / "stillroom.service"
    said = run_cli("init", folder).stdout
    assert f"sudo cp '{unit}' /etc/systemd/system/ && sudo systemctl enable --now stillroom" in said
    verify = [system_program("systemd-analyze"), "verify", "--man=no", "./stillroom.service"]
    environment = {"SYSTEMD_LOG_LEVEL": "debug"}
    done = subprocess.run(verify, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert f"RequiresMountsFor: {folder}" in done.stdout
