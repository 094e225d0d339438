"""terminal.py WORD LINE COMMAND...: runs COMMAND at a terminal, and types LINE once it shows WORD."""

import fcntl
import os
import pty
import select
import struct
import sys
import termios
import time

word, line, *command = sys.argv[1:]
child, terminal = pty.fork()
if child == 0:
    os.execvpe(command[0], command, {**os.environ, "TERM": "xterm"})
fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))

shown, keys, typed_at, deadline = b"", [line.encode()], 0.0, time.monotonic() + 120
while time.monotonic() < deadline:
    if word.encode() in shown and time.monotonic() > typed_at + 1:
        # An Enter that comes with the text counts as pasted, so it comes alone until it is taken.
        os.write(terminal, keys.pop() if keys else b"\r")
        typed_at = time.monotonic()
    if select.select([terminal], [], [], 0.2)[0]:
        try:
            more = os.read(terminal, 65536)
        except OSError:
            sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        shown += more
        if b"\x1b[6n" in more:
            os.write(terminal, b"\x1b[1;1R")
sys.exit(f"It did not end, and last showed: {shown[-1000:]!r}")
