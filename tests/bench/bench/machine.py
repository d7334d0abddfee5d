"""Says what the figures were measured on."""

import os
import platform
import re
from pathlib import Path

from .options import Options
from .process import output_of


def describe(options: Options) -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    postgres = output_of(["psql", "--version"]).split()[2]
    return (
        f"{output_of([options.binary, '--version']).strip()} with PostgreSQL {postgres} on {os.cpu_count()} cores "
        f"({processor[0]}) and {memory:.0f} GiB, Linux {platform.release()}. The load, the servers and the database "
        f"share them; the load average at the start was {os.getloadavg()[0]:.1f}. Default settings, fsync on. "
        f"Medians of {options.rounds} rounds, of {options.seconds} s under load; seed {options.seed}."
    )
