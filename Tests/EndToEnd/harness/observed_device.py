"""A device of the client library, with the events that it sends its app."""

from harness.driver import PASSWORD
from harness.processes import SALLYPORT, run


class ObservedDevice:
    """A device in the driver, with access to the events that it emits."""

    def __init__(self, device):
        self.device = device
        self.driver = device.driver
        self.store = device.store
        self._name = f"device-{device.number}"
        device.followDevice(name=self._name)
        self.first_state = self.next("state")

    def __getitem__(self, name):
        return self.device.describeDevice()[name]

    def next(self, kind):
        return self.driver.event(f"{self._name}.{kind}")

    def has(self, kind):
        return self.driver.has_event(f"{self._name}.{kind}")

    def session(self, **configuration):
        return self.driver.session(self.device, **configuration)

    def unlock(self, **options):
        self.device.unlock(password=PASSWORD, **options)

    def apply_action(self, gateway, action):
        return gateway.admin.api("POST", f"devices/{self['id']}/{action}")


def run_on_device(*words, launcher=(), **variables):
    """Runs a command of the binary with the password of the driver's stores."""
    settings = [f"{name}={value}" for name, value in ({"SALLYPORT_PASSWORD": PASSWORD} | variables).items()]
    return run("env", *settings, *launcher, SALLYPORT, *words)


def answer_challenge(driver, reply):
    """Answers one challenge as the app's handler, and returns it. A pair is a user and a password."""
    challenge, respond = driver.question("challenge")
    respond(reply if isinstance(reply, str) else dict(zip(["user", "password"], reply, strict=True)))
    return challenge


def statuses(result):
    return [attempt["response"]["status"] for attempt in result["metrics"]["transactionMetrics"]]
