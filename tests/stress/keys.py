# SPDX-License-Identifier: GPL-2.0-or-later
"""Random input for the screen. It never quits, and saves only in the working directory.

For that, a slash is sent only after any open prompt has been closed and another than Save as has
been opened, and no escape sequence is left unfinished, which could swallow that Esc.
"""

ESCAPE = b"\033\001"  # Ctrl-A does nothing, and keeps the next key from making it a sequence
UP, DOWN, RIGHT, LEFT = (b"\033O" + letter for letter in (b"A", b"B", b"C", b"D"))
QUIT = b"\033[21~"
MOVES = [UP, DOWN, DOWN, RIGHT, LEFT, b"\r", b"\r", b"\t", b"\033[Z", b"\033[5~", b"\033[6~",
         b"\033OH", b"\033OF", b"\177", b"\025", b"\014", ESCAPE]
LETTERS = [bytes([letter]) for letter in b"jksol+fFra<>RHKig [](){}T?nN"]
# Not what quits, nor a slash; nor Esc or the keys that the terminal turns into signals and stops.
NOISE = [bytes([byte]) for byte in range(256) if byte not in b"q/\033\003\032\034\023\021"]
ENDINGS = ["ptop", "txt", "json", "csv", "folded", "svg", "pb.gz", "prom"]


def answer(key, text):
    return ESCAPE + f"{key}\025{text}\r".encode()


def random_size(random):
    return random.choice([(1, 1), (38, 10), (80, 24), (160, 50), (400, 120),
                          (random.randint(1, 200), random.randint(1, 60))])


def _click(random):
    button = random.choice([0, 0, 64, 65])
    place = f"{random.randint(1, 160)};{random.randint(1, 50)}"
    return f"\033[<{button};{place}M\033[<{button};{place}m".encode()


def _answer(random, cgroup_path, pids):
    key, texts = random.choice([
        ("/", ["stress", "fork", "日本", "no such row", "1"]),
        ("c", [cgroup_path, cgroup_path + "/", "", "\t", "/no-such-group"]),
        ("p", ["", "\t", "x", ", ".join(random.sample(pids, min(len(pids), 3)))]),
        ("d", ["0.05", "0,2", "500ms", "1", "1,000"]),
    ])
    return answer(key, random.choice(texts))


def random_keys(random, cgroup_path, pids):
    """One key, click or answer."""
    return random.choices([
        lambda: random.choice(MOVES),
        lambda: random.choice(LETTERS),
        lambda: _click(random),
        lambda: random.choice(NOISE),
        lambda: _answer(random, cgroup_path, pids),
        lambda: answer("w", f"saved.{random.choice(ENDINGS)}"),
    ], weights=[40, 40, 8, 6, 4, 0.2])[0]()
