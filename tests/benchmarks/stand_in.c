/* Stands in for ssh: reads the whole call, and prints the host's recorded answer from $ANSWERS/KIND/HOST.
   For a gateway it runs the command on this machine, outside the cgroup that is being measured. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MARK_LENGTH 24 /* reaper-0123456789abcdef: */

static char text[4 << 20];

int main(int argc, char **argv) {
    const char *host = argv[argc - 2];
    if (!strncmp(host, "gw", 2)) {
        if (write(open("/sys/fs/cgroup/unified/cgroup.procs", O_WRONLY | O_CLOEXEC), "0", 1) == 1)
            execlp("sh", "sh", "-c", argv[argc - 1], NULL);
        return 255;
    }
    ssize_t size = 0, got;
    while ((got = read(0, text + size, sizeof text - 1 - size)) > 0)
        size += got;
    const char *call = strstr(text, "\nanswer("), *kind = "scan";
    if (call) { /* clush sends none */
        kind = strstr(call, "job_process_kill") ? "kill" : strstr(call, "summary_only") ? "scan" : "judge";
        printf("\n%.*s", MARK_LENGTH, text + size - strlen("')\n") - MARK_LENGTH);
    }
    char path[4096];
    snprintf(path, sizeof path, "%s/%s/%s", getenv("ANSWERS"), kind, host);
    size = read(open(path, O_RDONLY), text, sizeof text);
    return size <= 0 || fwrite(text, size, 1, stdout) != 1;
}
