"""The system calls that a confined worker may make, as (x86-64, arm64) numbers.

Absent on purpose: truncate, creat and openat2, which old versions of Landlock could not stop from
emptying a file; sockets, exec, fork, signals to others, ptrace, chmod and its kin, links,
mounts, namespaces, io_uring, shared memory and anything else that nobody thought of.
"""

# fmt: off
ALLOWED = {
    # Files. Landlock decides which.
    "read": (0, 63), "write": (1, 64), "readv": (19, 65), "writev": (20, 66), "pread64": (17, 67),
    "pwrite64": (18, 68), "open": (2, None), "openat": (257, 56), "close": (3, 57), "lseek": (8, 62),
    "stat": (4, None), "fstat": (5, 80), "lstat": (6, None), "newfstatat": (262, 79), "statx": (332, 291),
    "access": (21, None), "faccessat": (269, 48), "faccessat2": (439, 439), "readlink": (89, None),
    "readlinkat": (267, 78), "getdents64": (217, 61), "getcwd": (79, 17), "dup": (32, 23),
    "dup2": (33, None), "dup3": (292, 24), "pipe2": (293, 59), "ftruncate": (77, 46), "fsync": (74, 82),
    "unlink": (87, None), "unlinkat": (263, 35),
    # Memory.
    "mmap": (9, 222), "munmap": (11, 215), "mremap": (25, 216), "mprotect": (10, 226),
    "madvise": (28, 233), "brk": (12, 214), "mbind": (237, 235), "get_mempolicy": (239, 236),
    # Threads and waiting.
    "membarrier": (324, 283), "futex": (202, 98), "set_robust_list": (273, 99), "rseq": (334, 293),
    "sched_yield": (24, 124), "sched_getaffinity": (204, 123), "getcpu": (309, 168),
    "rt_sigaction": (13, 134), "rt_sigprocmask": (14, 135), "rt_sigreturn": (15, 139),
    "sigaltstack": (131, 132), "restart_syscall": (219, 128), "exit": (60, 93), "exit_group": (231, 94),
    "clock_nanosleep": (230, 115), "nanosleep": (35, 101), "poll": (7, None), "ppoll": (271, 73),
    "pselect6": (270, 72), "eventfd2": (290, 19),
    # Facts about itself.
    "clock_gettime": (228, 113), "clock_getres": (229, 114), "gettimeofday": (96, 169),
    "times": (100, 153), "getrusage": (98, 165), "getrlimit": (97, 163), "getpid": (39, 172),
    "gettid": (186, 178), "getuid": (102, 174), "geteuid": (107, 175), "getgid": (104, 176),
    "getegid": (108, 177), "uname": (63, 160), "sysinfo": (99, 179), "getrandom": (318, 278),
}
CONDITIONAL = {
    "clone": (56, 220), "clone3": (435, 435), "prlimit64": (302, 261), "tgkill": (234, 131),
    "fcntl": (72, 25), "ioctl": (16, 29),
}
# fmt: on
