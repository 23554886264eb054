"""The limits of a container, read from files as Linux writes them."""

import math
import os

import pytest

import lazyt as lt
from lazyt.devices.cpu import threads
from lazyt.system import resources
from tests import needs

pytestmark = needs.linux

VERSION_2 = {
    "proc/self/cgroup": "0::/pod/box",
    "proc/self/mountinfo": "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    "30 22 0:26 / $ROOT/cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate",
}
# Docker without a cgroup namespace: each mount shows the container's own group.
VERSION_1 = {
    "proc/self/cgroup": "5:cpuset:/\n4:memory:/docker/1\n3:cpu,cpuacct:/docker/1/job\n0::/",
    "proc/self/mountinfo": "31 22 0:27 /docker/1 $ROOT/c\\040g rw - cgroup cgroup rw,cpu,cpuacct\n"
    "32 22 0:28 /docker/1 $ROOT/memory rw - cgroup cgroup rw,memory\n"
    "33 22 0:29 / $ROOT/unified rw - cgroup2 cgroup2 rw",
    "c g/cpu.cfs_period_us": "50000",
    "c g/job/cpu.cfs_period_us": "100000",
}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 64),
        (VERSION_2 | {"cg/pod/box/cpu.max": "max 100000"}, 64),
        (VERSION_2 | {"cg/pod/box/cpu.max": "250000 100000"}, 3),
        (VERSION_2 | {"cg/pod/box/cpu.max": "1000 100000"}, 1),
        (VERSION_2 | {"cg/pod/box/cpu.max": "9900000 100000"}, 64),
        (VERSION_2 | {"cg/pod/box/cpu.max": "800000 100000", "cg/pod/cpu.max": "200000 50000"}, 4),
        (VERSION_2 | {"cg/other/cpu.max": "100000 100000"}, 64),
        (VERSION_2 | {"proc/self/cgroup": "0::/", "cg/cpu.max": "500000 100000"}, 5),
        (VERSION_2 | {"cg/pod/box/cpu.max": "nonsense"}, 64),
        (VERSION_1 | {"c g/cpu.cfs_quota_us": "-1"}, 64),
        (VERSION_1 | {"c g/cpu.cfs_quota_us": "300000", "c g/job/cpu.cfs_quota_us": "-1"}, 6),
        (VERSION_1 | {"c g/cpu.cfs_quota_us": "300000", "c g/job/cpu.cfs_quota_us": "200000"}, 2),
    ],
)
def test_the_thread_count_honours_the_cpu_quota(system, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(threads.pool, "wanted", 0)
    monkeypatch.delenv("LAZYT_NUM_THREADS", raising=False)
    system(files)
    assert lt.get_num_threads() == expected


@pytest.mark.parametrize(
    "files",
    [
        VERSION_2
        | {
            "cg/pod/box/memory.max": "max",
            "cg/pod/memory.max": "9000",
            "cg/pod/memory.current": "7000",
            "cg/pod/memory.stat": "anon 6000\nactive_file 300\ninactive_file 500",
        },
        VERSION_1
        | {
            "memory/memory.limit_in_bytes": "9000",
            "memory/memory.usage_in_bytes": "7000",
            "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 500",
        },
    ],
)
def test_memory_is_that_of_the_tightest_group(system, files):
    system(files | {"proc/meminfo": "MemAvailable:   100 kB\nSwapTotal:    1 kB"})
    assert (resources.total_memory(), resources.spare_memory()) == (9000, 2500)
    assert resources.largest_allocation() == 9000 + 1024
    system({"proc/meminfo": "MemAvailable:   2 kB"})
    assert resources.spare_memory() == 2048


def test_a_system_that_says_nothing_sets_no_limit(system):
    assert resources.spare_memory() == resources.largest_allocation() == math.inf
