// Preloaded, this stops each write under $FAULTY_FOLDER halfway: the disk is full, or with $FAULT_KILLS we are killed.
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int isFaulty(int descriptor) {
    char link[32];
    char path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, getenv("FAULTY_FOLDER")) == path;
}

ssize_t write(int descriptor, const void *bytes, size_t size) {
    if (!isFaulty(descriptor))
        return syscall(SYS_write, descriptor, bytes, size);
    syscall(SYS_write, descriptor, bytes, size / 2);
    if (getenv("FAULT_KILLS"))
        raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}
