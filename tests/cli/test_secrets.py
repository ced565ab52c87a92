"""The secrets that are hidden by default, wherever the caller keeps them."""
from harness import equal, test


def readable(w, files, *options, **env):
    """Plants secrets, and returns those that a command can read."""
    for file in files:
        w.file(file, "SECRET\n")
    script = 'grep -ls SECRET "$@"; :'
    return w.output(*options, "sh", "-c", script, "sh", *files, env=env).splitlines()


@test
def files_of_credentials_are_hidden_and_their_neighbours_are_not(w):
    names = (
        ".cache/huggingface/stored_tokens",
        ".local/share/gem/credentials",
        ".local/share/uv/credentials/credentials.toml",
        ".smbcredentials",
        ".passwd-s3fs",
        ".davfs2/secrets",
    )
    shown = [w.home / ".cache/huggingface/hub/model", w.home / ".local/share/gem/ruby/a.rb"]
    equal(readable(w, [w.home / name for name in names] + shown), list(map(str, shown)))


@test
def each_file_of_a_list_is_hidden(w):
    files = [w.outside / "a", w.cwd / "b", w.outside / "c"]
    equal(readable(w, files, KUBECONFIG=f":{files[0]}::b:"), [str(files[2])])
    equal(readable(w, [w.outside / "x:y"], NETRC=w.outside / "x:y"), [])


@test
def a_variable_may_hold_a_relative_path(w):
    files = [w.cwd / "key.json", w.outside / "hf/token", w.home / "pass"]
    env = {"GOOGLE_APPLICATION_CREDENTIALS": "key.json", "HF_HOME": "../outside/hf"}
    equal(readable(w, files, PGPASSFILE="~/pass", **env), [])
    equal(readable(w, files[:1], "-r", "key.json", **env), [str(files[0])])


@test
def npms_variable_counts_in_any_case(w):
    names = ("npm_config_userconfig", "NPM_CONFIG_USERCONFIG", "Npm_Config_UserConfig")
    env = {name: w.outside / name for name in names}
    equal(readable(w, list(env.values()), **env), [])


@test
def a_runners_git_credentials_are_hidden(w):
    temp = w.outside / "[temp]"
    files = [temp / "git-credentials-1f.config", temp / "step.sh"]
    equal(readable(w, files, RUNNER_TEMP=temp), [str(files[1])])


@test
def a_key_in_place_of_a_path_stops_no_run(w):
    for key in ("k" * 300, "k/" * 3000, '{"private_key": "a/b\\n"}'):
        equal(w.output("echo ran", env={"GOOGLE_APPLICATION_CREDENTIALS": key}), "ran\n")
