/* Stands in for ssh: reads the call, asks for the code, and prints the host's recorded answer from $ANSWERS/KIND/HOST.
   For a gateway it runs the command on this machine, outside the cgroup that is being measured. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MARK_LENGTH 24 /* reaper-0123456789abcdef: */
#define NO_CODE 75

static char text[4 << 20];

int main(int argc, char **argv) {
    const char *host = argv[argc - 2];
    if (!strncmp(host, "gw", 2)) {
        if (write(open("/sys/fs/cgroup/unified/cgroup.procs", O_WRONLY | O_CLOEXEC), "0", 1) == 1)
            execlp("sh", "sh", "-c", argv[argc - 1], NULL);
        return 255;
    }
    const char *kind = "scan";
    if (fgets(text, sizeof text, stdin)) { /* clush sends no call */
        char mark[MARK_LENGTH];
        memcpy(mark, text + strlen(text) - strlen("')\n") - MARK_LENGTH, MARK_LENGTH);
        kind = strstr(text, "job_process_kill") ? "kill" : strstr(text, "summary_only") ? "scan" : "judge";
        if (strstr(text, "hashlib")) printf("\n%.*s?\n", MARK_LENGTH - 1, mark), fflush(stdout);
        if (!fread(text, 1, sizeof text, stdin)) return NO_CODE;
        printf("\n%.*s", MARK_LENGTH, mark);
    }
    char path[4096];
    snprintf(path, sizeof path, "%s/%s/%s", getenv("ANSWERS"), kind, host);
    ssize_t size = read(open(path, O_RDONLY), text, sizeof text);
    return size <= 0 || fwrite(text, size, 1, stdout) != 1;
}
