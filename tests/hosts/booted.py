"""These tests change the machine, so they run only in one that tests/hosts/run has booted."""
from pathlib import Path

if not Path("/opt/request").exists():
    raise SystemExit("These tests are only for the machines that tests/hosts/run boots.")
