/* The benchmarks' C side. Usage: crowd spawn COUNT [connected] | crowd read */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static char buffer[65536];

int main(int count, char **words) {
    if (!strcmp(words[1], "spawn")) { /* orphans that keep the caller's environment, each in its own session */
        int output[2], pair[2] = {-1, -1};
        if (pipe(output)) return 1;
        for (int left = atoi(words[2]); left > 0; left--) {
            if (left % 2 == 0) { /* each two of them share a socket pair */
                if (left < atoi(words[2])) close(pair[0]), close(pair[1]);
                if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair)) return 1;
            }
            pid_t child = fork();
            if (child < 0) return 1;
            if (child > 0) continue;
            setsid();
            close(0), close(1), close(2);
            if (count > 3) dup2(pair[left % 2], 0), dup2(output[1], 1), open("/dev/null", O_WRONLY);
            close_range(3, ~0U, 0);
            for (;;) pause();
        }
        return 0;
    }
    /* The least that a scan can do: read the same four files of every process. */
    const char *files[] = {"stat", "status", "environ", "cgroup"};
    DIR *proc = opendir("/proc");
    for (struct dirent *entry; (entry = readdir(proc));) {
        for (int file = 0; atoi(entry->d_name) && file < 4; file++) {
            snprintf(buffer, sizeof buffer, "/proc/%s/%s", entry->d_name, files[file]);
            int descriptor = open(buffer, O_RDONLY);
            if (descriptor >= 0 && read(descriptor, buffer, sizeof buffer) >= -1) close(descriptor);
        }
    }
    return 0;
}
