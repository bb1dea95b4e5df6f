"""Decides which inherited variables a build depends on. It gets them all, so one that is not known here counts."""

import re
from collections.abc import Collection, Mapping

from warpwatch.runtime.secrets import is_secret, without_credentials

# These decide where a build works, how fast, and what it may reach, but not what it makes. PATH counts by its programs.
_MEANS = re.compile(
    r"_|PATH|HOME|USER(NAME)?|LOGNAME|SHELL|SHLVL|(OLD)?PWD|TE?MP|TE?MPDIR|TERM|COLUMNS|LINES|XDG_\w+|SSH_\w+"
    r"|(?i:(https?|ftp|all|no|pip)_proxy)|\w*_(CA_BUNDLE|CA_CERTS|CAINFO|CERT|CERT_FILE|CERT_DIR)"
    r"|(MAX_|WARPWATCH_)?JOBS|CMAKE_BUILD_PARALLEL_LEVEL|S?CCACHE_DIR|PYTHON(UNBUFFERED|DONTWRITEBYTECODE)"
    r"|WARPWATCH_(CACHE|LOCKS|PROCESS|SEED|WORKER)"
)
_CREDENTIAL = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|(^|_)(TOKEN|JWT|PAT|AUTH|PSW)(_FILE|_PATH|_?V?\d*)$"
    r"|(API|ACCESS|PRIVATE|DEPLOY|SIGNING|LICEN[CS]E)_?KEY",
    re.IGNORECASE,
)
_SWITCH = re.compile(r"\d{0,5}|on|off|yes|no|true|false", re.IGNORECASE)
# These describe a terminal or a CI job. No compiler reads them, but a project's own script can.
_SESSION = re.compile(
    # Shells, terminals and desktops.
    r"(TERM|TMUX|ZELLIJ|KITTY|ITERM|KONSOLE|VTE|WT|WSL|WEZTERM|ALACRITTY|GHOSTTY|VSCODE|GNOME|KDE|GTK|QT|DBUS|DESKTOP"
    r"|SESSION|WAYLAND|GPG|SUDO|SYSTEMD|DIRENV|STARSHIP|ATUIN|FNM|NVM|ZSH|LC|LS|JPY|MOTD)(_\w+)?|_\w+|LESS\w*|HIST[A-Z]+"
    r"|STY|WINDOW|WINDOWID|DISPLAY|XAUTHORITY|COLORTERM|COLORFGBG|LSCOLORS|(NO|FORCE)_COLOR|CLICOLOR\w*|PS[0-4]|PROMPT\w*"
    r"|EDITOR|VISUAL|BROWSER|\w*PAGER|MANPATH|INFOPATH|MAIL|LANG|LANGUAGE|TZ|HOST|HOSTNAME|JOURNAL_STREAM|MAKE_TERM\w+"
    r"|VIRTUAL_ENV\w*|CONDA_(SHLVL|PROMPT_MODIFIER|PREFIX_\d+)|ARGS|MAKEOVERRIDES"
    # CI systems, batch schedulers and test runners.
    r"|(CI|GITHUB|GH|RUNNER|ACTIONS|GITLAB|FF|BUILDKITE|CIRCLE|TRAVIS|JENKINS|HUDSON|TEAMCITY|BITBUCKET|DRONE|CODEBUILD"
    r"|AGENT|SYSTEM|PIPELINE|JOB|RUN|STAGE|CHANGE|WORKSPACE|GIT|SLURMD?|PBS|LSB|KUBERNETES|DOCKER|PYTEST|WARPWATCH)"
    r"(_\w+)?|Image(OS|Version)|(BRANCH|TAG|NODE|CONTAINER|POD)_(NAME|LABELS)"
    r"|BUILD_(URL|TAG|DISPLAY_NAME|REASON|(BUILD|SOURCE|REQUESTED|QUEUED|REPOSITORY|DEFINITION)\w+|\w+DIRECTORY)"
    # Whatever names one run, or its scratch space.
    r"|\w+_(ID|UUID|PID|NUMBER|ATTEMPT|SHA|SOCK|SOCKET|SERVICE_HOST|SERVICE_PORT)|(\w+_)?(TE?MP|TE?MPDIR|SCRATCH)(_\w+)?"
    # Other tools' patience and caches.
    r"|\w+_(TIMEOUT|RETRIES|CACHE_DIR|PROXY|proxy)"
    # These are meant for the benchmarks.
    r"|\w+_VISIBLE_DEVICES|\w+_NUM_THREADS"
)


def that_count(environment: Mapping[str, str], named: Collection[str]) -> dict[str, str]:
    """Returns the variables that may change what a build makes. `named` holds the words of the build's scripts."""

    def counts(name: str, value: str) -> bool:
        if _MEANS.fullmatch(name) or (_CREDENTIAL.search(name) and not _SWITCH.fullmatch(value)):
            return False
        return name in named or not (_SESSION.fullmatch(name) or is_secret(name))

    return {name: without_credentials(value) for name, value in sorted(environment.items()) if counts(name, value)}
