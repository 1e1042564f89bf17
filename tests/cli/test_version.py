import stillroom


def test_the_version_needs_no_command(run_cli):
    done = run_cli("--version")
    assert (done.returncode, done.stdout) == (0, f"stillroom {stillroom.__version__}\n")
