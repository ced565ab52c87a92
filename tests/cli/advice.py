"""Following what --explain advises, as a user would."""
from harness import equal

ROUNDS = 3


def listed(result):
    return {(entry["action"], entry["target"]): entry for entry in result["blocked"]}


def follow_advice(w, options, command, wanted, before=lambda: None, **more):
    """The command fails, and succeeds within three rounds with just the `wanted` options added."""
    added = []
    for _ in range(ROUNDS + 1):
        before()
        result = w.result("--explain", *options, *added, command, **more)
        if result["exit"] == 0:
            break
        for entry in result["blocked"]:
            words = entry["allow"] or []
            for pair in zip(words[::2], words[1::2]):
                if pair not in zip(added[::2], added[1::2]):
                    added += pair
    assert result["exit"] == 0, f"{added}: {result!r:.1500}"
    equal(sorted(added), sorted(map(str, wanted)))
    return result
