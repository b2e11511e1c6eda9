/* Processes that are hard to see, hard to kill, or must not be touched. Usage: misfit KIND [ARGUMENT] */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *argument = "";

static void *idle(void *unused) {
    for (;;) pause();
}

static void testify(int number) {
    int log = open("/tmp/signals", O_WRONLY | O_APPEND);
    if (log < 0) log = open("/tmp/signals", O_WRONLY | O_APPEND | O_CREAT, 0666);
    dprintf(log, "%s got signal %d\n", argument, number);
    close(log);
}

static void *map_again(void *unused) {
    usleep(200000);
    return mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main(int count, char **words) {
    const char *kind = words[1];
    pthread_t thread;
    if (count > 2) argument = words[2];
    umask(0);

    if (!strcmp(kind, "witness")) { /* SIGSTOP is always followed by SIGCONT or SIGKILL, so no signal goes unseen */
        signal(SIGTERM, testify);
        signal(SIGCONT, testify);
    } else if (!strcmp(kind, "deaf")) {
        signal(SIGTERM, SIG_IGN);
    } else if (!strcmp(kind, "undumpable")) {
        prctl(PR_SET_DUMPABLE, 0);
    } else if (!strcmp(kind, "headless")) { /* a zombie leader with a running thread */
        pthread_create(&thread, NULL, idle, NULL);
        pthread_exit(NULL);
    } else if (!strcmp(kind, "negligent")) { /* leaves three zombies */
        signal(SIGCONT, count > 2 ? testify : SIG_DFL);
        for (int i = 0; i < 3; i++)
            if (fork() == 0) _exit(0);
    } else if (!strcmp(kind, "hopper")) { /* a new pid every millisecond, and with an argument a new session */
        signal(SIGTERM, SIG_IGN);
        for (;;) {
            usleep(1000);
            if (fork() != 0) _exit(0);
            if (count > 2) setsid();
        }
    } else if (!strcmp(kind, "clinging")) { /* stalls in exit, on a file whose flush is never answered */
        if (open(argument, O_RDWR) < 0) return 1;
        prctl(PR_SET_NAME, "clinging");
    } else if (!strcmp(kind, "blocker")) { /* holds its memory lock, on a write that is never answered */
        char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(argument, O_RDWR), 0);
        page[0] = 1;
        pthread_create(&thread, NULL, map_again, NULL);
        munmap(page, 4096);
    } else {
        return 2;
    }
    idle(NULL);
}
