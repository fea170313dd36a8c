"""Runs a command on a pseudo-terminal, for spec/support/terminal.lua. Waits for output, never for time.

Each request is a line of JSON on stdin, and gets one as its answer.
"""
import fcntl, json, os, re, select, signal, struct, subprocess, sys, termios, time

PATIENCE = 60  # seconds, after which a wait has failed
ESCAPES = re.compile(r"\x1b\[[0-9;?]*[@-~]|[\r\x07]")


class Terminal:
    def __init__(self, command, env):
        self.master, self.slave = os.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 200, 0, 0))
        os.set_blocking(self.master, False)
        self.modes, self.unread, self.unsent = termios.tcgetattr(self.slave), b"", b""
        environment = {name: value for name, value in {**os.environ, **env}.items() if value is not False}
        self.child = subprocess.Popen(command, env=environment, stdin=self.slave, stdout=self.slave,
                                      stderr=self.slave, start_new_session=True, preexec_fn=self.take_control)

    @staticmethod
    def take_control():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    def text(self):
        return ESCAPES.sub("", self.unread.decode(errors="replace"))

    def exchange_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while self.unsent or not condition():
            ended = self.child.poll() is not None
            readable, writable, _ = select.select([self.master], [self.master] if self.unsent else [], [], 0.05)
            if readable:
                self.unread += os.read(self.master, 65536)
            elif ended or time.monotonic() > deadline:
                return condition()
            if writable:
                self.unsent = self.unsent[os.write(self.master, self.unsent[:1024]):]
        return True

    def type(self, keys, until):
        """Gives the output up to the moment at which it matches the regular expression."""
        self.unsent = keys.encode()
        seen = self.exchange_until(lambda: re.search(until, self.text(), re.DOTALL))
        output, self.unread = self.text(), b""
        return {"seen": bool(seen), "output": output}

    def finish(self, keys):
        self.unsent = keys.encode()
        self.exchange_until(lambda: self.child.poll() is not None and not select.select([self.master], [], [], 0)[0])
        return {"status": self.child.poll(), "output": self.text(), "restored": termios.tcgetattr(self.slave) == self.modes}

    def close(self):
        if self.child.poll() is None:
            os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()
        os.close(self.master)
        os.close(self.slave)


def serve():
    terminals = []
    for line in sys.stdin:
        action, *arguments = json.loads(line)
        if action == "start":
            terminals.append(Terminal(*arguments))
            answer = len(terminals) - 1
        else:
            answer = getattr(terminals[arguments[0]], action)(*arguments[1:])
        print(json.dumps(answer), flush=True)
    for terminal in terminals:
        terminal.close()


if __name__ == "__main__":
    serve()
