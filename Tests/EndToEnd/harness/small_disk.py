"""A file system that a scenario can fill."""

import errno

from harness.devices import database_of
from harness.processes import Process


def mount_tmpfs(lab, folder, mib):
    """Mounts a tmpfs at `folder` in a new namespace, and returns the process that holds that namespace."""
    script = f'mount -t tmpfs -o size={mib}m small "$0" && echo mounted && exec sleep infinity'
    holder = Process(lab, "unshare", "--mount", "--map-root-user", "sh", "-c", script, folder)
    holder.wait_for_output("mounted")
    return holder


class SmallDisk:
    """A tmpfs of 24 MiB at the folder of the lab's registry, in a namespace that `launcher` puts a gateway into."""

    def __init__(self, lab):
        folder = database_of(lab).parent
        folder.mkdir(parents=True)
        holder = mount_tmpfs(lab, folder, mib=24)
        self.launcher = ["nsenter", f"--target={holder.id}", "--mount", "--user", "--preserve-credentials"]
        self.folder = holder.path_in_namespace(folder)

    def fill(self):
        """Takes all the room that is free now, as another program would."""
        with (self.folder / "filler").open("ab", buffering=0) as filler:
            try:
                while True:
                    filler.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def clear(self):
        (self.folder / "filler").unlink()
